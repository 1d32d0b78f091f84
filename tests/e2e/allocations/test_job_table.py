"""psched_job and the table that it keeps."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, published, query
from harness import makes_progress, wait_until

CPU_TIME = "aprun -q sh -c 'ulimit -t'"


@pytest.fixture
def daemon(make_daemon):
    return make_daemon(settings=USE_QUEUE_LIMITS)


def test_withdrawing_a_job_frees_all_its_sessions_and_no_others(daemon):
    sessions = [Session(daemon).publish(job, "pmppt=77") for job in ("1.sdb", "1.sdb", "2.sdb")]
    assert "pmppt=77" in daemon.run("psched_job", "query", "--job", "1.sdb").stdout
    for _ in range(2):
        daemon.run("psched_job", "withdraw", "--job", "1.sdb")
    assert [each.output(CPU_TIME) for each in sessions] == ["unlimited", "unlimited", "77"]
    answer = daemon.run("psched_job", "query", "--job", "1.sdb", check=False)
    assert answer.returncode == 1 and "not published" in answer.stderr


def test_the_table_is_written_without_a_daemon_and_outlives_one(make_daemon):
    daemon = make_daemon(settings=USE_QUEUE_LIMITS, boot=False)
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    daemon.boot()
    assert job.output(CPU_TIME) == "77"
    daemon.restart()
    assert job.output(CPU_TIME) == "77"


def test_setsid_is_no_way_out_of_a_job(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    assert job.output(f"setsid --fork --wait setsid --fork --wait {CPU_TIME}") == "77"


def test_a_session_keeps_its_limits_after_its_leader_has_gone(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    job.send(f"(while kill -0 $$; do sleep 0.02; done; {CPU_TIME}) & exit")
    job.shell.finish()
    assert job.shell.wait_output(r"^(\d+|unlimited)$")[1] == "77"


# Makes a new session with a given id. In the second form its leader is gone before aprun starts.
REUSE = """
import os, sys, time
wanted, leaderless = int(sys.argv[1]), sys.argv[2] == "True"
while True:
    with open("/proc/sys/kernel/ns_last_pid", "w") as file:
        file.write(str(wanted - 1))
    if not (child := os.fork()):
        break
    os.waitpid(child, 0)
    if child == wanted:
        sys.exit()
if os.getpid() == wanted:
    os.setsid()
    if leaderless and os.fork():
        os._exit(0)
    while leaderless and os.path.exists(f"/proc/{wanted}"):
        time.sleep(0.01)
    os.execvp("sh", ["sh", "-c", sys.argv[3]])
"""


@pytest.mark.root
@pytest.mark.parametrize("leaderless", [False, True])
def test_a_reused_session_id_inherits_nothing(daemon, leaderless):
    if not os.access("/proc/sys/kernel/ns_last_pid", os.W_OK):
        pytest.skip("the next pid cannot be chosen here")
    if leaderless and not Path("/proc/self/autogroup").exists():
        pytest.skip("without autogroups, only its leader tells one session from another")
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    assert job.output(CPU_TIME) == "77"
    job.shell.close()
    heir = daemon.start(sys.executable, "-c", REUSE, job.id, leaderless, CPU_TIME)
    assert heir.wait_output(r"^(\d+|unlimited)$")[1] == "unlimited"


@pytest.mark.root
def test_only_root_or_the_daemons_owner_can_write(make_daemon):
    daemon = make_daemon(settings=USE_QUEUE_LIMITS, uid=4001)
    job = Session(daemon, uid=4002).publish("1.sdb", "pmppt=77")
    for verb in (f"publish --session {job.id} -l pmppt=99", "withdraw", "suspend"):
        answer = daemon.run("psched_job", *verb.split(), "--job", "1.sdb", uid=4002, check=False)
        assert answer.returncode == 1 and answer.stderr, verb
    assert query(daemon, "1.sdb")["limits"] == {"pmppt": 77}
    daemon.run("psched_job", "withdraw", "--job", "1.sdb", uid=4001)
    assert published(daemon) == []


def test_writers_that_race_and_die_lose_nothing(daemon):
    def start_writer(job):
        return daemon.start("psched_job", "publish", "--job", job, "--session", Session(daemon).id)

    kept = [f"kept{n:02}" for n in range(12)]
    survivors = []
    chance = random.Random(1)
    for job in kept:
        survivors.append(start_writer(job))
        doomed = start_writer("doomed")
        time.sleep(chance.uniform(0, 0.01))
        doomed.kill()
    assert [writer.finish().stderr for writer in survivors] == [""] * len(kept)
    assert [job for job in published(daemon) if job != "doomed"] == kept
    assert query(daemon, kept[-1])["job"] == kept[-1]


def test_a_stuck_writer_holds_up_no_launch(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    holder = daemon.start("flock", "-o", daemon.directory / "jobs.lock", "sh", "-c",
                          "echo held; exec sleep 600")
    holder.wait_output("held")
    writer = daemon.start("psched_job", "withdraw", "--job", "1.sdb")
    assert job.output(CPU_TIME) == "77"
    os.killpg(holder.pid, signal.SIGKILL)
    writer.finish()
    assert published(daemon) == []


def test_a_damaged_table_stops_nothing(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=77")
    assert job.output(CPU_TIME) == "77"
    table = daemon.directory / "jobs"
    table.write_bytes(table.read_bytes()[:-9])
    assert job.output(CPU_TIME) == "77"
    wait_until(lambda: "damaged" in daemon.log())
    again = daemon.run("psched_job", "publish", "--job", "1.sdb", "--session", job.id)
    assert "jobs.damaged" in again.stderr
    assert job.output(CPU_TIME) == "unlimited"


def test_a_job_is_suspended_and_resumed_whole(daemon):
    job = Session(daemon).publish("1.sdb")
    apids = [job.launch(program="spin") for _ in range(2)]
    pids = [daemon.pids(apid)[0] for apid in apids]
    daemon.run("psched_job", "suspend", "--job", "1.sdb")
    assert [daemon.state(apid) for apid in apids] == ["suspended"] * 2
    assert not any(map(makes_progress, pids))
    daemon.run("psched_job", "resume", "--job", "1.sdb")
    assert all(makes_progress(pid, within=10) for pid in pids)


@pytest.mark.parametrize("args, status, said", [
    ("publish --job 1 --session SID -l mppe=many", 2, "mppe: 'many' is not a whole number"),
    ("publish --job 1 --session SID -l mpe=1", 2, "did you mean mppe?"),
    ("publish --job a\tb --session SID", 2, "is not a job id"),
    ("publish --job 1 --session 0", 2, "out of range"),
    ("publish --job 1 --session SID --step 2.0", 2, "not a step of job 1"),
    ("publish --job 1 --session SID --spanning", 2, "go with --step"),
    ("publish --job 1", 2, "--session"),
    ("publish --job 1 --session 2147483647", 1, "there is no session"),
    ("suspend --job 1", 1, "not published"),
])
def test_bad_input_changes_nothing(make_daemon, args, status, said):
    daemon = make_daemon(boot=False)
    words = args.replace("SID", str(Session(daemon).id)).split(" ")
    answer = daemon.run("psched_job", *words, check=False)
    assert answer.returncode == status and said in answer.stderr
    assert published(daemon) == []
