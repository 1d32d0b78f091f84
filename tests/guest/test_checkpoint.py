"""Applications are saved with Debian's CRIU, and come back."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from checkpoints import (
    ANN, BOB, check_detached_hog, detach, images_of, record_of, refusal, store_of, wait_stored,
    wait_written)
from gangs import history, pins
from harness import alive, cpu_seconds, makes_progress, wait_until
from numa import check_hog, share_on, start_hog


def only_nodes(daemon, *nodes):
    daemon.run("xtprocadmin", "-k", "s", "admindown", "-n", "0-3")
    daemon.run("xtprocadmin", "-k", "s", "up", "-n", ",".join(map(str, nodes)))


def test_a_job_comes_back_elsewhere_with_its_limits_and_its_account(make_saver):
    daemon = make_saver()
    checked = daemon.run("psched", "--check").stdout
    assert "Checkpoints use CRIU 3" in checked and "Without" not in checked, checked
    (daemon.directory / "criu.proved").unlink()
    only_nodes(daemon, 0)
    job, output = detach(daemon, "-m", 100, "hog", "private=8", "shared=2", "spin", uid=ANN)
    first, = daemon.pids(job)
    assert "permission denied" in refusal(daemon, f"checkpoint {job}", uid=BOB)
    assert "goes on" in daemon.psmgr(f"checkpoint {job}", uid=ANN)
    assert makes_progress(first, 10)

    used = cpu_seconds(first)
    assert "stopped" in daemon.psmgr(f"checkpoint {job} stop", uid=ANN)
    wait_stored(daemon, job)
    assert not alive(first) and images_of(daemon, job) == [2]
    assert store_of(daemon).stat().st_mode & 0o777 == 0o700
    manifest = json.loads((store_of(daemon) / f"{job}/2/psched.json").read_text())
    assert manifest["psched"] in daemon.run("psched", "--version").stdout
    assert manifest["criu"] in daemon.run("/usr/sbin/criu", "--version").stdout

    only_nodes(daemon, 2)
    assert "runs again" in daemon.psmgr(f"restart {job}", uid=ANN)
    pid, = daemon.pids(job)
    assert pins(pid) == [set(daemon.app(job)["pes"][0]["cpus"])] and pins(pid)[0] <= {4, 5}
    assert share_on(pid, 2) >= 0.99 and os.stat(f"/proc/{pid}").st_uid == ANN
    group = Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::")
    assert 100 << 20 <= int(Path(f"/sys/fs/cgroup{group}/memory.max").read_text()) < 200 << 20

    check_detached_hog(daemon, job)
    account, = wait_until(lambda: history(daemon))
    assert account["apid"] == job and account["cpu_time_s"] >= used
    assert output.read_text().count("ready") == 1
    wait_until(lambda: not list(store_of(daemon).iterdir()))


def test_openmp_threads_are_pinned_to_match(make_saver):
    daemon = make_saver()
    only_nodes(daemon, 0)
    job = daemon.launch("-d", 2, "team", env={"OMP_PROC_BIND": "spread"})
    job.wait_output("2 threads")
    daemon.psmgr(f"checkpoint {job.apid} stop")
    only_nodes(daemon, 3)
    daemon.psmgr(f"restart {job.apid}")
    pid, = daemon.pids(job.apid)
    assert pins(pid) == [{6}, {7}]
    daemon.run("apkill", "-USR1", job.apid)
    job.wait_output("3 threads")
    wait_until(lambda: all(cpus in ({6}, {7}) for cpus in pins(pid)), what=lambda: str(pins(pid)))


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_an_mpi_program_is_right_after_restarts_across_nodes(make_saver, mpi):
    """Four take it to every node. The slow tests make it ten."""
    restarts = 10 if os.environ.get("PSCHED_SLOW_TESTS") else 4
    daemon = make_saver()
    only_nodes(daemon, 0, 1)
    job, output = detach(daemon, "-n", 2, "-N", 1, f"relay.{mpi}", ready="running", uid=ANN)
    for turn in range(1, restarts + 1):
        nodes = {turn % 4, (turn + 1) % 4}
        daemon.psmgr(f"checkpoint {job} stop")
        only_nodes(daemon, *nodes)
        daemon.psmgr(f"restart {job}")
        assert {pe["nid"] for pe in daemon.app(job)["pes"]} == nodes
        assert all(makes_progress(pid, 10) for pid in daemon.pids(job))
    daemon.run("apkill", "-USR1", job)
    assert daemon.apwait(job) == 0, output.read_text()
    assert "relay ok: 2 ranks" in output.read_text()


def test_aprun_waits_with_its_pipes(make_saver):
    daemon = make_saver()
    script = "echo ready >&2; read a; echo got $a; read b; echo got $b; exit 7"
    job = daemon.launch("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, uid=ANN)
    job.wait_output("ready")
    for word in (b"one\n", b"two\n"):
        daemon.psmgr(f"checkpoint {job.apid} stop")
        os.write(job.stdin.fileno(), word)
        daemon.restart()
        assert job.poll() is None
        daemon.psmgr(f"restart {job.apid}")
        assert job.stdout.readline() == b"got " + word
    assert job.finish(check=False).returncode == 7


def test_aprun_waits_on_a_terminal_and_passes_ctrl_c_on(make_saver):
    daemon = make_saver()
    shell = daemon.terminal(uid=ANN)
    script = 'trap "exit 5" INT; echo ready; while read a; do echo got $a; done'
    shell.type(f"aprun sh -c '{script}'\n")
    shell.expect("ready$")
    apid = daemon.newest_apid()
    daemon.psmgr(f"checkpoint {apid} stop")
    shell.expect("is checkpointed")
    daemon.psmgr(f"restart {apid}")
    shell.type("it\n")
    shell.expect("^got it")
    shell.type("\x03")
    daemon.wait_gone(apid)
    shell.type("echo status $?\n")
    shell.expect("status 5")


def test_ctrl_c_discards_one_that_is_stopped(make_saver):
    daemon = make_saver()
    job, _ = start_hog(daemon, "", "private=1")
    daemon.psmgr(f"checkpoint {job.apid} stop")
    wait_stored(daemon, job.apid)
    job.send_signal(signal.SIGINT)
    assert "withdrawn before its restart" in job.finish(check=False).stderr
    wait_until(lambda: not list(store_of(daemon).iterdir()))


def test_a_script_comes_back_with_its_step_and_starts_another(make_saver):
    daemon = make_saver()
    script = "aprun sh -c 'echo ready; until [ -e go ]; do sleep 0.2; done'; aprun -n 2 echo next"
    job, output = detach(daemon, "-d", 2, "sh", "-ec", script, uid=ANN)
    daemon.psmgr(f"checkpoint {job} stop")
    daemon.psmgr(f"restart {job}")
    (daemon.scratch / "go").touch()
    assert daemon.apwait(job) == 0
    assert output.read_text().count("next") == 2


def test_without_its_aprun_it_comes_back_detached(make_saver):
    daemon = make_saver()
    job = daemon.launch("-n", 2, "relay.openmpi", stdin=subprocess.PIPE, uid=ANN)
    job.wait_output("running", 30)
    daemon.psmgr(f"checkpoint {job.apid} stop")
    wait_stored(daemon, job.apid)
    job.send_signal(signal.SIGHUP)
    assert "stays checkpointed" in job.finish(check=False).stderr
    assert "as a detached job" in daemon.psmgr(f"restart {job.apid}")
    daemon.run("apkill", "-USR1", job.apid)
    assert daemon.apwait(job.apid) == 0
    output = daemon.scratch / f"psched-{job.apid}.out"
    assert "relay ok" in output.read_text() and output.stat().st_uid == ANN
    assert not list(Path("/dev/shm").glob("aprun.*"))


def test_a_periodic_job_resumes_from_its_last_image(make_saver):
    daemon = make_saver({"/Kernel/WatchdogSeconds": 20})
    script = "echo ready; read word < input; while [ ! -e end ]; do sleep 0.2; done; echo $word"
    (daemon.scratch / "input").write_text("remembered\n")
    job, output = detach(daemon, "--checkpoint", "1s", "sh", "-c", script, uid=ANN)
    wait_until(lambda: record_of(daemon, job).get("number", 0) >= 2, 30)
    daemon.lose_power()
    (daemon.scratch / "input").unlink()
    daemon.boot()
    daemon.pids(job, 30)
    (daemon.scratch / "end").touch()
    assert daemon.apwait(job) == 0
    assert re.findall("^re.*", output.read_text(), re.MULTILINE) == ["ready", "remembered"]


def test_a_shutdown_saves_what_it_can_and_the_next_start_brings_it_back(make_saver):
    daemon = make_saver()
    attached, _ = start_hog(daemon, "", "private=2", uid=BOB)
    job, _ = detach(daemon, "hog", "private=2", uid=ANN)
    unfit = daemon.launch("sh", "-c", "exec 5<>/dev/ptmx; echo ready; exec sleep 600")
    unfit.wait_output("ready")
    assert "permission denied" in refusal(daemon, "checkpoint all", uid=ANN)
    assert re.search(f"application {unfit.apid} is not checkpointed.*master of a terminal",
                     refusal(daemon, "checkpoint all"))
    late = daemon.detach("true")
    assert "shutdown" in wait_until(lambda: daemon.app(late))["reason"]
    daemon.lose_power()
    daemon.boot()
    assert daemon.apwait(late) == 0
    for apid in (attached.apid, job):
        daemon.pids(apid, 30)
        check_detached_hog(daemon, apid)


def test_a_rebuilt_program_and_a_grown_file_do_not_matter(make_saver):
    daemon = make_saver()
    daemon.run("cp", "/bin/dash", "mine", uid=ANN)
    script = ("exec 7>>log; trap 'echo new >&7; exit' USR1; echo ready;"
              "while :; do sleep 1 & wait; done")
    job, _ = detach(daemon, "./mine", "-c", script, uid=ANN)
    daemon.psmgr(f"checkpoint {job}")
    daemon.psmgr(f"checkpoint {job} stop")  # This one takes over the first one's copy.
    wait_stored(daemon, job)
    daemon.run("sh", "-c", "echo old >>log; cp /bin/false mine", uid=ANN)
    daemon.psmgr(f"restart {job}")
    daemon.psmgr(f"checkpoint {job} stop")
    daemon.psmgr(f"restart {job}")
    daemon.run("apkill", "-USR1", job)
    wait_written(daemon.scratch / "log", r"\Aold\nnew\n")
    daemon.wait_gone(job)


def test_memory_goes_to_a_higher_priority_and_back(no_swap, make_saver):
    daemon = make_saver({"/Checkpoint/Preempt": True, "/Machine/Cpus": "0-1",
                         "/Kernel/WatchdogSeconds": 20})
    humble, _ = start_hog(daemon, "-m 300", "private=2")
    urgent, _ = start_hog(daemon, "--priority 1 -m 300", "private=2")
    assert daemon.state(humble.apid) == "posted" and images_of(daemon, humble.apid)
    check_hog(daemon, urgent)
    daemon.pids(humble.apid, 30)
    check_hog(daemon, humble)
