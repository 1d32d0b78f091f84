"""Arrays of detached jobs: accepting a huge one, and running trivial tasks against the peers."""

import subprocess
import time
from statistics import median

from harness import Daemon, wait_until
from measuring import Argv, Environment, daemon_for, need_program, resident_mb, time_run
from report import Report
from slurm import private_slurm

HUGE = 100_000
TASKS = 2000
SLURM_TASKS = 40
AT_ONCE = 2


def rate(script: str, tasks: int, env: Environment) -> float:
    """Tasks a second, from the submission until the last has ended."""
    start = time.perf_counter()
    subprocess.run(["sh", "-c", script], env=env, check=True, timeout=300,
                   stdout=subprocess.DEVNULL)
    return tasks / (time.perf_counter() - start)


def array_of(tasks: int, *options: str) -> Argv:
    return ["aprun", "--detach", *options, "--array", f"1-{tasks}", "--output", "/dev/null",
            "/bin/true"]


def accept_huge(report: Report, daemon: Daemon) -> None:
    before = resident_mb(daemon.pid)
    seconds = time_run(array_of(HUGE, "--name", "huge"), daemon.environment())
    report.figure("accept_s", f"accepting an array of {HUGE:,}", seconds, "s", under=1)
    wait_until(lambda: daemon.job("huge")["counts"]["completed"] >= 100)
    report.figure("added_mb", "what it adds to the daemon", resident_mb(daemon.pid) - before, "MB",
                  under=50)
    daemon.run("apkill", "huge")
    daemon.apwait("huge")


def run(report: Report) -> None:
    ours = f"apwait $({' '.join(map(str, array_of(TASKS)))})"
    xargs = f"seq {TASKS} | xargs --max-args=1 --max-procs={AT_ONCE} /bin/true"
    with daemon_for() as daemon:
        accept_huge(report, daemon)
        env = daemon.environment()
        rounds = [(rate(ours, TASKS, env), rate(xargs, TASKS, env)) for _ in range(3)]
    speed, plain = (median(rates) for rates in zip(*rounds))
    report.figure("a_second", "psched: tasks a second", speed)
    report.figure("xargs_a_second", "xargs -P", plain)
    report.figure("over_xargs", "psched's time over xargs's", plain / speed, "x", at_most=2)
    with report.optional("GNU parallel"):
        parallel = f"seq {TASKS} | {need_program('parallel')} --jobs {AT_ONCE} /bin/true"
        report.figure("parallel_a_second", "GNU parallel", rate(parallel, TASKS, env))
    with report.optional("Slurm"), private_slurm() as slurm:
        # sbatch --wait looks only every few seconds.
        peer = rate(f"sbatch --partition=plain --array=1-{SLURM_TASKS} --output=/dev/null --wrap "
                    "/bin/true; while squeue --noheader | grep -q .; do sleep 0.1; done",
                    SLURM_TASKS, slurm.env)
        report.figure("slurm_a_second", f"Slurm, over {SLURM_TASKS}", peer)
        report.figure("slurm_speedup", "psched over Slurm", speed / peer, "x", at_least=10)
