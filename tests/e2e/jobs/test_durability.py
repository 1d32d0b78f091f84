"""An acknowledged job is never lost, and never runs twice unless it asked to."""

import collections
import contextlib
import random
import re
import shutil
import sqlite3
import time

import pytest

from harness import SOURCE, wait_until

RECORD = 'echo "$PSCHED_JOB_ID.$PSCHED_ARRAY_INDEX" >>ran; exit $((PSCHED_ARRAY_INDEX % 3))'


def runs(daemon):
    path = daemon.scratch / "ran"
    return collections.Counter(path.read_text().split() if path.exists() else ())


def submit_and_crash(daemon, crash, rounds):
    """Returns the ids that were acknowledged."""
    seed = random.randrange(2**32)
    print(f"seed {seed}")
    moments = random.Random(seed)
    # The moments have to reach past a submission, however slow this machine is.
    began = time.monotonic()
    daemon.detach("--output", "/dev/null", "true")
    span = max(0.08, 6 * (time.monotonic() - began))
    acknowledged = []
    for _ in range(rounds):
        submitters = [daemon.start("aprun", "--detach", "-q", "--output", "/dev/null", "--array",
                                   "0-5", "sh", "-c", RECORD) for _ in range(2)]
        time.sleep(moments.uniform(0, span))  # The moment of the crash, not a wait.
        crash()
        daemon.boot()
        results = [submitter.finish(check=False) for submitter in submitters]
        acknowledged += [int(result.stdout) for result in results if result.stdout]
    assert len(set(acknowledged)) == len(acknowledged) > 0
    return acknowledged


def test_killing_the_daemon_at_any_moment_loses_and_repeats_nothing(daemon):
    for job in submit_and_crash(daemon, daemon.kill, 25):
        daemon.apwait(job)
        tasks = daemon.job(f"{job}_*")["tasks"]
        assert [task["status"] for task in tasks] == [0, 1, 2] * 2, tasks
        assert [runs(daemon)[f"{job}.{index}"] for index in range(6)] == [1] * 6
    assert set(runs(daemon).values()) == {1}


def test_a_reboot_at_any_moment_loses_and_repeats_nothing(daemon):
    for job in submit_and_crash(daemon, daemon.lose_power, 12):
        daemon.apwait(job)
        for task in daemon.job(f"{job}_*")["tasks"]:
            count = runs(daemon)[f"{job}.{task['index']}"]
            expected = (1, task["index"] % 3)
            assert task["state"] == "interrupted" or (count, task["status"]) == expected, task
    assert set(runs(daemon).values()) == {1}


def test_after_a_reboot_waiting_jobs_go_on_and_interrupted_ones_say_so(daemon):
    script = "echo $PSCHED_JOB_NAME >>ran; [ -e rebooted ] || exec sleep 60"
    done = daemon.detach("sh", "-c", "exit 7")
    daemon.apwait(done)
    once = daemon.detach("--name", "once", "sh", "-c", script)
    again = daemon.detach("--name", "again", "--retries", 1, "sh", "-c", script)
    later = daemon.detach("--name", "later", "--after", again, "sh", "-c", script)
    held = daemon.detach("--hold", "true")
    wait_until(lambda: runs(daemon) == {"once": 1, "again": 1})
    daemon.lose_power()
    (daemon.scratch / "rebooted").touch()
    daemon.boot()
    assert [daemon.apwait(job) for job in (done, once, again, later)] == [7, 1, 0, 0]
    assert runs(daemon) == {"once": 1, "again": 2, "later": 1}
    assert daemon.job(once)["state"] == "interrupted"
    assert daemon.job(held)["waits_for"] == "hold"
    assert daemon.detach("--hold", "true") > held


def test_a_job_that_ends_while_the_daemon_is_down_keeps_its_status(daemon):
    job = daemon.detach("sh", "-c", "echo a >ran; until [ -e go ]; do sleep 0.02; done; exit 4")
    wait_until(lambda: runs(daemon))
    daemon.kill()
    (daemon.scratch / "go").touch()
    wait_until(lambda: not daemon.processes(), what="the job and the guardian to end")
    daemon.boot()
    assert daemon.apwait(job) == 4


def test_a_damaged_job_is_left_as_it_is_and_the_others_go_on(daemon):
    damaged, whole = (daemon.detach("--hold", "true") for _ in range(2))
    dependent = daemon.detach("--after", damaged, "true")
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.directory / "queue/jobs.db")) as jobs, jobs:
        jobs.execute("UPDATE jobs SET record = '{' WHERE id = ?", [damaged])
    daemon.boot()
    daemon.psmgr(f"release {whole}")
    assert (daemon.apwait(whole), daemon.apwait(dependent)) == (0, 143)
    assert re.search(f"job {damaged} in .* is left as it is", daemon.log())
    assert (daemon.directory / "queue" / f"{damaged}.spec").exists()


@pytest.mark.root
def test_jobs_in_the_files_of_version_1_move_into_the_database(daemon):
    """Every later release has to pass this too, with the fixture as it is."""
    daemon.apwait(daemon.detach("true"))
    queue = (daemon.directory / "queue").resolve()
    daemon.stop()
    for file in queue.iterdir():
        file.unlink()
    for file in (SOURCE / "tests/fixtures/queue-1").iterdir():
        shutil.copyfile(file, queue / file.name)
    for _ in ("from the files", "from the database"):
        daemon.boot()
        assert [(task["state"], task["status"], task["apid"], task["ending"])
                for task in daemon.job("2_*")["tasks"]] == [
            ("completed", 0, 3, ""), ("failed", 5, 4, ""), ("waiting", None, None, ""),
            ("cancelled", 143, None, "root sent SIGTERM")]
        assert [daemon.job(job)["waits_for"] for job in (2, 7)] == ["hold", "dependency"]
        daemon.stop()
        assert not list(queue.glob("*.job"))
    daemon.boot().psmgr("release sweep")
    assert [daemon.apwait(job) for job in (2, 7)] == [143, 7]
    assert daemon.job(2)["counts"]["completed"] == 2
