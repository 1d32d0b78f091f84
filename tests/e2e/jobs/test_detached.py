"""Detached jobs as their owners use them."""

import os
import resource
import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.asan

ANN, BOB, LAB = 61_001, 61_002, 61_100
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def text(daemon, name):
    path = daemon.scratch / name
    return path.read_text() if path.exists() else ""


def wait_for_text(daemon, name, wanted):
    wait_until(lambda: wanted in text(daemon, name), what=lambda: f"{wanted!r} in {name}")


def test_a_job_outlives_its_terminal_and_leaves_its_output_and_status(daemon, backend):
    shell = daemon.terminal()
    shell.type(f"aprun --detach -q sh -c '{UNTIL_GO}; echo out; echo err >&2; exit 3' >id; exit\n")
    shell.finish(check=False)
    job = int(text(daemon, "id"))
    (daemon.scratch / "go").touch()
    assert daemon.apwait(job) == 3
    assert text(daemon, f"psched-{job}.out") == "out\nerr\n"
    assert daemon.job(job)["state"] == "failed"


def test_an_array_runs_each_index_once_within_its_limit(daemon):
    script = "mkdir lock || echo overlap; echo $PSCHED_ARRAY_INDEX; echo e >&2; rmdir lock"
    job = daemon.detach("--array", "1-9:4,12%1", "--name", "sweep", "--output", "%x.%a", "--error",
                        "%j.err", "sh", "-c", script)
    assert daemon.apwait("sweep") == 0
    assert {path.name: path.read_text() for path in daemon.scratch.glob("sweep.*")} == {
        f"sweep.{index}": f"{index}\n" for index in (1, 5, 9, 12)}
    assert text(daemon, f"{job}.err") == "e\n" * 4


def test_waiting_tasks_have_no_process_and_are_one_line(daemon):
    job = daemon.detach("--hold", "--array", "1-100000", "--name", "big", "true")
    before = daemon.processes()
    daemon.detach("--after", job, "true")
    assert daemon.processes() == before
    assert daemon.run("apstat").stdout.count("big") == 1
    daemon.run("apkill", "big")
    assert daemon.job(job)["counts"]["cancelled"] == 100_000


def test_dependencies_follow_how_a_job_ends(daemon):
    first = daemon.detach("sh", "-c", f"{UNTIL_GO}; exit 2")
    after = {way: daemon.detach(way, first, "true")
             for way in ("--after", "--after-any", "--after-failure")}
    last = daemon.detach("--after", after["--after"], "true")
    assert daemon.job(last)["waits_for"] == "dependency"
    (daemon.scratch / "go").touch()
    assert [daemon.apwait(job) for job in (*after.values(), last)] == [143, 0, 0, 143]
    assert f"job {first} to succeed, and that has failed" in daemon.job(after["--after"])["ending"]


def test_a_start_time_and_a_hold_keep_a_job_back(daemon):
    late = daemon.detach("--begin", "1h", "true")
    held = daemon.detach("--hold", "true")
    assert daemon.apwait(daemon.detach("--begin", "1s", "true")) == 0
    assert [daemon.job(job)["waits_for"] for job in (late, held)] == ["begin", "hold"]
    daemon.psmgr(f"release {held}")
    assert daemon.apwait(held) == 0


def test_a_failed_task_is_retried_but_a_killed_one_is_not(daemon):
    job = daemon.detach("-q", "--retries", 2, "--output", "tries", "sh", "-c", "echo try; exit 5")
    assert daemon.apwait(job) == 5
    assert text(daemon, "tries") == "try\n" * 3

    job = daemon.detach("--retries", 2, "--output", "killed", "sh", "-c", "echo try; exec sleep 60")
    wait_for_text(daemon, "killed", "try")
    daemon.run("apkill", job)
    assert daemon.apwait(job) == 128 + signal.SIGTERM
    assert text(daemon, "killed").count("try") == 1


def test_a_job_that_runs_out_of_time_says_so(daemon):
    job = daemon.detach("--time", "1s", "spin")
    assert daemon.apwait(job) != 0
    assert daemon.job(job)["state"] == "timed_out"


def test_output_can_be_followed(daemon):
    job = daemon.detach("sh", "-c", f"echo early; {UNTIL_GO}; echo late")
    follower = daemon.start("apwait", "--follow", job)
    wait_until(lambda: "early" in follower.out, what="the first line")
    (daemon.scratch / "go").touch()
    assert follower.finish().stdout == "early\nlate\n"


@pytest.mark.parametrize("words, complaint", [
    (["no-such-program"], "no-such-program"),
    (["--output", "missing/out", "true"], "could not write its output"),
    (["--after", 99, "true"], "there is no detached job 99"),
    (["-n", 60_000, "true"], "needs 60000 CPUs"),
])
def test_what_can_be_seen_to_be_wrong_is_refused_at_once(daemon, words, complaint):
    result = daemon.aprun("--detach", *words, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


def test_a_job_whose_directory_has_gone_says_why_it_failed(daemon):
    (daemon.scratch / "gone").mkdir()
    job = daemon.detach("--hold", "true", cwd=daemon.scratch / "gone")
    (daemon.scratch / "gone").rmdir()
    daemon.psmgr(f"release {job}")
    assert daemon.apwait(job) == 1
    assert "cannot work in" in daemon.job(job)["ending"]


def test_a_personal_daemon_stays_while_it_has_jobs(make_daemon):
    daemon = make_daemon(boot=False)
    (daemon.directory / "psched.conf").write_text("set /Global/IdleSeconds 1\n")
    daemon.detach("--begin", "4s", "touch", "done")
    wait_until((daemon.scratch / "done").exists)
    wait_until(lambda: not daemon.processes(), what="the daemon to leave")


@pytest.mark.root
def test_a_job_runs_as_its_owner_in_every_way(daemon):
    def peculiar():
        os.nice(3)
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 400))

    report = ("id -u; id -G; umask; pwd; ulimit -Sn; ulimit -Hn; nice; "
              "ls -l /proc/self/fd | grep -c -e spec -e notes; "
              "grep ^Sig[IB] /proc/self/status; grep CapEff /proc/self/status; "
              "printf %s $ODD | od -An -tx1")
    owner = {"uid": ANN, "groups": [LAB], "umask": 0o027, "preexec_fn": peculiar,
             "env": {"ODD": os.fsdecode(b"\xff\x7f")}}
    direct = daemon.run("sh", "-c", report, **owner).stdout
    assert daemon.apwait(daemon.detach("--output", "out", "sh", "-c", report, **owner)) == 0
    assert text(daemon, "out") == direct
    made = (daemon.scratch / "out").stat()
    assert (made.st_uid, made.st_mode & 0o777) == (ANN, 0o640)


@pytest.mark.root
def test_its_files_are_opened_as_its_owner(daemon):
    guarded = daemon.scratch / "guarded"
    guarded.write_text("root's")
    job = daemon.detach("--hold", "--output", "link", "echo", "mine", uid=ANN)
    daemon.run("ln", "-s", guarded, "link", uid=ANN)
    daemon.psmgr(f"release {job}", uid=ANN)
    assert daemon.apwait(job) == 1
    assert guarded.read_text() == "root's"


@pytest.mark.root
def test_others_can_neither_read_nor_steer_it(daemon):
    job = daemon.detach("--hold", "--output", "s3cret", "echo", "s3cret", uid=ANN,
                        env={"KEY": "s3cret"})
    search = ("grep", "-rs", "s3cret", daemon.stored, daemon.directory)
    assert daemon.run(*search, check=False).stdout
    assert not daemon.run(*search, check=False, uid=BOB).stdout
    assert "s3cret" not in str(daemon.job(job, uid=BOB))
    for argv in (["apkill", job], ["psmgr", "-c", f"release {job}"]):
        assert "permission denied" in daemon.run(*argv, check=False, uid=BOB).stderr
    daemon.psmgr(f"hold {job}")
    refusal = daemon.run("psmgr", "-c", f"release {job}", check=False, uid=ANN)
    assert "held by an administrator" in refusal.stderr


def test_a_personal_daemons_user_is_told_once_that_systemd_will_not_start_it(make_daemon):
    daemon = make_daemon(boot=False)
    assert daemon.aprun("-q", "--detach", "true").stderr == ""
    first = daemon.aprun("--detach", "true")
    assert "a reboot your jobs wait" in first.stderr and "crontab" in first.stderr
    assert daemon.apwait(first.stdout.strip()) == 0
    daemon.lose_power()
    second = daemon.aprun("--detach", "true")
    assert second.stderr == "" and daemon.apwait(second.stdout.strip()) == 0
