"""Where processes' pages and threads are, read from /proc without psched's help."""

from __future__ import annotations

import collections
import re
from pathlib import Path

from harness import Command, Daemon, wait_until

MANUAL = {"/Migrate/Enabled": False, "/Kernel/WatchdogSeconds": 120}


def pages(pid: int) -> collections.Counter[int]:
    """Anonymous and shared pages, by NUMA node."""
    found: collections.Counter[int] = collections.Counter()
    for line in Path(f"/proc/{pid}/numa_maps").read_text().splitlines():
        if ("anon=" in line and "file=" not in line) or "deleted" in line or "/dev/shm/" in line:
            for node, count in re.findall(r" N(\d+)=(\d+)", line):
                found[int(node)] += int(count)
    return found


def share_on(pid: int, *nodes: int) -> float:
    found = pages(pid)
    return sum(found[node] for node in nodes) / found.total()


def start_hog(daemon: Daemon, flags: str, memory: str, uid: int | None = None,
              ) -> tuple[Command, list[int]]:
    """Returns once every PE has filled its memory."""
    job = daemon.launch(*flags.split(), "hog", *memory.split(), uid=uid)
    pids = daemon.pids(job.apid)
    wait_until(lambda: job.out.count("ready") == len(pids) or job.poll() is not None)
    assert job.poll() is None, job.err
    return job, pids


def check_hog(daemon: Daemon, job: Command) -> None:
    """Ends it, and fails if any of its memory has changed."""
    daemon.run("apkill", "-USR1", job.apid)
    job.finish()
