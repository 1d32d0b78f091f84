"""Two hosts on this machine: a private Slurm with two slurmd, and for each a psched on one CPU."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, SOURCE, Daemon

PLUGIN = BUILD / "lib/spank_psched.so"
_PATH = os.environ["PATH"] + ":/usr/sbin"


def cluster_problem() -> str | None:
    """Why there can be no cluster here, if there cannot."""
    if os.geteuid() != 0:
        return "Slurm needs root"
    if len(os.sched_getaffinity(0)) < 2:
        return "two hosts need two CPUs"
    for name in ("slurmctld", "slurmd", "srun", "munged", "ip"):
        if not shutil.which(name, path=_PATH):
            return f"{name} is not installed"
    if not PLUGIN.exists() and not Path("/usr/include/slurm/spank.h").exists():
        return "the plugin needs libslurm-dev"
    return None


@dataclass
class Cluster:
    directory: Path
    hosts: list[Daemon]

    def command(self, *argv: object) -> list[str]:
        """One of Slurm's. Its MPI programs use shared memory, since the hosts are one."""
        return [str(word) for word in (self.directory / "in", "env", "UCX_TLS=self,sm", *argv)]

    def configure_plugin(self, *arguments: str) -> None:
        """For the steps that start from now on."""
        (self.directory / "plugstack.conf").write_text(
            f"required {PLUGIN} dir={self.directory}/psched.%n {' '.join(arguments)}\n")


@contextlib.contextmanager
def two_hosts(backend: str = "auto", settings: Mapping[str, object] | None = None, *,
              with_psched: bool = True) -> Iterator[Cluster]:
    """Without psched, Slurm's own gang scheduler does the slicing."""
    env = {**os.environ, "PATH": _PATH, "NODES": "2"}
    with contextlib.ExitStack() as cleanup:
        folder = tempfile.TemporaryDirectory(prefix="psched-slurm.", dir="/tmp")
        cluster = Cluster(Path(cleanup.enter_context(folder)), [])
        if with_psched:
            assert PLUGIN.exists(), f"Slurm's headers are installed, but {PLUGIN} is not built"
            for node, cpu in zip(("n1", "n2"), sorted(os.sched_getaffinity(0))):
                host = Daemon(backend, {"/Machine/Cpus": cpu, **(settings or {})})
                cluster.hosts.append(cleanup.enter_context(host))
                (cluster.directory / f"psched.{node}").symlink_to(host.directory)
            cluster.configure_plugin()
            env["PREEMPT"] = "OFF"
        down = [str(SOURCE / "scripts/slurm-down"), folder.name]
        cleanup.callback(lambda: subprocess.run(down, env=env, check=False))
        subprocess.run([SOURCE / "scripts/slurm-up", folder.name], env=env, check=True,
                       stdout=subprocess.DEVNULL)
        yield cluster
