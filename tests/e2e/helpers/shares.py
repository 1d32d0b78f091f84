"""Measuring how CPU time divides, and setting the policy that should divide it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import Daemon, cpu_seconds, wait_until

ANN, BOB = 61001, 61002


def set_policy(daemon: Daemon, text: str) -> Any:
    """Returns what psmgr has printed."""
    path = Path(daemon.scratch / "limits")
    path.write_text(text)
    return daemon.run("psmgr", "-c", f"set /Global/LimitsFile {path}")


def spinners(daemon: Daemon, uid: int, widths: Sequence[int], gang: str) -> list[int]:
    """Launches an application of each width, and returns all their PEs."""
    jobs = [daemon.launch("-q", "-n", width, "--gang", gang, "spin", uid=uid) for width in widths]
    return [pid for job in jobs for pid in daemon.pids(job.apid)]


def cpu_ratio(first: Sequence[int], second: Sequence[int], over: float) -> float:
    """The CPU time of the first processes over that of the second, while they use so much."""
    def read() -> list[float]:
        return [sum(map(cpu_seconds, pids)) for pids in (first, second)]
    before = read()
    wait_until(lambda: sum(read()) >= sum(before) + over, timeout=10 + 5 * over)
    ours, theirs = (now - then for now, then in zip(read(), before))
    return ours / theirs
