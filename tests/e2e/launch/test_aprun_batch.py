"""aprun among the variables and the signals of a batch job."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import Command, Daemon, wait_until

CPUS = len(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")

PBS = {"PBS_JOBID": "7.server", "NCPUS": 8, "OMP_NUM_THREADS": 8}
COUNTER = (sys.executable, "-Sc", """
import os, signal
wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
os.write(1, b"ready\\n")
while True:
    os.write(1, b"got %d\\n" % signal.sigwait(wanted))
""")


def session_of(leader: int) -> list[int]:
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == leader:
                found.append(pid)
    return sorted(found, key=lambda pid: pid != leader)


def counters(daemon: Daemon, *prefix: str) -> Command:
    job = daemon.launch("-q", "-n", 2, *prefix, *COUNTER, env=PBS)
    wait_until(lambda: job.out.count("ready") == 2)
    return job


def total(job: Command, number: int) -> int:
    """Another signal follows it through aprun, so that a late copy would be counted."""
    marks = job.out.count(f"got {signal.SIGUSR2.value}\n")
    wait_until(lambda: job.out.count(f"got {number:d}\n") >= 2, what=lambda: job.out)
    job.send_signal(signal.SIGUSR2)
    wait_until(lambda: job.out.count(f"got {signal.SIGUSR2.value}\n") == marks + 2)
    return job.out.count(f"got {number:d}\n")


def test_the_depth_decides_the_threads_unless_the_user_has(daemon):
    def threads(*flags: str, **changes: object) -> str:
        """GNU nproc counts as OpenMP does: by OMP_NUM_THREADS, or else by its CPUs."""
        return daemon.aprun("-q", "-d", 2, *flags, "nproc", env={**PBS, **changes}).stdout.strip()

    assert threads() == "2"
    assert threads(OMP_NUM_THREADS=3) == "3"
    assert threads("-e", "OMP_NUM_THREADS=8") == "8"
    assert threads(PBS_JOBID=None) == "8"


@pytest.mark.parametrize("order", [list, reversed])
def test_a_signal_to_the_whole_session_arrives_once(daemon, backend, order):
    job = counters(daemon)
    for pid in order(session_of(job.pid)):
        os.kill(pid, signal.SIGTERM)
    assert total(job, signal.SIGTERM) == 2


def test_it_reaches_a_pe_that_has_left_the_session(daemon):
    job = counters(daemon, "setsid")
    for pid in session_of(job.pid):
        os.kill(pid, signal.SIGUSR1)
    assert total(job, signal.SIGUSR1) == 2


def test_a_signal_to_whatever_is_called_aprun_is_still_forwarded(daemon):
    job = counters(daemon)
    for pid in session_of(job.pid):
        if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"aprun"):
            os.kill(pid, signal.SIGUSR1)
    assert total(job, signal.SIGUSR1) == 2
