"""From starting a new job to its first output, while other jobs have every CPU."""

import contextlib
import os
import select
import subprocess
import time
from statistics import median

from harness import Command, program, wait_until
from measuring import (OTHER_BACKENDS, TARGET_BACKEND, Argv, Environment, allreduce, daemon_for,
                       percentile)
from report import Report
from slurm import private_slurm

TRIES = 20
# Not a multiple of the slice, so that the tries fall all over it.
PAUSE = 0.33
SLURM_LIMIT = 15


def first_output_ms(job: Argv, env: Environment, limit: float = 30) -> float:
    start = time.perf_counter()
    with contextlib.closing(Command(job, env=env, stdout=subprocess.PIPE)) as command:
        if not select.select([command.stdout], [], [], limit)[0]:
            return 1000 * limit
        seconds = time.perf_counter() - start
        assert "hello" in command.finish().stdout
    return 1000 * seconds


def measure(report: Report, backend: str, others: int) -> None:
    times = []
    with daemon_for(backend) as daemon:
        for _ in range(others):
            daemon.launch("-n", 2, *allreduce(seconds=3600))
        wait_until(lambda: all(app["treatment"]["mode"] == "gang" for app in daemon.apps()), 60)
        for _ in range(TRIES):
            time.sleep(PAUSE)
            times.append(first_output_ms(["aprun", "-n", 2, "echo", "hello"], daemon.environment()))
    key, label = f"{backend}_{others}", f"{backend}, behind {others} endless MPI jobs"
    report.figure(f"{key}_median_ms", f"{label}: median", median(times), "ms",
                  at_most=30 if backend == TARGET_BACKEND else None)
    report.figure(f"{key}_p90_ms", f"{label}: 90th percentile", percentile(times, 0.9), "ms")


def measure_slurm(report: Report) -> None:
    srun = ["srun", "-n", os.cpu_count()]
    hog = [*srun, "sh", "-c", 'echo up && exec "$0"', program("spin")]
    with private_slurm() as slurm, contextlib.closing(Command(hog, env=slurm.env)) as running:
        wait_until(lambda: "up" in running.out, what="Slurm to start the first job")
        report.figure("srun_ms", f"srun under Slurm's gang scheduler (given up at {SLURM_LIMIT} s)",
                      first_output_ms([*srun, "echo", "hello"], slurm.env, SLURM_LIMIT), "ms")


def run(report: Report) -> None:
    for backend in (TARGET_BACKEND, *OTHER_BACKENDS):
        with report.optional(backend):
            for others in (4, 16):
                measure(report, backend, others)
    with report.optional("Slurm"):
        measure_slurm(report)
