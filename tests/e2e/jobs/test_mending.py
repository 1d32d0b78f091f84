"""Running failed tasks again, holding one, and changing a job after its submission."""

import pytest

from harness import wait_until
from slurm_commands import Slurm

pytestmark = pytest.mark.asan

ANN, BOB = 61_001, 61_002
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"
EVEN_ONES_FAIL = ("sh", "-c", "echo $PSCHED_ARRAY_INDEX >>ran; "
                  "[ -e mended ] || exit $((PSCHED_ARRAY_INDEX % 2 == 0))")


def states(daemon, job):
    return [task["state"] for task in daemon.job(f"{job}_*")["tasks"]]


def refusal(daemon, line, **options):
    refused = daemon.run("psmgr", "-c", line, check=False, **options)
    assert refused.returncode != 0
    return refused.stderr


def test_failed_tasks_run_again_under_their_id_also_after_a_reboot(daemon):
    job = daemon.detach("--array", "1-4", "--name", "fit", *EVEN_ONES_FAIL)
    after = daemon.detach("--after", job, "true")
    assert (daemon.apwait(job), daemon.apwait(after)) == (1, 143)
    daemon.stop()
    daemon.lose_power()
    daemon.boot()
    (daemon.scratch / "mended").touch()
    assert daemon.psmgr("requeue fit failed") == f"2 tasks of job {job} will run again"
    daemon.psmgr(f"requeue {after} failed")
    assert daemon.apwait(job, after) == 0
    assert sorted((daemon.scratch / "ran").read_text().split()) == list("122344")
    assert "no task of job" in refusal(daemon, "requeue fit failed")
    assert "submit it anew" in refusal(daemon, "requeue fit")
    wait_until(lambda: not list(daemon.stored.glob("*/*.spec")))


def test_one_task_is_held_while_the_rest_run(daemon):
    job = daemon.detach("--hold", "--array", "1-4%1", "sh", "-c", UNTIL_GO)
    daemon.psmgr(f"release {job}")
    daemon.psmgr(f"hold {job}_2")
    daemon.restart()
    (daemon.scratch / "go").touch()
    wait_until(lambda: states(daemon, job) == ["completed", "waiting", "completed", "completed"])
    assert daemon.job(job)["waits_for"] == "hold"
    daemon.psmgr(f"release {job}_2")
    assert daemon.apwait(job) == 0


def test_changes_reach_running_tasks_and_outlast_the_daemon(daemon):
    job = daemon.detach("--array", "1-3%1", "--time", "1h", "sleep", 100)
    for change in ("throttle 2", "name nap", "priority -1", "time 2h"):
        daemon.psmgr(f"update {job} {change}")
    wait_until(lambda: states(daemon, job) == ["running", "running", "waiting"])
    assert {(app["priority"], app["time_limit_s"]) for app in daemon.apps()} == {(-1, 7200)}
    daemon.restart()
    daemon.psmgr("update nap throttle none")
    wait_until(lambda: states(daemon, job) == ["running"] * 3)
    daemon.psmgr("update nap time 1s")
    daemon.apwait(job)
    assert states(daemon, job) == ["timed_out"] * 3


def test_dependencies_can_change_but_not_into_a_circle(daemon):
    first = daemon.detach("--hold", "true")
    second = daemon.detach("--after", first, "true")
    third = daemon.detach("--hold", "true")
    assert "wait for itself" in refusal(daemon, f"update {first} after {second}")
    daemon.psmgr(f"update {second} after-any {third}")
    daemon.restart()
    daemon.run("apkill", third)
    assert daemon.apwait(second) == 0


@pytest.mark.root
def test_changes_keep_to_their_owner_and_the_limits(daemon):
    (daemon.scratch / "limits").write_text("default max_time=1h\n")
    daemon.psmgr(f"set /Global/LimitsFile {daemon.scratch}/limits")
    job = daemon.detach("--hold", "--time", "1m", "--output", "/dev/null", "true", uid=ANN)
    assert "max_time=1h" in refusal(daemon, f"update {job} time 2h", uid=ANN)
    assert "permission denied" in refusal(daemon, f"update {job} priority 1", uid=ANN)
    assert "permission denied" in refusal(daemon, f"update {job} name x", uid=BOB)
    daemon.psmgr(f"update {job} time none", uid=ANN)
    assert daemon.job(job)["time_limit_s"] == 3600


def test_verbs_for_applications_take_names_and_tasks(daemon):
    job = daemon.detach("--array", "1-2", "--name", "nap", "sleep", 100)

    def suspended():
        return sorted(app["task"]["index"] for app in daemon.apps() if app["state"] == "suspended")
    wait_until(lambda: states(daemon, job) == ["running"] * 2)
    daemon.psmgr(f"suspend {job}_2")
    assert suspended() == [2]
    daemon.psmgr("suspend nap")
    assert suspended() == [1, 2]
    daemon.psmgr(f"resume {job}")
    assert suspended() == []
    daemon.run("apkill", job)
    assert daemon.apwait(job) == 143


def test_aftercorr_pairs_tasks_and_scontrol_mends_them(daemon):
    slurm = Slurm(daemon)
    first = slurm.submit("[ $SLURM_ARRAY_TASK_ID != 1 ] || [ -e mended ] || exit 1; "
                         f"[ $SLURM_ARRAY_TASK_ID != 0 ] || {UNTIL_GO}", "-a", "0-2")
    second = slurm.submit("true", "-a", "0-2", "-d", f"aftercorr:{first}", "-t", 10)
    wait_until(lambda: states(daemon, second) == ["waiting", "cancelled", "completed"])
    slurm.run("scontrol", "update", f"JobId={second}", "TimeLimit=+5", "ArrayTaskThrottle=2",
              "JobName=late")
    assert slurm.lines("squeue", "-h", "-j", second, "-o", "%i %l %j %r") == [
        f"{second}_[0%2] 15:00 late Dependency"]
    for name in ("go", "mended"):
        (daemon.scratch / name).touch()
    slurm.run("scontrol", "requeue", f"{first}_1", f"{second}_1")
    assert daemon.apwait(first, second) == 0
