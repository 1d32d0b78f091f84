"""The fit probe with 1,000 launched applications, and what a loop of probes does to a switch."""

import contextlib
import tempfile
import time
from pathlib import Path
from statistics import median

from batch_jobs import described_machine
from bench_switch import switch_times
from harness import Daemon, wait_until
from measuring import daemon_for, spinning, time_run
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
    """Any third busy process disturbs two CPUs, so the peer is one that only spins."""
    def beside(*argv: object) -> float:
        with contextlib.closing(daemon.start(*argv)) as other:
            times = switch_times(daemon, lambda: time.sleep(0.1))
            assert other.poll() is None, other.err
        return median(times)

    with daemon_for(settings={"/Gang/SliceMs": 10}) as daemon, spinning(daemon), spinning(daemon):
        calm = beside("sleep", "infinity")
        busy = beside("spin")
        probed = beside("time_probes", "mppssp=1", 30_000_000)
    report.figure("switch_us", "median switch", calm, "us")
    report.figure("switch_beside_spin_us", "  beside a process that only spins", busy, "us")
    report.figure("switch_beside_probes_us", "  beside a loop of probes", probed, "us")
    report.figure("switch_ratio", "probes against spinning", probed / busy, "x", at_most=1.2)


def run(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure_probes(report, described_machine(Path(folder), 64, 64, 64_000))
    with report.optional("the switch"):
        measure_switches(report)
