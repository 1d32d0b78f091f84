"""Running /bin/true on two PEs, against mpiexec.mpich and srun."""

import contextlib
import os
import time
from collections.abc import Iterator
from statistics import median

from harness import BUILD, program
from measuring import (NOBODY, OTHER_BACKENDS, TARGET_BACKEND, Argv, Environment, daemon_for,
                       need_program, need_root, time_run)
from report import Report, Skip
from slurm import private_slurm

APRUN = ["aprun", "-n", 2, "/bin/true"]
MPIEXEC = ["mpiexec.mpich", "-n", 2, "/bin/true"]
SRUN = ["srun", "--quiet", "-n", 2, "/bin/true"]


def median_ms(argv: Argv, env: Environment, runs: int = 300, pause: float = 0) -> float:
    times = []
    for _ in range(runs):
        time.sleep(pause)
        times.append(time_run(argv, env))
    return 1000 * median(times)


@contextlib.contextmanager
def as_user(uid: int) -> Iterator[None]:
    """What starts in the block is that user's alone; we keep root as our saved id."""
    home = os.getcwd()
    os.chdir("/")
    os.setresgid(uid, uid, 0)
    os.setresuid(uid, uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.chdir(home)


def measure_target(report: Report) -> None:
    with daemon_for() as daemon:
        env = daemon.environment()
        # In turns, since a machine's speed drifts.
        turns = [(median_ms(APRUN, env, runs=50), median_ms(MPIEXEC, env, runs=50))
                 for _ in range(7)]
        aprun = median(ours for ours, _ in turns)
        mpiexec = median(theirs for _, theirs in turns)
        report.figure("aprun_ms", "aprun", aprun, "ms")
        report.figure("mpiexec_ms", "mpiexec.mpich", mpiexec, "ms")
        report.figure("mpiexec_ratio", "aprun over mpiexec.mpich", aprun / mpiexec, "x",
                      at_most=0.6)
        report.figure("aprun_idle_ms", "aprun after an idle second",
                      median_ms(APRUN, env, runs=7, pause=1), "ms")
        report.figure("mpiexec_idle_ms", "mpiexec.mpich after an idle second",
                      median_ms(MPIEXEC, env, runs=7, pause=1), "ms")
        with report.optional("an unprivileged user"):
            need_root()
            env, job = daemon.environment(NOBODY), [program("aprun", NOBODY), *APRUN[1:]]
            with as_user(NOBODY):
                busy = median_ms(job, env)
                turns = [(median_ms(job, env, runs=1, pause=1),
                          median_ms(MPIEXEC, env, runs=1, pause=1)) for _ in range(11)]
            idle = median(ours for ours, _ in turns)
            report.figure("user_ms", "aprun, an unprivileged user of a root daemon", busy, "ms")
            report.figure("user_idle_ms", "the same after an idle second", idle, "ms")
            report.figure("user_idle_ratio", "that over the user's mpiexec.mpich",
                          idle / median(theirs for _, theirs in turns), "x", at_most=1)
    with report.optional("Slurm"), private_slurm() as slurm:
        srun = median_ms(SRUN, slurm.env, runs=30)
        report.figure("srun_ms", "srun", srun, "ms")
        report.figure("srun_speedup", "srun over aprun", srun / aprun, "x", at_least=15)


def measure_archive(report: Report) -> None:
    """Against this build, in whose folder scripts/portable leaves the archive's files."""
    unpacked = next(BUILD.glob("portable/psched-*/bin"), None)
    if unpacked is None:
        raise Skip("run scripts/portable first")
    portable = daemon_for()
    portable.variables["PATH"] = f"{unpacked}:{os.environ['PATH']}"
    with daemon_for() as own, portable:
        turns = [[median_ms([f"{folder}/aprun", *APRUN[1:]], daemon.environment(), runs=50)
                  for folder, daemon in ((unpacked, portable), (BUILD / "bin", own))]
                 for _ in range(15)]
    report.figure("archive_ratio", "the portable archive's aprun over this build's",
                  median(ours / theirs for ours, theirs in turns), "x", at_most=1)


def run(report: Report) -> None:
    need_program("mpiexec.mpich")
    with report.optional(TARGET_BACKEND):
        measure_target(report)
    with report.optional("the portable archive"):
        measure_archive(report)
    for backend in OTHER_BACKENDS:
        with report.optional(backend), daemon_for(backend) as daemon:
            report.figure(f"{backend}_ms", f"aprun, {backend}",
                          median_ms(APRUN, daemon.environment()), "ms")
