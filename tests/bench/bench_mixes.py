"""Mixes of ordinary work, over the same commands with no launcher, at once or back to back.

$PSCHED_SEEDS chooses the random mixes, as in 100-119, and $PSCHED_MIXES those whose titles
match a pattern.
"""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from statistics import median

from harness import Daemon
from measuring import NOBODY, TARGET_BACKEND, daemon_for, makespan
from mixes import FIXED, REAL, Job, random_mix
from report import Report

ROUNDS = 3


def chosen_mixes() -> dict[str, list[Job]]:
    first, _, last = os.environ.get("PSCHED_SEEDS", "1-10").partition("-")
    seeds = range(int(first), int(last or first) + 1)
    random_ones = {f"seed {seed}": random_mix(seed) for seed in seeds}
    mixes = random_ones if "PSCHED_SEEDS" in os.environ else FIXED | REAL | random_ones
    return {title: mix for title, mix in mixes.items()
            if re.search(os.environ.get("PSCHED_MIXES", ""), title)}


def seconds(jobs: Sequence[list[str]], daemon: Daemon) -> float:
    return makespan(jobs, daemon.environment(daemon.uid), user=daemon.uid, cwd=daemon.scratch)


def ratios(mix: Sequence[Job], daemons: Mapping[str, Daemon]) -> dict[str, float]:
    """In turns, since a machine's speed drifts."""
    kernel, serial = [], []
    times: dict[str, list[float]] = {name: [] for name in daemons}
    plain, any_daemon = [job.plain() for job in mix], next(iter(daemons.values()))
    for _ in range(ROUNDS):
        kernel.append(seconds(plain, any_daemon))
        # Only programs that spin can gain by that.
        if mix in REAL.values():
            serial.append(sum(seconds([job], any_daemon) for job in plain))
        for name, daemon in daemons.items():
            times[name].append(seconds([job.under_psched() for job in mix], daemon))
    best = min(median(kernel), median(serial or kernel))
    return {name: median(each) / best for name, each in times.items()}


def run(report: Report) -> None:
    with contextlib.ExitStack() as cleanup:
        daemons = {}
        with report.optional(TARGET_BACKEND):
            daemons[TARGET_BACKEND] = cleanup.enter_context(daemon_for())
        ordinary = NOBODY if os.geteuid() == 0 else None
        daemons["signals"] = cleanup.enter_context(Daemon("signals", uid=ordinary))
        found: dict[str, list[float]] = {name: [] for name in daemons}
        for title, mix in chosen_mixes().items():
            for name, ratio in ratios(mix, daemons).items():
                report.figure(f"{name}_{title.replace(' ', '_')}", f"{name}: {title}", ratio, "x")
                found[name].append(ratio)
    for name, each in found.items():
        report.figure(f"{name}_median", f"{name}: the median mix", median(each), "x", at_most=1.03)
        report.figure(f"{name}_worst", f"{name}: the worst mix", max(each), "x", at_most=1.05)
