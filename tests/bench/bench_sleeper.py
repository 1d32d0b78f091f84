"""An allreduce job beside a sleeping one that holds every CPU, against its time alone."""

import contextlib
from statistics import median

from harness import Daemon
from measuring import ALLREDUCE_OK, allreduce, daemon_for, makespan
from report import Report

ROUNDS = 3


def job_seconds(daemon: Daemon) -> float:
    return makespan([["aprun", "-n", 2, *allreduce()]], daemon.environment(), expect=ALLREDUCE_OK)


def slowdown(daemon: Daemon) -> float:
    alone = job_seconds(daemon)
    with contextlib.closing(daemon.launch("-n", 2, "sleep", "infinity")) as sleeper:
        beside = job_seconds(daemon)
    daemon.wait_gone(sleeper.apid)
    return beside / alone


def run(report: Report) -> None:
    with daemon_for() as daemon:
        report.figure("time_ratio", "beside the sleeper",
                      median(slowdown(daemon) for _ in range(ROUNDS)), "x", at_most=1.10)
        daemon.psmgr("set /Gang/StrictTurns true")
        daemon.psmgr("set /Gang/RunBesideSleepers false")
        report.figure("sliced_ratio", "if the sleeper is given its slices", slowdown(daemon), "x")
