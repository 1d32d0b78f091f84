"""The fit probe with 1,000 launched applications, and what a loop of probes does to a switch."""

import contextlib
import tempfile
import time
from pathlib import Path
from statistics import median

from batch_jobs import described_machine
from bench_switch import switch_times
from harness import Daemon, wait_until
from measuring import daemon_for, spinning, time_run, two_cpus
from report import Report

APPLICATIONS = 1000
PROBES = 100_000
# One that fits, one that has to wait and one that never could.
LISTS = {"now": "mppe=8", "later": "mppwidth=4096", "never": "mppwidth=64,mppmem=1tb"}


def measure_probes(report: Report, machine: Path) -> None:
    with Daemon(settings={"/Gang/CpuOversubscription": 1}, machine=machine) as daemon:
        for _ in range(APPLICATIONS):
            daemon.start("aprun", "-q", "-n", 1, "sleep", "infinity", stdout=None, stderr=None)
        wait_until(lambda: len(daemon.view()["launched"]) == APPLICATIONS, timeout=60)
        for wanted, resources in LISTS.items():
            answer, middle, tail = daemon.run("time_probes", resources, PROBES).stdout.split()
            assert answer == wanted, f"{resources} got {answer}"
            report.figure(f"{wanted}_median_us", f"in process, median, answering '{wanted}'",
                          float(middle), "us", under=10)
            report.figure(f"{wanted}_p99_us", "  99th percentile", float(tail), "us")
        for argv in (["psched_fit", "-l", "mppe=8"], ["apstat", "-n"]):
            seconds = median(time_run(argv, daemon.environment()) for _ in range(30))
            report.figure(f"{argv[0]}_ms", f"as a command: {' '.join(argv)}", 1000 * seconds, "ms")


def measure_switches(report: Report) -> None:
    """The gangs share one CPU. Any busy process on theirs delays a freeze, so that has a peer."""
    ours, other = two_cpus()
    probing = ("time_probes", "mppssp=1", 30_000_000)

    def beside(cpu: int, *argv: object) -> float:
        with contextlib.closing(daemon.start("taskset", "-c", cpu, *argv)) as process:
            times = switch_times(daemon, lambda: time.sleep(0.1))
            assert process.poll() is None, process.err
        return median(times)

    settings = {"/Gang/SliceMs": 10, "/Machine/Cpus": ours}
    with daemon_for(settings=settings) as daemon, spinning(daemon, 1), spinning(daemon, 1):
        report.figure("switch_us", "median switch", beside(other, "sleep", "infinity"), "us")
        for key, where, cpu in (("other", "another CPU", other), ("same", "their CPU", ours)):
            busy, probed = beside(cpu, "spin"), beside(cpu, *probing)
            report.figure(f"{key}_cpu_spin_us", f"  with a busy process on {where}", busy, "us")
            report.figure(f"{key}_cpu_probes_us", "  with a loop of probes there", probed, "us")
            report.figure(f"{key}_cpu_ratio", "  probes against spinning", probed / busy, "x",
                          at_most=1.2)


def run(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure_probes(report, described_machine(Path(folder), 64, 64, 64_000))
    with report.optional("the switch"):
        measure_switches(report)
