"""A private Slurm as a peer."""

import contextlib
import ctypes
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import SOURCE
from measuring import need_program, need_root


@dataclass
class Slurm:
    directory: Path
    env: dict[str, str]

    def daemons(self) -> list[int]:
        files = [*self.directory.glob("slurm*.pid"), self.directory / "munged.pid"]
        return [int(file.read_text()) for file in files]


@contextlib.contextmanager
def _in_network_of(pid: int) -> Iterator[None]:
    """So that timing a client does not also time the wrapper that would take it there."""
    def enter(namespace: int) -> None:
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0) != 0:
            raise OSError(ctypes.get_errno(), "setns")

    with open("/proc/thread-self/ns/net") as home, open(f"/proc/{pid}/ns/net") as there:
        enter(there.fileno())
        try:
            yield
        finally:
            enter(home.fileno())


@contextlib.contextmanager
def private_slurm(**knobs: str) -> Iterator[Slurm]:
    """Within the block, Slurm's commands reach it if they are given its `env`.

    `knobs` are those of scripts/slurm-up.
    """
    need_root()
    for name in ("slurmctld", "slurmd", "srun", "munged", "ip"):
        need_program(name)
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin"}
    with tempfile.TemporaryDirectory(prefix="psched-slurm.", dir="/tmp") as name:
        directory = Path(name)
        try:
            subprocess.run([SOURCE / "scripts/slurm-up", name], env={**env, **knobs}, check=True,
                           stdout=subprocess.DEVNULL)
            with _in_network_of(int((directory / "ns.pid").read_text())):
                yield Slurm(directory, {**env, "SLURM_CONF": f"{name}/slurm.conf"})
        finally:
            subprocess.run([SOURCE / "scripts/slurm-down", name], env=env, check=False)
