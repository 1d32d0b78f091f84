"""Listing up to 5,000 waiting jobs: apstat against squeue."""

import resource
import subprocess
from statistics import median

from harness import wait_until
from measuring import Argv, Environment, daemon_for, time_run
from report import Report
from slurm import private_slurm

# The daemon sets five descriptors aside for each, and may be unable to raise its limit.
JOBS = min(5000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 6)


def listing_ms(command: Argv, env: Environment) -> float:
    shown = subprocess.run(list(map(str, command)), env=env, check=True, capture_output=True)
    assert shown.stdout.count(b"\n") >= JOBS, f"{command} does not list every job"
    return 1000 * median(time_run(command, env) for _ in range(30))


def apstat_ms() -> float:
    """Each posted application is a real aprun, waiting behind one that has the machine."""
    with daemon_for(settings={"/Gang/CpuOversubscription": 1}) as daemon:
        first = daemon.launch("-n", 2, "sleep", "infinity")
        daemon.pids(first.apid)
        waiting = daemon.start("xargs", "--max-args=1", f"--max-procs={JOBS}", "aprun", "-n", 2,
                               "/bin/true", stdin=subprocess.PIPE)
        assert waiting.stdin
        waiting.stdin.write(b"x\n" * JOBS)
        waiting.stdin.close()
        wait_until(lambda: daemon.run("apstat", "-p").stdout.count("\n") > JOBS, 120,
                   "every aprun to post")
        result = listing_ms(["apstat"], daemon.environment())
        daemon.run("apkill", *(app["apid"] for app in daemon.view()["posted"]), timeout=120)
        waiting.wait(120)
    return result


def squeue_ms() -> float:
    with private_slurm() as slurm:
        subprocess.run(["xargs", "--max-args=1", "--max-procs=4", "sbatch", "--quiet", "--hold",
                        "--output=/dev/null", "--wrap"],
                       input="true\n" * JOBS, text=True, env=slurm.env, check=True)
        return listing_ms(["squeue"], slurm.env)


def run(report: Report) -> None:
    report.figure("jobs", "waiting jobs", JOBS)
    apstat = apstat_ms()
    report.figure("apstat_ms", "apstat", apstat, "ms")
    with report.optional("Slurm"):
        squeue = squeue_ms()
        report.figure("squeue_ms", "squeue", squeue, "ms")
        report.figure("squeue_speedup", "squeue over apstat", squeue / apstat, "x", at_least=5)
