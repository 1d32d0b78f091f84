"""Work that gives no -m, against the same with exact -m, on a machine described as small."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from batch_jobs import described_machine
from harness import Daemon
from memory_loads import SHAPES, Batch, draw
from report import Report

MACHINE = 2000
SMALL = [Batch(0, True, "once", [4] * 300, 0.02)]


def makespan(machine: Path, batches: list[Batch], exact: bool) -> float:
    """Under a new daemon, which has learned nothing."""
    with Daemon(machine=machine) as daemon:
        start = time.perf_counter()
        shells = [subprocess.Popen(["sh", "-c", batch.command(exact)], env=daemon.environment(),
                                   cwd=daemon.scratch) for batch in batches]
        if any([shell.wait() for shell in shells]):
            raise RuntimeError(f"a task has failed:\n{daemon.log()}")
        return time.perf_counter() - start


def run(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = described_machine(Path(folder), 1, 2, MACHINE)

        def ratio(batches: list[Batch]) -> float:
            return makespan(machine, batches, False) / makespan(machine, batches, True)
        for seed, shape in enumerate(SHAPES):
            report.figure(shape, f"three times the memory, {shape}: makespan over exact -m",
                          ratio(draw(seed, MACHINE, 1)), "x", at_most=1.25)
        report.figure("small", "an array of small tasks: makespan over exact -m",
                      median(ratio(SMALL) for _ in range(3)), "x", at_most=1.03)
