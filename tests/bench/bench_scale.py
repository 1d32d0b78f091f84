"""The scheduler's decisions on a described machine of 64 nodes and 4,096 CPUs."""

import json
import subprocess

from harness import program
from report import Report


def run(report: Report) -> None:
    loads = json.loads(subprocess.check_output([program("bench_scale")], timeout=120))
    full, tenth = loads["full"], loads["tenth"]
    report.figure("launched", "launched applications, on average", full["launched"])
    report.figure("posted", "posted applications", full["posted"])
    for event in ("post", "exit"):
        middle, worst = f"{event}_median_ms", f"{event}_worst_ms"
        report.figure(middle, f"{event}: median", full[middle], "ms", under=1)
        report.figure(worst, f"{event}: worst", full[worst], "ms", under=10)
        # "About ten times".
        report.figure(f"{event}_growth", f"{event}: median over that at a tenth of the load",
                      full[middle] / tenth[middle], "x", at_most=12)
    defaults = loads["defaults"]
    report.figure("defaults_launched", "with no factor, and memory full: launched",
                  defaults["launched"])
    for event in ("post", "exit"):
        for which, bound in (("median", 1), ("worst", 10)):
            key = f"{event}_{which}_ms"
            report.figure(f"defaults_{key}", f"  {event}: {which}", defaults[key], "ms",
                          under=bound)
    crowd = loads["crowd"]
    report.figure("crowd_launched", "with 100,000 posted: coupled gangs", crowd["launched"])
    for event in ("post", "exit"):
        report.figure(f"crowd_{event}_median_ms", f"  {event}: median",
                      crowd[f"{event}_median_ms"], "ms", under=1)
        report.figure(f"crowd_{event}_worst_ms", f"  {event}: worst", crowd[f"{event}_worst_ms"],
                      "ms")
    report.figure("publish_ms", "every posted application's reason, for the snapshot",
                  full["publish_ms"], "ms")
