"""Launching with a GPU, and watching eight. The driver is the tests' stand-in."""

import time
from pathlib import Path
from statistics import median

from bench_launch import median_ms
from gpus import Card, GpuServer
from measuring import Argv, Environment, daemon_for
from report import Report

EIGHT = [Card(f"GPU-{at}", "NVIDIA_A100", at, at + 1, bridge=at // 2) for at in range(8)]
SECONDS = 20


def cpu_seconds_of(pids: list[int]) -> float:
    return sum(int(file.read_text().split()[0]) / 1e9
               for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def percent_of_a_cpu(pids: list[int]) -> float:
    before = cpu_seconds_of(pids)
    time.sleep(SECONDS)
    return 100 * (cpu_seconds_of(pids) - before) / SECONDS


def run(report: Report) -> None:
    server = GpuServer(daemon_for(), EIGHT)
    with server.daemon as daemon, daemon_for() as bare:
        launches: tuple[tuple[Argv, Environment], ...] = (
            (["aprun", "--gpus", 1, "/bin/true"], daemon.environment()),
            (["aprun", "/bin/true"], daemon.environment()),
            (["aprun", "/bin/true"], bare.environment()))
        turns = [[median_ms(argv, env, runs=50) for argv, env in launches] for _ in range(7)]
        with_gpu, without, elsewhere = (median(turn[at] for turn in turns) for at in range(3))
        report.figure("gpu_ms", "aprun --gpus 1", with_gpu, "ms")
        report.figure("gpu_ratio", "over aprun without", with_gpu / without, "x", at_most=1.2)
        report.figure("bare_ratio", "over aprun on a machine that has no GPUs",
                      with_gpu / elsewhere, "x", at_most=1.2)
        ours = daemon.processes()
        report.figure("free_percent", "watching eight free GPUs", percent_of_a_cpu(ours), "%",
                      under=0.5)
        for index in range(len(EIGHT)):
            server.write(f"procs/{999_999_990 + index}", f"GPU-{index} 1 50 0")
        report.figure("used_percent", "watching eight with a process each", percent_of_a_cpu(ours),
                      "%", under=0.5)
