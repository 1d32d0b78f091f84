"""How CPU time divides between users of weights 2 and 1, and beside work that bypasses aprun."""

from statistics import median

from harness import program, wait_until
from logins import Logins
from measuring import ALLREDUCE_OK, daemon_for, makespan, need_root
from report import Report
from shares import ANN, BOB, cpu_ratio, set_policy, spinners

# The widths of each user's applications.
MIXES = [([2], [2]), ([2], [1]), ([2], [2, 2, 2]), ([1, 1], [1, 1]), ([1, 1, 1, 1, 2], [1]),
         ([2], [1, 1, 1, 1, 1, 2])]


def measure_weights(report: Report) -> None:
    """Over 8 s, after 2 s in which the newcomers have their first slices."""
    for gang, kind in (("yes", "gangs"), ("no", "independent")):
        for index, (anns, bobs) in enumerate(MIXES):
            with daemon_for() as daemon:
                set_policy(daemon, f"user {ANN} weight=2\n")
                pes = spinners(daemon, ANN, anns, gang), spinners(daemon, BOB, bobs, gang)
                cpu_ratio(*pes, over=4)
                ratio = cpu_ratio(*pes, over=16)
            report.figure(f"{kind}_{index}_ratio", f"{kind}, widths {anns} over {bobs}", ratio, "x",
                          at_least=1.9, at_most=2.1)


def measure_outside(report: Report) -> None:
    """Each run has a daemon of its own, so that neither user has past use."""
    job = ["aprun", "-n", 2, program("allreduce.mpich", ANN), 30000, 100]

    def timed(outsiders: int, control: bool) -> float:
        with Logins() as logins, daemon_for(settings=logins.settings if control else {}) as daemon:
            pids = {logins.start(BOB).pid for _ in range(outsiders)}
            wait_until(lambda: not control or logins.controlled() == pids)
            return makespan([job], daemon.environment(ANN), limit=30, expect=ALLREDUCE_OK,
                            user=ANN, group=ANN, cwd=daemon.scratch)

    rounds = [(timed(0, False), timed(2, True)) for _ in range(3)]
    report.figure("outside_ratio", "an MPI job beside two outside spinners, over alone",
                  median(beside / alone for alone, beside in rounds), "x", at_most=2.2)
    report.figure("outside_uncontrolled_ratio", "  without /Outside/Control",
                  timed(2, False) / rounds[-1][0], "x")


def run(report: Report) -> None:
    need_root()
    measure_weights(report)
    measure_outside(report)
