"""The guest's half of the `pages` benchmark. Prints {KIND: [our seconds, migratepages']}."""

import json
import time
from statistics import median

from harness import Daemon
from numa import MANUAL, check_hog, share_on, start_hog

ROUNDS = 3
MEMORY = {"huge": "private=300", "small": "small=300", "shared": "shared=300"}


def timed_move(daemon: Daemon, pid: int, to: int, *argv: object) -> float:
    began = time.monotonic()
    daemon.run(*argv)
    took = time.monotonic() - began
    assert share_on(pid, to) >= 0.99, argv
    return took


def compare(daemon: Daemon, memory: str) -> tuple[float, float]:
    """Both move the same process to the next node and back, in turns."""
    job, (pid,) = start_hog(daemon, "-L 1", memory)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        for to in (2, 1):
            ours.append(timed_move(daemon, pid, to, "psmgr", "-c", f"migrate {job.apid} {to}"))
        for to in (2, 1):
            theirs.append(timed_move(daemon, pid, to, "migratepages", pid, 3 - to, to))
    check_hog(daemon, job)
    return median(ours), median(theirs)


def main() -> None:
    with Daemon(settings=MANUAL) as daemon:
        print(json.dumps({kind: compare(daemon, memory) for kind, memory in MEMORY.items()}))


if __name__ == "__main__":
    main()
