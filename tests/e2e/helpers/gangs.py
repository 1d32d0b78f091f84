"""Situations that the daemon's tests start from."""

from __future__ import annotations

import json
import os
from typing import Any

from harness import Command, Daemon, wait_until

# Nothing switches by itself within a test.
STILL = {"/Gang/SliceMs": 600_000}
# Even serial programs are frozen out of turn.
STRICT = {"/Gang/StrictTurns": True}
CPUS = sorted(os.sched_getaffinity(0))
ONE_CPU = {"/Machine/Cpus": CPUS[0]}


def spinner(daemon: Daemon, *flags: object) -> Any:
    """A gang that uses all the CPU time it gets. `pe` is the pid of its first PE."""
    job: Any = daemon.launch("--gang", "yes", *flags, "spin")
    job.pe = daemon.pids(job.apid)[0]
    return job


def two_on_one_cpu(daemon: Daemon) -> list[Command]:
    """The job that runs and the job that waits, once each has started."""
    jobs = [spinner(daemon), spinner(daemon)]
    wait_until(lambda: {daemon.state(job.apid) for job in jobs} == {"running", "waiting"})
    return sorted(jobs, key=lambda job: daemon.state(job.apid) != "running")


def pins(pid: int) -> list[set[int]]:
    """Each thread's CPUs, oldest thread first."""
    return [os.sched_getaffinity(tid) for tid in sorted(map(int, os.listdir(f"/proc/{pid}/task")))]


def history(daemon: Daemon, *flags: object) -> Any:
    return json.loads(daemon.run("psview", "--history", "--json", *flags).stdout)["history"]


def own_apid(daemon: Daemon, **options: Any) -> int:
    """Runs a job to its end, and returns its apid."""
    return int(daemon.aprun("-q", "printenv", "ALPS_APP_ID", **options).stdout)
