"""Two allreduce jobs that each span two emulated hosts under Slurm, against back to back."""

import os
import shlex
import subprocess
import time
import uuid
from statistics import median

from cluster import Cluster, cluster_problem, two_hosts
from harness import backend_problem, wait_until
from measuring import ALLREDUCE_OK, TARGET_BACKEND, allreduce, makespan, two_cpus
from report import Report, Skip

ROUNDS = 3
SLICE_MS = 50
# Hosts that slice in opposite phase make no progress at all; this many times makes the point.
GIVE_UP_AT = 5


def ratio(cluster: Cluster) -> float:
    job = cluster.command("srun", "-N2", "--mpi=pmi2", *allreduce())
    in_turn = sum(makespan([job], os.environ, expect=ALLREDUCE_OK) for _ in range(2))
    together = makespan([job, job], os.environ, GIVE_UP_AT * in_turn, ALLREDUCE_OK)
    subprocess.run(cluster.command("scancel", "--partition=gang"), check=False)
    wait_until(lambda: not any(host.apps() for host in cluster.hosts), 60, "the steps to end")
    return together / in_turn


def slurms_own_ratio() -> float:
    """Through sbatch, since a bare srun whose job begins suspended waits a minute to start it.

    Each slurmd believes that it has the whole machine, so a job takes it all and uses one CPU.
    """
    first, second = two_cpus()
    on_own_cpu = f'exec taskset -c $((SLURM_NODEID ? {second} : {first})) "$@"'
    step = ["srun", "--mpi=pmi2", "--cpu-bind=none", "sh", "-c", on_own_cpu, "", *allreduce()]
    with two_hosts(with_psched=False) as cluster:
        def seconds(jobs: int) -> float:
            outputs = [cluster.directory / f"out.{uuid.uuid4()}" for _ in range(jobs)]
            start = time.perf_counter()
            for output in outputs:
                subprocess.run(cluster.command("sbatch", "--quiet", "-N2", f"-c{os.cpu_count()}",
                                               "-o", output, "--wrap", shlex.join(step)),
                               check=True)
            wait_until(lambda: all(each.exists() and ALLREDUCE_OK in each.read_text()
                                   for each in outputs), 120, "Slurm's jobs")
            return time.perf_counter() - start

        return seconds(2) / (seconds(1) + seconds(1))


def run(report: Report) -> None:
    if problem := cluster_problem() or backend_problem(TARGET_BACKEND):
        raise Skip(problem)
    with two_hosts(TARGET_BACKEND, {"/Gang/SliceMs": SLICE_MS}) as cluster:
        report.figure("makespan_ratio", f"psched, {SLICE_MS} ms slices cut from the clock",
                      median(ratio(cluster) for _ in range(ROUNDS)), "x", at_most=1.10)
        cluster.configure_plugin("align=no")
        report.figure("unaligned_ratio", f"each host slicing on its own (given up at {GIVE_UP_AT})",
                      ratio(cluster), "x")
        # Hosts that got both jobs at the same moments stay in step until something disturbs one.
        cluster.hosts[1].psmgr(f"set /Gang/SliceMs {SLICE_MS + 1}")
        report.figure("drifting_ratio", "the same, with one host's slices 1 ms longer",
                      ratio(cluster), "x")
    report.figure("slurm_gang_ratio", "Slurm's gang scheduler, 5 s slices", slurms_own_ratio(), "x")
