"""Two one-CPU jobs on one CPU: how soon they are apart once the other CPU falls free."""

import contextlib
import os
import signal
import time
from statistics import median

from harness import Daemon
from measuring import daemon_for, spinning, two_cpus
from report import Report, Skip

TRIES = 10
LIMIT = 10


def apart_after_ms(daemon: Daemon) -> float:
    """Of three jobs on two CPUs, one has a CPU to itself. That one ends."""
    with contextlib.ExitStack() as jobs:
        pids = [daemon.pids(jobs.enter_context(spinning(daemon, 1)).apid)[0] for _ in range(3)]
        time.sleep(1)
        cpus = [os.sched_getaffinity(pid) for pid in pids]
        (alone,) = (pid for pid, cpu in zip(pids, cpus) if cpus.count(cpu) == 1)
        first, second = set(pids) - {alone}

        start = time.perf_counter()
        os.kill(alone, signal.SIGKILL)
        while os.sched_getaffinity(first) & os.sched_getaffinity(second):
            if time.perf_counter() - start > LIMIT:
                break
            time.sleep(0.0005)
        seconds = time.perf_counter() - start
    return 1000 * seconds


def run(report: Report) -> None:
    two_cpus()
    with daemon_for(settings={"/Machine/NodeType": "core"}) as daemon:
        if len(daemon.view()["nodes"]) != 2:
            raise Skip("the first two CPUs are threads of one core")
        times = [apart_after_ms(daemon) for _ in range(TRIES)]
    report.figure("median_ms", "median, by the processes' affinity", median(times), "ms")
    report.figure("worst_ms", f"worst of {TRIES}", max(times), "ms", at_most=100)
    report.note("Slurm cannot move a running job, so there is no peer.")
