"""Moving an application's pages, against numactl's migratepages, in the emulated NUMA guest."""

from guest import run_in_guest
from report import Report


def run(report: Report) -> None:
    for kind, (ours, theirs) in run_in_guest("time_moves.py", "migratepages", "--stock").items():
        report.figure(f"{kind}_ms", f"psmgr migrate, {kind} pages (emulated)", ours * 1000, "ms")
        report.figure(f"{kind}_peer_ms", "migratepages (emulated)", theirs * 1000, "ms")
        report.figure(f"{kind}_ratio", "psched against migratepages", ours / theirs, "x", at_most=1)
