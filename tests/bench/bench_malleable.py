"""A malleable solver beside a stream of short rigid jobs, against the solver at a fixed width."""

from statistics import median

from harness import Daemon, program
from measuring import daemon_for, makespan, two_cpus
from report import Report

ROUNDS = 3
PLATE = 300
SOLVER_SECONDS = 6  # Of CPU time, as are those of the stream.
STREAM = "for job in 1 2 3 4 5 6 7 8; do aprun -q spin 0.25 || exit; done"


def solver(pes: str, steps: int) -> list[object]:
    return ["aprun", "-q", "-n", pes, program("heat.mpich"), PLATE, steps]


def steps_for_this_machine(daemon: Daemon) -> int:
    trial = 20_000
    return round(trial * SOLVER_SECONDS / makespan([solver("1", trial)], daemon.environment()))


def workload_seconds(daemon: Daemon, pes: str, steps: int) -> float:
    return makespan([solver(pes, steps), ["sh", "-c", STREAM]], daemon.environment())


def run(report: Report) -> None:
    with daemon_for(settings={"/Machine/Cpus": ",".join(map(str, two_cpus()))}) as daemon:
        steps = steps_for_this_machine(daemon)
        widths = ("1", "2", "1-2")
        rounds = [[workload_seconds(daemon, pes, steps) for pes in widths] for _ in range(ROUNDS)]
        narrow, wide, malleable = (median(each[at] for each in rounds) for at in range(3))
        report.figure("fixed_1_s", "the solver on one PE", narrow, "s")
        report.figure("fixed_2_s", "on two", wide, "s")
        report.figure("malleable_s", "on one or two", malleable, "s")
        report.figure("makespan_ratio", "against the better fixed width",
                      malleable / min(narrow, wide), "x", under=1)
        for mpi in ("mpich", "openmpi"):
            cost = daemon.aprun("-q", "-n", "2-2", f"probe_cost.{mpi}").stdout
            probe, collective = map(float, cost.split())
            report.figure(f"probe_{mpi}_ratio", f"a probe against a one-integer allreduce, {mpi}",
                          probe / collective, "x")
