"""The public logs that the policy is judged on, and psched_sim's figures for them."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import program
from report import Skip


@dataclass(frozen=True)
class Trace:
    name: str
    file: str
    cpus: int
    load: float = 1

    def path(self) -> Path:
        found = Path(os.environ.get("PSCHED_TRACES", "")) / self.file
        if not found.is_file():
            raise Skip(f"set PSCHED_TRACES to a folder that has {self.file}")
        return found

    def replay(self, policy: str, *options: object) -> dict[str, Any]:
        return simulate(self.path(), "--cpus", self.cpus, "--load", self.load, "--policy", policy,
                        *options)


KTH = Trace("KTH", "KTH-SP2-1996-2.1-cln.swf", 100)
LUBLIN = Trace("lublin_256", "lublin_256.swf", 256)
NASA = Trace("NASA", "NASA-iPSC-1993-3.1-cln.swf", 128, load=1.818)
ATLAS = Trace("Atlas", "LLNL-Atlas-2006-2.1-cln.swf.gz", 9216)


def simulate(*args: object) -> dict[str, Any]:
    """The figures of one run, and under `took_s` how long it took."""
    start = time.perf_counter()
    output = subprocess.run([program("psched_sim"), *map(str, args), "--json"], check=True,
                            capture_output=True).stdout
    return {**json.loads(output), "took_s": time.perf_counter() - start}


def job_lines(trace: Trace) -> list[str]:
    """Of a trace that is not gzipped."""
    lines = trace.path().read_text(errors="replace").splitlines(keepends=True)
    return [line for line in lines if line.strip() and not line.startswith(";")]
