"""Simulated: four sites' logs under psched's default policy, against EASY backfilling.

$PSCHED_TRACES is the folder that has them; docs/simulator.md names the files.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor

from report import Report
from traces import ATLAS, KTH, LUBLIN, NASA, Trace, job_lines, simulate

FULL_SLOWDOWNS = {KTH: 55, LUBLIN: 1000, NASA: 400}


def compare(report: Report, trace: Trace) -> None:
    easy = trace.replay("easy")
    with ThreadPoolExecutor(2) as pool:
        spare = pool.submit(trace.replay, "gang")
        full = pool.submit(trace.replay, "gang", "--memory-share", 100)

    def over_easy(run: dict[str, float], key: str, label: str, most: float | None = None) -> None:
        prefix = trace.name.lower() + ("" if run is spare.result() else "_full")
        report.figure(f"{prefix}_{key}", f"{trace.name}: {label} over EASY's", run[key] / easy[key],
                      "x", at_most=most)

    slowdown = "mean_bounded_slowdown"
    report.figure(f"{trace.name.lower()}_slowdown",
                  f"{trace.name}: slowdown, where EASY's is {easy[slowdown]:.2f}",
                  spare.result()[slowdown], at_most=max(2.5, easy[slowdown] / 30))
    over_easy(spare.result(), "mean_response_s", "mean response", 1)
    over_easy(spare.result(), "max_response_s", "longest response", 3.5 if trace is NASA else 2)
    report.figure(f"{trace.name.lower()}_full_slowdown",
                  f"{trace.name}: all memory taken, slowdown",
                  full.result()[slowdown], at_most=FULL_SLOWDOWNS.get(trace, easy[slowdown]))
    over_easy(full.result(), "mean_response_s", "all memory taken, mean response", 1)
    over_easy(full.result(), "max_response_s", "all memory taken, longest response", 3.5)
    if trace in (KTH, LUBLIN):
        report.figure(f"{trace.name.lower()}_factor_slowdown",
                      f"{trace.name}: slowdown with a CPU factor of 4",
                      trace.replay("gang", "--set", "/Gang/CpuOversubscription=4")[slowdown],
                      at_most=easy[slowdown])
    if trace is ATLAS:
        over_easy(spare.result(), "took_s", "time to replay", 30)


def growth(report: Report) -> None:
    lines = job_lines(LUBLIN)

    def seconds_for(jobs: int) -> float:
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(lines[:jobs])
            file.flush()
            return float(simulate(file.name, "--cpus", LUBLIN.cpus, "--policy", "gang")["took_s"])
    report.figure("growth", "lublin_256: time to replay it all, over its first tenth",
                  seconds_for(len(lines)) / seconds_for(len(lines) // 10), "x", at_most=12)


def run(report: Report) -> None:
    for trace in (KTH, LUBLIN, NASA, ATLAS):
        with report.optional(trace.name):
            compare(report, trace)
    with report.optional("growth"):
        growth(report)
