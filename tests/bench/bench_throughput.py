"""10,000 trivial applications on two CPUs, four at a time, against srun."""

import subprocess
import time
from statistics import harmonic_mean, median

from measuring import Environment, daemon_for, resident_mb
from report import Report
from slurm import private_slurm

BATCHES = 10
BATCH = 1000
TURNS = 10
AT_ONCE = 4


def rate(launcher: list[str], count: int, env: Environment) -> float:
    """Applications a second."""
    start = time.perf_counter()
    subprocess.run(["xargs", "--max-args=1", f"--max-procs={AT_ONCE}", *launcher, "/bin/true"],
                   input="ignored\n" * count, text=True, env=env, check=True, timeout=120)
    return count / (time.perf_counter() - start)


def batch(env: Environment) -> tuple[float, float]:
    """aprun's rate, and that of env(1) in turns with it, which shows the machine's own drift."""
    turns = [(rate(["aprun", "-q"], BATCH // TURNS, env), rate(["env"], BATCH // TURNS, env))
             for _ in range(TURNS)]
    return harmonic_mean(ours for ours, _ in turns), harmonic_mean(bare for _, bare in turns)


def run(report: Report) -> None:
    rates, against_bare, memory = [], [], []
    with daemon_for() as daemon:
        for _ in range(BATCHES):
            ours, bare = batch(daemon.environment())
            rates.append(ours)
            against_bare.append(ours / bare)
            memory.append(resident_mb(daemon.pid))
        assert daemon.view()["counters"]["placed"] == BATCHES * BATCH
    report.figure("a_second", "aprun: applications a second", median(rates), at_least=300)
    report.figure("last_over_first_raw", "time of the last thousand over the first",
                  rates[0] / rates[-1], "x")
    report.figure("last_over_first", "the same, each against env at that time",
                  against_bare[0] / against_bare[-1], "x", at_most=1.10)
    report.figure("first_resident_mb", "the daemon after 1,000", memory[0], "MB")
    report.figure("last_resident_mb", "the daemon after 10,000", memory[-1], "MB")
    # Caches of a fixed size are still filling early on; a leak goes on for ever.
    report.figure("late_growth", "its memory after 10,000 over that after 5,000",
                  memory[-1] / memory[BATCHES // 2 - 1], "x", at_most=1.05)
    with report.optional("Slurm"), private_slurm() as slurm:
        # Not its gang partition, where a job that begins suspended waits a minute.
        peer = rate(["srun", "--quiet", "--partition=plain", "-n1"], 100, slurm.env)
        report.figure("slurm_a_second", "srun: jobs a second, over 100", peer)
        report.figure("slurm_speedup", "aprun over srun", median(rates) / peer, "x")
