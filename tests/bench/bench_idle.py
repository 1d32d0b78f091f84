"""What a daemon costs once its applications have ended."""

import time
from pathlib import Path

from measuring import daemon_for, resident_mb, status_field
from report import Report
from slurm import private_slurm

SECONDS = 20
# Until the accounts are written, and the outside load of the launches has died away.
SETTLING_SECONDS = 15
BEAT_SECONDS = 2  # The watchdog's, by default.


def wakeups(pids: list[int]) -> int:
    return sum(status_field(status, "voluntary_ctxt_switches")
               for pid in pids for status in Path(f"/proc/{pid}/task").glob("*/status"))


def wakeups_a_minute(pids: list[int]) -> float:
    time.sleep(SETTLING_SECONDS)
    before = wakeups(pids)
    time.sleep(SECONDS)
    return (wakeups(pids) - before) * 60 / SECONDS


def run(report: Report) -> None:
    with daemon_for() as daemon:
        for _ in range(20):
            daemon.aprun("-n", 2, "/bin/true")
        rate = wakeups_a_minute([daemon.pid])
        report.figure("wakeups_a_minute", "psched: wake-ups of all its threads in a minute", rate)
        report.figure("wakeups_a_beat", "psched: wake-ups for each beat of the watchdog",
                      rate * BEAT_SECONDS / 60, under=1.5)
        report.figure("resident_mb", "psched: resident memory", resident_mb(daemon.pid), "MB",
                      under=10)
        guardians = set(daemon.processes()) - {daemon.pid}
        report.figure("guardian_mb", "its guardian", sum(map(resident_mb, guardians)), "MB")
    with report.optional("Slurm"), private_slurm() as slurm:
        report.figure("slurm_wakeups_a_minute", "Slurm's three daemons: wake-ups in a minute",
                      wakeups_a_minute(slurm.daemons()))
        report.figure("slurm_resident_mb", "Slurm's three daemons: resident memory",
                      sum(map(resident_mb, slurm.daemons())), "MB")
