"""Moving an application's pages, against numactl's migratepages, in the emulated NUMA guest."""

import json
import shutil
import subprocess
import sys

from harness import BUILD, SOURCE
from report import Report, Skip


def run(report: Report) -> None:
    for tool in ("qemu-system-x86_64", "migratepages"):
        if not shutil.which(tool):
            raise Skip(f"{tool} is not installed; scripts/install-packages test has it")
    printed = subprocess.run(
        ["scripts/numa-guest", "--stock", "--mem-per-node", "1024", "--", "env",
         f"PSCHED_BUILD={BUILD}", "PYTHONPATH=tests/e2e/helpers", sys.executable,
         "tests/guest/time_moves.py"],
        cwd=SOURCE, check=True, stdout=subprocess.PIPE, text=True).stdout
    for kind, (ours, theirs) in json.loads(printed).items():
        report.figure(f"{kind}_ms", f"psmgr migrate, {kind} pages (emulated)", ours * 1000, "ms")
        report.figure(f"{kind}_peer_ms", "migratepages (emulated)", theirs * 1000, "ms")
        report.figure(f"{kind}_ratio", "psched against migratepages", ours / theirs, "x", at_most=1)
