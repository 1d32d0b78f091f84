"""Coupled programs beside each other, and amid jobs that wait for I/O."""

import resource
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import Daemon, program
from measuring import (ALLREDUCE_OK, PEER_ENV, Argv, Environment, allreduce, daemon_for, makespan,
                       need_program, pinned)
from report import Report

ROUNDS = 3
GIVE_UP_AT = 4
SPINNING = {"OMP_WAIT_POLICY": "active"}


def compare(report: Report, daemon: Daemon, key: str, title: str, *, alone: Argv, ours: Argv,
            expect: str, env: Environment = {}) -> None:
    """Two runs at once, over two runs of `alone` back to back."""
    peer_env, our_env = {**PEER_ENV, **env}, {**daemon.environment(), **env}
    ratios = []
    for _ in range(ROUNDS):
        before = makespan([alone], peer_env, expect=expect)
        together = makespan([ours] * 2, our_env, expect=expect)
        serial = before + makespan([alone], peer_env, expect=expect)
        ratios.append(together / serial)
    report.figure(f"{key}_ratio", title, median(ratios), "x", at_most=1.03)
    report.figure(f"{key}_kernel_ratio", f"  under the kernel alone (given up at {GIVE_UP_AT})",
                  makespan([alone] * 2, peer_env, GIVE_UP_AT * serial) / serial, "x")


def measure_lammps(report: Report, daemon: Daemon) -> None:
    job = [need_program("lmp"), "-in", Path(__file__).with_name("melt.lammps"), "-log", "none"]
    compare(report, daemon, "lammps", "two runs of LAMMPS", expect="on 2 procs",
            alone=pinned("openmpi", "--bind-to", "none", job=job), ours=["aprun", "-n", 2, *job])


def measure_openmp(report: Report, daemon: Daemon) -> None:
    cases: list[tuple[str, str, int, Environment]] = [
        ("openmp", "two OpenMP programs that spin at barriers", 0, SPINNING),
        ("openmp_default", "the same with libgomp's default wait", 0, {}),
        ("threads", "the first, with 2,000 waiting threads each", 2000, SPINNING)]
    for key, title, waiting, env in cases:
        job = [program("barriers"), 20000, 100, waiting]
        compare(report, daemon, key, title, alone=job, ours=["aprun", "-d", 2, *job],
                expect="barriers ok", env=env)


def cpu_time_of(work: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_amid_io(report: Report, daemon: Daemon) -> None:
    """The bound is the CPU time that each job needs when it is alone, divided by the CPUs."""
    waiter = [program("duty"), 150, 7, 7]
    ours = [["aprun", "-n", 2, *allreduce()]] * 2 + [["aprun", *waiter]] * 4
    waiter_needs = cpu_time_of(lambda: makespan([waiter], PEER_ENV))
    ratios = []
    for _ in range(ROUNDS):
        mpi_needs = cpu_time_of(lambda: makespan([pinned("mpich")], PEER_ENV, expect=ALLREDUCE_OK))
        bound = (2 * mpi_needs + 4 * waiter_needs) / 2
        ratios.append(makespan(ours, daemon.environment()) / bound)
    report.figure("amid_io_ratio", "two MPI jobs amid four that wait half the time", median(ratios),
                  "x", at_most=1.15)
    report.figure("amid_io_kernel_ratio", "  under the kernel alone",
                  makespan([pinned("mpich")] * 2 + [waiter] * 4, PEER_ENV) / bound, "x")


def run(report: Report) -> None:
    with daemon_for() as daemon:
        with report.optional("LAMMPS"):
            measure_lammps(report, daemon)
        measure_openmp(report, daemon)
        measure_amid_io(report, daemon)
