"""Finds the benchmarks and runs them; scripts/bench is the way in.

The benchmark `two-hosts` is the file bench_two_hosts.py. The first line of its docstring is its
title, and its `run(report: Report) -> None` measures.
"""

import argparse
import importlib
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from report import Report, Skip


# No benchmark comes near it.
DEADLINE_SECONDS = 600


def give_up(*_: object) -> None:
    raise TimeoutError(f"the benchmark has not ended in {DEADLINE_SECONDS} s")


def names() -> list[str]:
    files = Path(__file__).parent.glob("bench_*.py")
    return sorted(file.stem.removeprefix("bench_").replace("_", "-") for file in files)


def module_of(name: str) -> str:
    return "bench_" + name.replace("-", "_")


def title_of(name: str) -> str:
    return (importlib.import_module(module_of(name)).__doc__ or name).splitlines()[0]


def load_of_others() -> float:
    """The share of our CPUs that is in use while we rest."""
    def idle_and_all() -> tuple[int, int]:
        ours = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
        rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        ticks = [[int(field) for field in row[1:9]] for row in rows if row[0] in ours]
        return sum(each[3] + each[4] for each in ticks), sum(sum(each) for each in ticks)

    idle_before, all_before = idle_and_all()
    time.sleep(0.5)
    idle_after, all_after = idle_and_all()
    return 1 - (idle_after - idle_before) / max(all_after - all_before, 1)


def run_one(name: str, as_json: bool) -> Report:
    report = Report(name, title_of(name), sys.stderr if as_json else sys.stdout)
    if (load := load_of_others()) > 0.1:
        report.figure("outside_load", "THE MACHINE IS NOT QUIET: others use", 100 * load, "%")
    with report.optional(name):
        try:
            signal.alarm(DEADLINE_SECONDS)
            importlib.import_module(module_of(name)).run(report)
        except Skip:
            raise
        except Exception as error:
            traceback.print_exc()
            report.error = repr(error)
        finally:
            signal.alarm(0)
    return report


def summary(reports: list[Report]) -> str:
    targets = [(report.name, target) for report in reports for target in report.targets]
    missed = [f"{name}: {target.key}" for name, target in targets if not target.holds]
    broken = [report.name for report in reports if report.error]
    skipped = sum(len(report.skipped) for report in reports)
    return "\n".join([
        f"\n{len(targets) - len(missed)} of {len(targets)} targets hold"
        + (f"; parts skipped: {skipped}" if skipped else ""),
        *(f"missed  {each}" for each in missed), *(f"broken  {each}" for each in broken)])


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*", metavar="NAME")
    for flag in ("--json", "--check", "--list", "--no-build"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_intermixed_args()
    for name in set(options.names) - set(names()):
        parser.error(f"there is no benchmark '{name}'; choose from {', '.join(names())}")
    chosen = options.names or names()
    if options.list:
        print("\n".join(f"{name:14} {title_of(name)}" for name in chosen))
        return 0

    # The targets are for two CPUs, and jobs must have to share them on a bigger machine too.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    signal.signal(signal.SIGALRM, give_up)
    reports = [run_one(name, options.json) for name in chosen]
    if options.json:
        results = {report.name: report.as_json() for report in reports}
        print(json.dumps(results[chosen[0]] if len(options.names) == 1 else results, indent=2))
    else:
        print(summary(reports))
    missed = any(not target.holds for report in reports for target in report.targets)
    return int(any(report.error for report in reports) or (options.check and missed))


if __name__ == "__main__":
    sys.exit(main())
