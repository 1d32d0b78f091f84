"""Arrays of detached jobs: short tasks against the peers, and one of a million."""

import subprocess
import time
from statistics import median

from harness import Daemon, wait_until
from measuring import Argv, daemon_for, need_program, resident_mb, time_run
from report import Report
from slurm import private_slurm

HUGE = 1_000_000
TASKS = 10_000
PEER_TASKS = 2000
SLURM_TASKS = 40
AT_ONCE = 2
# Each is a name, how many tasks, their command, and the most that they may take over xargs.
LOADS = (("nothing", TASKS, "/bin/true", 1.5), ("5_ms", 2000, "grow once 0 0.005", 1.15),
         ("50_ms", 400, "grow once 0 0.05", 1.05))


def seconds(script: str, daemon: Daemon) -> float:
    """From the submission until the last task has ended."""
    start = time.perf_counter()
    subprocess.run(["sh", "-c", script], env=daemon.environment(), cwd=daemon.scratch, check=True,
                   timeout=300, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def array_of(tasks: int, command: str, output: str = "/dev/null") -> str:
    return f"apwait $(aprun --detach --array 1-{tasks} --output {output} {command})"


def xargs(tasks: int, command: str) -> str:
    return f"seq {tasks} | xargs -I@ --max-procs={AT_ONCE} {command}"


def compare(report: Report, daemon: Daemon, key: str, ours: str, theirs: str, most: float) -> float:
    """Returns psched's time."""
    rounds = [(seconds(ours, daemon), seconds(theirs, daemon)) for _ in range(3)]
    took, plain = (median(times) for times in zip(*rounds))
    report.figure(f"{key}_xargs_s", f"{key.replace('_', ' ')}: xargs -P", plain, "s")
    report.figure(f"{key}_over_xargs", "psched over that", took / plain, "x", at_most=most)
    return float(took)


def run_huge(report: Report, daemon: Daemon) -> None:
    submit: Argv = ["aprun", "--detach", "--name", "huge", "--array", f"1-{HUGE}", "--output",
                    "/dev/null", "/bin/true"]
    report.figure("accept_s", f"accepting an array of {HUGE:,}",
                  time_run(submit, daemon.environment()), "s", under=1)
    job = daemon.job("huge")["id"]
    moments = [time.perf_counter()]
    for tenths in (1, 9, 10):
        daemon.apwait(f"{job}_{HUGE * tenths // 10}", timeout=1800)
        moments.append(time.perf_counter())
    wait_until(lambda: int(daemon.job(job)["counts"]["completed"]) == HUGE)
    report.figure("last_over_first", "its last tenth over its first",
                  (moments[3] - moments[2]) / (moments[1] - moments[0]), "x", at_most=1.1)
    report.figure("daemon_mb", "the daemon at its end", resident_mb(daemon.pid), "MB", at_most=50)


def run_peers(report: Report, daemon: Daemon, speed: float) -> None:
    with report.optional("GNU parallel"):
        parallel = f"seq {PEER_TASKS} | {need_program('parallel')} --jobs {AT_ONCE} /bin/true"
        report.figure("parallel_a_second", "GNU parallel", PEER_TASKS / seconds(parallel, daemon))
    with report.optional("task-spooler"):
        tsp = need_program("tsp")
        spool = (f"export TS_SOCKET=$PWD/tsp; {tsp} -S {AT_ONCE}; for i in $(seq {PEER_TASKS}); do "
                 f"{tsp} -n /bin/true; done; {tsp} -w; {tsp} -K")
        report.figure("tsp_a_second", "task-spooler", PEER_TASKS / seconds(spool, daemon))
    with report.optional("Slurm"), private_slurm() as slurm:
        # sbatch --wait looks only every few seconds.
        script = (f"sbatch --partition=plain --array=1-{SLURM_TASKS} --output=/dev/null --wrap "
                  "/bin/true; while squeue --noheader | grep -q .; do sleep 0.1; done")
        peer = SLURM_TASKS / time_run(["sh", "-c", script], slurm.env)
        report.figure("slurm_a_second", f"Slurm, over {SLURM_TASKS}", peer)
        report.figure("slurm_speedup", "psched over Slurm", speed / peer, "x", at_least=10)


def run(report: Report) -> None:
    with daemon_for() as daemon:
        took = [compare(report, daemon, key, array_of(tasks, command), xargs(tasks, command), most)
                for key, tasks, command, most in LOADS]
        # xargs needs a shell to give each task a file.
        compare(report, daemon, "with_files", array_of(TASKS, "/bin/true", "%j.%a"),
                xargs(TASKS, "sh -c 'exec /bin/true >x$0.@' $$"), 1.5)
        report.figure("a_second", "tasks of nothing a second: psched", TASKS / took[0])
        run_peers(report, daemon, TASKS / took[0])
    with daemon_for() as daemon:
        run_huge(report, daemon)
