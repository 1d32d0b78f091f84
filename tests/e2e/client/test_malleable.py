"""Applications that grow and shrink, with the heat example."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE, alive, makes_progress, wait_until

CPUS = len(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")

ENDLESS = (61, 10**12)
WIDTHS = [1, 2, 1, 3, 4, 2, 3, 1, 4, 2] * 2
# Spawned ranks listen on every interface, so they get a network with nothing but loopback.
OFFLINE = ("unshare", "--net", "sh", "-c",
           'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "")


@pytest.fixture(params=["mpich", "openmpi"])
def mpi(request):
    return request.param


def width(job):
    told = re.findall(r"(\d+) ranks", job.out)
    return int(told[-1]) if told else None


def wait_width(job, wanted):
    wait_until(lambda: width(job) == wanted, 30, lambda: f"{wanted} ranks: {job.out}{job.err}")


def stop(job):
    """Returns its last line, and the number of steps in it."""
    job.send_signal(signal.SIGUSR1)
    line = job.finish(60).stdout.splitlines()[-1]
    return line, re.fullmatch(r"heat: checksum \w+ after (\d+) steps", line)[1]


@pytest.mark.parametrize("mpi, way", [
    ("mpich", "sleep"), ("openmpi", "sleep"),
    pytest.param("openmpi", "spawn", marks=pytest.mark.root)])
def test_twenty_resizes_do_not_change_the_answer(make_daemon, mpi, way):
    daemon = make_daemon(machine=SOURCE / "tests/fixtures/four-nodes.xml",
                         settings={"/Gang/ResizeSeconds": 60})
    job = daemon.start(*(OFFLINE if way == "spawn" else ()), "aprun", "-q", "-n", "1-4",
                       "--adapt", way, f"heat.{mpi}", *ENDLESS,
                       env={"OMPI_MCA_mpi_yield_when_idle": 1})
    wait_width(job, 4)
    apid = daemon.newest_apid()
    seen = set()
    for wanted in WIDTHS:
        daemon.psmgr(f"resize {apid} {wanted}", timeout=90)
        wait_width(job, wanted)
        wait_until(lambda: len(daemon.pids(apid)) == wanted)
        seen.update(daemon.pids(apid))
    assert job.out.count(" to ") >= 20
    if way == "spawn":
        assert len(seen) > 4
        wait_until(lambda: sum(map(alive, seen)) == WIDTHS[-1])
    else:
        assert len(seen) <= 4 and all(map(alive, seen))

    line, steps = stop(job)
    rigid = daemon.aprun("-q", f"heat.{mpi}", ENDLESS[0], steps, timeout=120)
    assert rigid.stdout.splitlines() == ["heat: starting on 1 ranks", line]


@pytest.fixture
def two_cpus(make_daemon, request):
    backend = request.getfixturevalue("backend") if "backend" in request.fixturenames else "auto"
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    return make_daemon(backend, {"/Machine/Cpus": cpus, "/Gang/ResizeSeconds": 60})


def test_it_makes_room_for_a_rigid_job_and_then_grows_back(two_cpus, backend, mpi):
    daemon = two_cpus
    job = daemon.launch("-q", "-n", "1-2", f"heat.{mpi}", *ENDLESS)
    wait_width(job, 2)
    pids = daemon.pids(job.apid)

    rigid = daemon.launch("spin")
    wait_width(job, 1)
    wait_until(lambda: [sorted(party) for party in daemon.view()["parties"]]
               == [[job.apid, rigid.apid]])
    wait_until(lambda: not makes_progress(pids[1], 0.2), what="the spare rank to sleep")

    rigid.terminate()
    wait_width(job, 2)
    first, second = map(os.sched_getaffinity, pids)
    assert len(first) == len(second) == 1 and first != second
    stop(job)


def test_a_rank_that_is_never_needed_ends_with_the_others(two_cpus, mpi):
    two_cpus.launch("spin")
    out = two_cpus.aprun("-q", "-n", "1-3", f"heat.{mpi}", 20, 100).stdout
    assert "after 100 steps" in out


def test_one_that_does_not_answer_is_sliced(two_cpus):
    two_cpus.psmgr("set /Gang/ResizeSeconds 1")
    deaf = two_cpus.launch("-n", "1-2", "spin")
    pids = two_cpus.pids(deaf.apid)
    two_cpus.aprun("-n", 2, "spin", 0.1)
    wait_until(lambda: all(map(makes_progress, pids)))
    assert two_cpus.run("psmgr", "-c", f"resize {deaf.apid} 1", check=False).returncode == 1


def test_it_can_be_resized_after_the_daemon_restarts(two_cpus):
    job = two_cpus.launch("-q", "-n", "1-2", "heat.mpich", *ENDLESS)
    wait_width(job, 2)
    two_cpus.restart()
    resize = ("psmgr", "-c", f"resize {job.apid} 1")
    wait_until(lambda: two_cpus.run(*resize, check=False).returncode == 0)
    wait_width(job, 1)
    stop(job)


def test_spawning_is_refused_for_mpich(two_cpus):
    result = two_cpus.aprun("-n", "1-2", "--adapt", "spawn", "heat.mpich", 9, 9, check=False)
    assert result.returncode == 1 and "needs Open MPI" in result.stderr


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_example_builds_against_the_installed_library(two_cpus, mpi, tmp_path):
    subprocess.run(["cmake", "--install", BUILD / "psched/adapt", "--prefix", tmp_path],
                   check=True, stdout=subprocess.DEVNULL)
    example, = tmp_path.rglob("heat.c")
    module, = tmp_path.rglob(f"psched-adapt-{mpi}.pc")
    two_cpus.run("sh", "-c", f"cc {example} -o heat $(pkg-config --cflags --libs {module})")
    own = two_cpus.aprun("-q", "-n", "1-2", "./heat", 30, 50).stdout.splitlines()[-1]
    assert own == two_cpus.aprun("-q", f"heat.{mpi}", 30, 50).stdout.splitlines()[-1]


def test_strict_memory_binds_no_pe_to_the_nodes_of_the_first_width(daemon):
    def policies(width: str) -> set[str]:
        return set(daemon.aprun("-q", "-ss", "-n", width, "cut", "-d ", "-f2",
                                "/proc/self/numa_maps").stdout.split())

    if not os.path.exists("/proc/self/numa_maps"):
        pytest.skip("needs a kernel with NUMA")
    assert all(policy.startswith("bind") for policy in policies("2"))
    assert policies("1-2") == {"default"}


# Plays the shepherd of a later release to a PE that is not at work, and to rank 0.
LATER_SHEPHERD = """
import os, socket, struct, subprocess, sys
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
for packet in (struct.pack("3i2000x", 99, 1, 5), b"short"):
    ours.send(packet)
if os.environ["ALPS_APP_PE"] == "1":
    ours.send(struct.pack("3i2000x", 7, 1, 1))
os.set_inheritable(theirs.fileno(), True)
os.environ.update(PSCHED_ADAPT_FD=str(theirs.fileno()), PSCHED_ADAPT_WIDTH="1")
status = subprocess.run(sys.argv[1:], close_fds=False).returncode
theirs.setblocking(False)
try:
    sys.exit(f"{theirs.recv(4)} was never read")
except BlockingIOError:
    sys.exit(status)
"""


def test_the_library_passes_over_packets_that_it_does_not_know(daemon):
    out = daemon.aprun("-q", "-n", 2, sys.executable, "-Sc", LATER_SHEPHERD,
                       "heat.mpich", 61, 20000).stdout
    assert "after 20000 steps" in out and "5 ranks" not in out
