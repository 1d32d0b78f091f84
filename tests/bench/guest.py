"""Runs a benchmark's other half in the emulated NUMA guest."""

import json
import shutil
import subprocess
import sys
from typing import Any

from harness import BUILD, SOURCE
from report import Skip


def run_in_guest(script: str, peer: str, *options: str) -> Any:
    """Returns the JSON that the script in tests/guest prints."""
    for tool in ("qemu-system-x86_64", peer):
        if not shutil.which(tool):
            raise Skip(f"{tool} is not installed; scripts/install-packages test has it")
    return json.loads(subprocess.run(
        ["scripts/numa-guest", "--mem-per-node", "1024", *options, "--", "env",
         f"PSCHED_BUILD={BUILD}", "PYTHONPATH=tests/e2e/helpers", sys.executable,
         f"tests/guest/{script}"],
        cwd=SOURCE, check=True, stdout=subprocess.PIPE, text=True).stdout)
