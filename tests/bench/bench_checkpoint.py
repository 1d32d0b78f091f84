"""How long a checkpoint stops an application, against bare CRIU, in the emulated guest."""

from guest import run_in_guest
from report import Report


def run(report: Report) -> None:
    for size, (ours, theirs) in run_in_guest("time_checkpoints.py", "/usr/sbin/criu").items():
        report.figure(f"{size}mb_ms", f"psmgr checkpoint, {size} MB (emulated)", ours * 1000, "ms")
        report.figure(f"{size}mb_peer_ms", "criu dump (emulated)", theirs * 1000, "ms")
        report.figure(f"{size}mb_ratio", "psched against criu", ours / theirs, "x", at_most=1.2)
