"""Which job a process is in, and which Slurm step it is: only root and the kernel can say."""

import json
import shlex
import shutil
import sys

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, published
from harness import SOURCE

CPU_TIME = "aprun -q sh -c 'ulimit -t'"


@pytest.fixture
def daemon(make_daemon):
    return make_daemon(settings=USE_QUEUE_LIMITS)


def copy_mark(session, *, of=("locks", "rttime")):
    """A prefix that asks for the session's mark."""
    values = {name: session.output(f"prlimit --{name} --noheadings -o HARD") for name in of}
    return "prlimit " + " ".join(f"--{name}={value}" for name, value in values.items())


@pytest.mark.parametrize("uid", [None, pytest.param(4001, marks=pytest.mark.root)])
def test_an_orphan_in_a_new_session_keeps_its_jobs_limits(daemon, uid):
    Session(daemon, uid=uid).publish("0.sdb", "pmppt=99")
    job = Session(daemon, uid=uid).publish("1.sdb", "pmppt=77,mppssp=1,mppwidth=1")
    Session(daemon, uid=uid).publish("2.sdb", "pmppt=99")
    bare = 'nohup env -i PATH="$PATH" PSCHED_DIR="$PSCHED_DIR" PBS_JOBID=2.sdb'
    assert job.detached(f"{bare} {CPU_TIME}") == "77"
    assert "mppssp=1 from job 1.sdb" in job.detached("aprun -n 2 true")
    daemon.restart()
    assert job.detached("aprun -q -B echo ran") == "ran"
    assert Session(daemon, uid=uid).detached(CPU_TIME) == "unlimited"


def test_the_mark_outlasts_the_session_that_gave_it(daemon):
    first = Session(daemon).publish("1.sdb", "pmppt=77")
    task = Session(daemon).publish("1.sdb", "pmppt=77")
    task.send(f"setsid -f sh -c {shlex.quote(f'until [ -e go ]; do sleep 0.02; done; {CPU_TIME}')}")
    for session in (task, first):
        session.send("exit")
        session.shell.wait(10)
    Session(daemon).publish("1.sdb", "pmppt=77")  # This drops the dead sessions.
    (daemon.scratch / "go").touch()
    assert task.shell.wait_output(r"^(\d+|unlimited)$")[1] == "77"


def test_a_session_that_goes_to_another_job_takes_its_orphans_along(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=77").publish("2.sdb", "pmppt=88")
    assert job.detached(CPU_TIME) == "88"


@pytest.mark.root
def test_a_mark_cannot_be_shed_or_swapped(daemon):
    better = [Session(daemon, uid=4001).publish("0.sdb")]
    job = Session(daemon, uid=4001).publish("1.sdb", "pmppt=77")
    better.append(Session(daemon, uid=4001).publish("2.sdb"))
    for lowered in ("--locks=0", "--rttime=1000000", "--locks=0 --rttime=0"):
        assert "have been lowered" in job.detached(f"prlimit {lowered} {CPU_TIME}")
        assert job.output(f"prlimit {lowered} {CPU_TIME}") == "77"
    for other, half in zip(better, ("locks", "rttime")):
        assert "not permitted" in job.detached(f"{copy_mark(other)} {CPU_TIME}")
        assert "have been lowered" in job.detached(f"{copy_mark(other, of=[half])} {CPU_TIME}")
    assert job.detached(f"prlimit --locks=0: {CPU_TIME}") == "77"


@pytest.mark.root
def test_another_users_mark_earns_nothing(daemon):
    job = Session(daemon, uid=4001).publish("1.sdb")
    stranger = Session(daemon, uid=4002)
    status, out = stranger.run(f"{copy_mark(job)} aprun true")
    assert status == 1 and "job 1.sdb, which is another user's" in out
    assert stranger.output(f"prlimit --locks=0 --rttime=0 {CPU_TIME}") == "unlimited"


def test_a_login_that_lowers_one_of_the_limits_is_not_taken_for_a_job(daemon):
    Session(daemon).publish("1.sdb", "pmppt=77")
    for lowered in ("--locks=100", "--rttime=200000"):
        assert Session(daemon).output(f"prlimit {lowered} {CPU_TIME}") == "unlimited"


def test_a_session_that_cannot_be_marked_is_published_with_a_warning(daemon):
    job = Session(daemon)
    job.output("ulimit -x 100")
    answer = daemon.run("psched_job", "publish", "--job", "1.sdb", "--session", job.id,
                        "-l", "pmppt=77")
    assert "must be unlimited" in answer.stderr
    assert job.output(f"ulimit -Hx; {CPU_TIME}").split() == ["100", "77"]


def test_only_a_jobs_command_limits_are_lifted(daemon):
    limits = daemon.scratch / "limits"
    limits.write_text("default IC,BC pmppt=100\n")
    daemon.psmgr(f"set /Global/LimitsFile {limits}")
    assert Session(daemon).output(f"ulimit -St 100; {CPU_TIME}") == "100"
    assert Session(daemon).publish("1.sdb").detached(CPU_TIME) == "unlimited"


def test_a_table_of_version_1_is_carried_over(daemon):
    shutil.copyfile(SOURCE / "tests/fixtures/jobs-1", daemon.directory / "jobs")
    (daemon.directory / "jobs").chmod(0o644)
    Session(daemon).publish("7.sdb")
    assert published(daemon) == ["5.sdb", "6[1].sdb", "7.sdb"]
    assert "pmppmem=1gb" in daemon.run("psched_job", "query", "--job", "5.sdb").stdout


# Posts as a step's task, and prints the first answer.
CLAIM = """
import json, os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["PSCHED_DIR"] + "/socket")
post = {"version": 1, "type": "post", "request": {"parts": [{"pes": int(sys.argv[2])}]},
        "task": {"step": sys.argv[1], "pe": 0}}
link.sendall(json.dumps(post).encode() + b"\\n")
print(link.makefile().readline())
"""


def claim(session, step, tasks=1):
    return json.loads(session.output(shlex.join([sys.executable, "-c", CLAIM, step, str(tasks)])))


@pytest.mark.parametrize("use_queue_limits", [0, 1])
def test_a_step_is_believed_only_as_it_was_published(daemon, use_queue_limits):
    daemon.psmgr(f"set /Global/UseQueueLimits {use_queue_limits}")
    step = Session(daemon).publish("7", "", "--step", "7.0", "--tasks", "1")
    script = Session(daemon).publish("7", "", "--step", "7.4294967291")
    for answer, said in [(claim(Session(daemon), "7.0"), "not published its session"),
                         (claim(Session(daemon).publish("5.sdb"), "5.sdb.0"), "job 5.sdb's"),
                         (claim(Session(daemon).publish("8"), "8.0"), "no step for its session"),
                         (claim(step, "1.0"), "job 7's"), (claim(step, "7.1"), "step 7.0's"),
                         (claim(step, "7.0", tasks=2), "here is 1"),
                         (claim(script, "7.4294967291"), "here is 0")]:
        assert answer["type"] == "failure" and said in answer["text"], answer
    assert claim(step, "7.0")["type"] == "posted"


@pytest.mark.root
def test_a_step_is_believed_only_of_its_user(daemon):
    step = Session(daemon).publish("7", "", "--step", "7.0", "--tasks", "1", "--user", "4001")
    assert "another user's" in claim(step, "7.0")["text"]
