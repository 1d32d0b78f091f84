"""Runs Slurm's commands: psched's against a daemon, or the real ones against a private Slurm."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from typing import Any

import pytest

from harness import BUILD, Command, Daemon, wait_until

# Why the slow tests are skipped; empty if they are not.
NOT_THOROUGH = "" if os.environ.get("PSCHED_SLOW_TESTS") else "slow: set PSCHED_SLOW_TESTS=1"
# For Open MPI's own launcher: as root, and on loopback.
OPEN_MPI = ("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
            "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_include=lo")
slow = pytest.mark.skipif(bool(NOT_THOROUGH), reason=NOT_THOROUGH)
two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


class Slurm:
    """With `real`, a command that runs its arguments in a real Slurm, it uses that one."""

    def __init__(self, daemon: Daemon, real: Sequence[object] = ()) -> None:
        self.daemon = daemon
        self.scratch = daemon.scratch
        path = f"{BUILD}/slurm/bin:{daemon.environment()['PATH']}"
        self.is_real = bool(real)
        self.prefix = real or ("env", f"PATH={path}", *OPEN_MPI)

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

    def accounts(self, job: str, fields: str = "JobID,State,ExitCode") -> list[str]:
        """sacct's lines for a job and its steps, with J for its id."""
        lines = self.lines("sacct", "-nP", "-j", job, "-o", fields)
        return [re.sub(rf"^{job}\b", "J", line) for line in lines]

    def read(self, name: str) -> str:
        path = self.scratch / name
        return path.read_text() if path.exists() else ""

    def wait_text(self, name: str, text: str, timeout: float = 20) -> None:
        wait_until(lambda: text in self.read(name), timeout,
                   lambda: f"{text!r} in {name}, which has {self.read(name)!r}")

    def cancel_all(self) -> None:
        self.run("scancel", "--me", check=False)
        wait_until(lambda: not self.lines("squeue", "-h"), 40)
