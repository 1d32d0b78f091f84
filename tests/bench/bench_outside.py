"""Programs that are started without aprun, under /Outside/Control."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from statistics import median

from bench_gpus import percent_of_a_cpu
from harness import Daemon, program, wait_until
from logins import SPINNING, Logins
from measuring import PEER_ENV, Argv, daemon_for, makespan, need_root, pinned
from mixes import FIXED, REAL, random_mix
from report import Report
from shares import ANN, BOB

ROUNDS = 3
GIVE_UP_AT = 4
IDLE_PROCESSES = 5000


@contextlib.contextmanager
def controlling(logins: Logins) -> Iterator[Daemon]:
    """A new daemon, so that no user has past use."""
    with daemon_for(settings=logins.settings) as daemon:
        yield daemon


def compare(report: Report, logins: Logins, key: str, title: str, first: Argv, second: Argv,
            alone: Argv, env: dict[str, str]) -> None:
    """Ann's and Bob's runs at once, over two runs of `alone` back to back."""
    ratios = []
    for _ in range(ROUNDS):
        serial = makespan([alone], PEER_ENV | env)
        with controlling(logins) as daemon:
            together = makespan([logins.command(ANN, *first),
                                 logins.command(BOB, *second, unit="session-2.scope")],
                                PEER_ENV | daemon.environment(BOB) | env)
        serial += makespan([alone], PEER_ENV | env)
        ratios.append(together / serial)
    report.figure(f"{key}_ratio", title, median(ratios), "x", at_most=1.10)
    if first == second:
        report.figure(f"{key}_kernel_ratio", f"  under the kernel alone (given up at {GIVE_UP_AT})",
                      makespan([first] * 2, PEER_ENV | env, GIVE_UP_AT * serial) / serial, "x")


def measure_parallel(report: Report, logins: Logins) -> None:
    ranks = [program("allreduce.mpich", ANN), 50000, 100]
    plain, bound = ["mpiexec.mpich", "-n", 2, *ranks], pinned("mpich", job=ranks)
    threads = [program("barriers", ANN), 50000, 100]
    cases: list[tuple[str, str, Argv, Argv, Argv, dict[str, str]]] = [
        ("mpi", "two plain mpiexec runs", plain, plain, bound, {}),
        ("bound_mpi", "the same with bound ranks", bound, bound, bound, {}),
        ("openmp", "two OpenMP programs that spin", threads, threads, threads, SPINNING),
        ("default_openmp", "the same with libgomp's default wait", threads, threads, threads, {}),
        ("beside_aprun", "a plain mpiexec beside an aprun", plain, ["aprun", "-n", 2, *ranks],
         bound, {})]
    for case in cases:
        compare(report, logins, *case)


def measure_ordinary(report: Report, logins: Logins) -> None:
    def seconds(jobs: Sequence[Argv], daemon: Daemon) -> float:
        return makespan([logins.command(ANN, *job) for job in jobs], daemon.environment(ANN))

    mixes = [FIXED["three that never wait"], FIXED["a pipeline through gzip and back"],
             REAL["two threaded compressors"], REAL["two process pools"],
             *map(random_mix, (1, 2, 3))]
    ratios = []
    for mix in mixes:
        jobs = [job.plain() for job in mix]
        kernel, ours = [], []
        for _ in range(ROUNDS):
            with controlling(logins) as daemon:
                ours.append(seconds(jobs, daemon))
            kernel.append(seconds(jobs, daemon))
        ratios.append(median(ours) / median(kernel))
    report.figure("ordinary_ratio", "ordinary work over the kernel alone: the median mix",
                  median(ratios), "x", at_most=1.02)
    report.figure("ordinary_worst_ratio", "  the worst", max(ratios), "x", at_most=1.02)


def measure_watching(report: Report, logins: Logins) -> None:
    logins.start(ANN, "sh", "-c", f"for _ in $(seq {IDLE_PROCESSES}); do sleep 600 & done; wait")
    wait_until(lambda: len((logins.session / "cgroup.procs").read_text().split()) > IDLE_PROCESSES,
               120)
    with controlling(logins) as daemon:
        time.sleep(10)
        report.figure("watching_percent", f"watching {IDLE_PROCESSES:,} idle processes",
                      percent_of_a_cpu([daemon.pid]), "% of a CPU", under=0.5)


def run(report: Report) -> None:
    need_root()
    with Logins() as logins:
        measure_parallel(report, logins)
        measure_ordinary(report, logins)
        measure_watching(report, logins)
