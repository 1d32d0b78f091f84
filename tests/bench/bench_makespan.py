"""Two 2-rank allreduce jobs on the same two CPUs, against running them back to back.

Back to back means two runs of the MPI's own launcher with its ranks pinned, one after the other.
"""

import os
import shlex
import subprocess
import time
from statistics import median

from harness import wait_until
from measuring import (ALLREDUCE_OK, OTHER_BACKENDS, PEER_ENV, TARGET_BACKEND, Argv, Environment,
                       allreduce, daemon_for, makespan, pinned)
from report import Report
from slurm import private_slurm

ROUNDS = 5
# Unpinned ranks that spin can take minutes; this many times back to back makes the point.
GIVE_UP_AT = 5
# Several of Slurm's slices.
SLURM_JOB_SECONDS = 20


def back_to_back(job: Argv) -> float:
    return sum(makespan([job], PEER_ENV, expect=ALLREDUCE_OK) for _ in range(2))


def together(job: Argv, env: Environment, limit: float = 120) -> float:
    return makespan([job, job], env, limit, ALLREDUCE_OK)


def under_psched(backend: str, settings: dict[str, int]) -> float:
    with daemon_for(backend, settings) as daemon:
        return together(["aprun", "-n", 2, *allreduce()], daemon.environment())


def under_slurm(limit: float) -> float:
    """Within sbatch, since a bare srun whose job begins suspended waits a minute to start it."""
    # Each job asks for every CPU, so that the two must take turns on any machine.
    shape = ["-n", "2", "-c", str((os.cpu_count() or 2) // 2)]
    step = shlex.join(["srun", "--mpi=pmi2", *shape, *allreduce(seconds=SLURM_JOB_SECONDS)])
    with private_slurm() as slurm:
        outputs = [slurm.directory / name for name in ("first", "second")]
        start = time.perf_counter()
        for output in outputs:
            subprocess.run(["sbatch", "--quiet", *shape, "--output", output, "--wrap", step],
                           env={**PEER_ENV, **slurm.env}, check=True)
        wait_until(lambda: time.perf_counter() - start > limit or all(
            each.exists() and ALLREDUCE_OK in each.read_text() for each in outputs), 2 * limit)
        return min(time.perf_counter() - start, limit)


def measure_psched(report: Report) -> None:
    # Each ratio is taken within one round, since a machine's speed drifts.
    default, short = [], []
    for _ in range(ROUNDS):
        at_default = under_psched(TARGET_BACKEND, {})
        alone = back_to_back(pinned("mpich"))
        default.append(at_default / alone)
        short.append(under_psched(TARGET_BACKEND, {"/Gang/SliceMs": 10}) / alone)
    report.figure("makespan_ratio", "psched, default slice", median(default), "x", at_most=1.03)
    report.figure("makespan_ratio_10ms", "psched, 10 ms slices", median(short), "x", at_most=1.08)


def measure_other_backends(report: Report, alone: float) -> None:
    for backend in OTHER_BACKENDS:
        with report.optional(backend):
            report.figure(f"{backend}_ratio", f"psched, {backend}, default slice",
                          under_psched(backend, {}) / alone, "x")
            report.figure(f"{backend}_ratio_10ms", f"psched, {backend}, 10 ms slices",
                          under_psched(backend, {"/Gang/SliceMs": 10}) / alone, "x")


def measure_peers(report: Report, alone: float) -> None:
    report.figure("kernel_pinned_ratio", "the kernel alone, ranks pinned",
                  together(pinned("mpich"), PEER_ENV) / alone, "x")
    unpinned = together(["mpiexec.mpich", "-n", 2, *allreduce()], PEER_ENV, GIVE_UP_AT * alone)
    report.figure("kernel_unpinned_ratio", f"the kernel alone, unpinned (given up at {GIVE_UP_AT})",
                  unpinned / alone, "x")
    with report.optional("Open MPI"):
        plain = ("--bind-to", "none", "--oversubscribe", "--mca", "mpi_yield_when_idle")
        report.figure("kernel_yielding_ratio", "the kernel alone, Open MPI yielding when idle",
                      together(pinned("openmpi", *plain, "1"), PEER_ENV)
                      / back_to_back(pinned("openmpi", *plain, "0")), "x")
    with report.optional("Slurm"):
        # At its best: now and then even a step within sbatch waits that minute.
        serial = back_to_back(pinned("mpich", job=allreduce(seconds=SLURM_JOB_SECONDS)))
        best = min(under_slurm(2 * serial) for _ in range(2))
        report.figure("slurm_ratio", "Slurm's gang scheduler, jobs ten times as long, best of 2",
                      best / serial, "x")


def run(report: Report) -> None:
    with report.optional(TARGET_BACKEND):
        measure_psched(report)
    alone = back_to_back(pinned("mpich"))
    report.figure("back_to_back_s", "back to back", alone, "s")
    measure_other_backends(report, alone)
    measure_peers(report, alone)
