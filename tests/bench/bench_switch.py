"""A switch between two busy gangs, from the first freeze to the last thaw, at 10 ms slices."""

import json
import os
import time
from collections.abc import Callable
from statistics import median

from harness import Daemon
from measuring import (NOBODY, OTHER_BACKENDS, TARGET_BACKEND, daemon_for, percentile, spinning,
                       time_run)
from report import Report

SECONDS = 4


def switch_times(daemon: Daemon, meanwhile: Callable[[], object]) -> list[int]:
    """In microseconds, as the daemon's trace has them."""
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        meanwhile()
    trace = json.loads(daemon.run("psview", "--trace", "-", "--last", f"{SECONDS}s").stdout)
    # One switch begins a slice on several tracks.
    by_start = {event["ts"]: event["args"]["switch_us"] for event in trace["traceEvents"]
                if "switch_us" in event["args"]}
    assert len(by_start) > 100, f"only {len(by_start)} switches in {SECONDS} s"
    return list(by_start.values())


def launch_after_a_pause(daemon: Daemon) -> None:
    """As another user, whose processes the daemon would have to move into their cgroups."""
    time.sleep(0.1)
    daemon.aprun("-q", "-n", 2, "/bin/true", uid=NOBODY if os.geteuid() == 0 else None)


def measure(report: Report, backend: str) -> None:
    with daemon_for(backend, {"/Gang/SliceMs": 10}) as daemon, spinning(daemon), spinning(daemon):
        env = daemon.environment()
        calm = switch_times(daemon, lambda: time.sleep(0.1))
        busy = switch_times(daemon, lambda: time_run(["aprun", "-q", "/bin/true"], env))
        users = switch_times(daemon, lambda: launch_after_a_pause(daemon))
        missed = daemon.view()["counters"]["missed_freezes"]
    report.figure(f"{backend}_median_us", f"{backend}: median", median(calm), "us",
                  at_most=150 if backend == TARGET_BACKEND else None)
    report.figure(f"{backend}_p99_us", f"{backend}: 99th percentile", percentile(calm, 0.99), "us")
    report.figure(f"{backend}_launching_median_us", f"{backend}: median in a stream of launches",
                  median(busy), "us")
    report.figure(f"{backend}_launching_p99_us", f"{backend}: 99th percentile in that stream",
                  percentile(busy, 0.99), "us")
    report.figure(f"{backend}_user_p99_us", f"{backend}: 99th percentile amid a user's launches",
                  percentile(users, 0.99), "us")
    report.figure(f"{backend}_missed_freezes", f"{backend}: freezes past their deadline", missed)


def run(report: Report) -> None:
    for backend in (TARGET_BACKEND, *OTHER_BACKENDS):
        with report.optional(backend):
            measure(report, backend)
