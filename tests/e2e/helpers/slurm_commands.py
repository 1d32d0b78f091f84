"""Runs Slurm's commands: psched's against a daemon, or the real ones against a private Slurm."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import Any

from harness import BUILD, Command, Daemon, wait_until

# Why the slow tests are skipped; empty if they are not.
NOT_THOROUGH = "" if os.environ.get("PSCHED_SLOW_TESTS") else "slow: set PSCHED_SLOW_TESTS=1"


class Slurm:
    """With `real`, a command that runs its arguments in a real Slurm, it uses that one."""

    def __init__(self, daemon: Daemon, real: Sequence[object] = ()) -> None:
        self.daemon = daemon
        self.scratch = daemon.scratch
        path = f"{BUILD}/slurm/bin:{daemon.environment()['PATH']}"
        self.prefix = real or ("env", f"PATH={path}")

    def start(self, *argv: object, **options: Any) -> Command:
        return self.daemon.start(*self.prefix, *argv, **options)

    def run(self, *argv: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.daemon.run(*self.prefix, *argv, **options)

    def lines(self, *argv: object, **options: Any) -> list[str]:
        return self.run(*argv, **options).stdout.splitlines()

    def submit(self, command: str, *options: object) -> str:
        return self.run("sbatch", "--parsable", *options, "--wrap", command).stdout.strip()

    def wait_states(self, job: str, *wanted: str, timeout: float = 20) -> None:
        """Until squeue's lines for the job have these states."""
        def states() -> list[str]:
            return sorted(self.lines("squeue", "-h", "-t", "all", "-j", job, "-o", "%T"))
        wait_until(lambda: states() == sorted(wanted), timeout,
                   lambda: f"job {job} to be {wanted}, not {states()}")

    def read(self, name: str) -> str:
        path = self.scratch / name
        return path.read_text() if path.exists() else ""

    def wait_text(self, name: str, text: str, timeout: float = 20) -> None:
        wait_until(lambda: text in self.read(name), timeout,
                   lambda: f"{text!r} in {name}, which has {self.read(name)!r}")

    def cancel_all(self) -> None:
        self.run("scancel", "--me", check=False)
        wait_until(lambda: not self.lines("squeue", "-h"), 40)
