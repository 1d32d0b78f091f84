"""Stopwatches, and the daemons and jobs that several benchmarks use."""

import contextlib
import os
import select
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import Command, Daemon, backend_problem, program
from report import Skip

Argv = Sequence[object]
Environment = Mapping[str, str]

# The back end that the targets are set for, and those that are only reported.
TARGET_BACKEND = "cgroup2"
OTHER_BACKENDS = ("cgroup1", "signals")

ALLREDUCE_OK = "allreduce ok: 2 ranks"
NOBODY = 65534

# The peers may use shared memory only, and may run as root.
PEER_ENV = {**os.environ, "UCX_TLS": "self,sm", "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_pml": "ob1", "OMPI_MCA_oob_tcp_if_include": "lo",
            "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def daemon_for(backend: str = TARGET_BACKEND, settings: Mapping[str, object] = {}) -> Daemon:
    """Use it with `with`."""
    if problem := backend_problem(backend):
        raise Skip(problem)
    return Daemon(backend, settings)


def need_root() -> None:
    if os.geteuid() != 0:
        raise Skip("it needs root")


def need_program(name: str) -> str:
    if path := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
        return path
    raise Skip(f"{name} is not installed")


def two_cpus() -> list[int]:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise Skip("it needs two CPUs")
    return cpus[:2]


def allreduce(mpi: str = "mpich", seconds: int = 2) -> list[str]:
    """A tightly coupled job that takes about so long on two CPUs."""
    return [program(f"allreduce.{mpi}"), str(10000 * seconds), "100"]


def pinned(mpi: str, *options: str, job: Argv = ()) -> Argv:
    """Two ranks under the MPI's own launcher, each on a CPU of its own."""
    first, second = (["-n", 1, "taskset", "-c", cpu, *(job or allreduce(mpi))]
                     for cpu in two_cpus())
    return [need_program(f"mpiexec.{mpi}"), *options, *first, ":", *second]


def wait_for_exit(command: Command, timeout: float) -> bool:
    """Returns the moment that it ends, where Popen.wait() would poll."""
    descriptor = os.pidfd_open(command.pid)
    try:
        return bool(select.select([descriptor], [], [], max(timeout, 0))[0])
    finally:
        os.close(descriptor)


def makespan(jobs: Sequence[Argv], env: Environment, limit: float = 120,
             expect: str = "", **options: Any) -> float:
    """Starts them all at once; seconds until the last has ended, or `limit` if that comes first.

    Each must succeed, and print `expect`. `options` are those of subprocess.Popen.
    """
    with contextlib.ExitStack() as cleanup:
        start = time.perf_counter()
        commands = [cleanup.enter_context(contextlib.closing(Command(job, env=env, **options)))
                    for job in jobs]
        if not all(wait_for_exit(each, start + limit - time.perf_counter()) for each in commands):
            return limit
        seconds = time.perf_counter() - start
        for command in commands:
            output = command.finish().stdout
            assert expect in output, f"{command.args!r} printed {output!r}, without {expect!r}"
    return seconds


def time_run(argv: Argv, env: Environment) -> float:
    """Seconds for a short command whose output is dropped, with as little of ours as can be."""
    words = [str(word) for word in argv]
    path = shutil.which(words[0], path=env["PATH"])
    assert path, f"{words[0]} is not in PATH"
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(path, words, env, file_actions=silence), 0)
    seconds = time.perf_counter() - start
    assert status == 0, f"{words} ended with status {os.waitstatus_to_exitcode(status)}"
    return seconds


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def status_field(path: Path, name: str) -> int:
    """A number from a /proc status file."""
    return next(int(line.split()[1]) for line in path.read_text().splitlines()
                if line.startswith(name + ":"))


def resident_mb(pid: int) -> float:
    return status_field(Path(f"/proc/{pid}/status"), "VmRSS") / 1024


@contextlib.contextmanager
def spinning(daemon: Daemon, pes: int = 2, command: Argv = ("spin",)) -> Iterator[Command]:
    """A gang that keeps its CPUs busy until the block ends."""
    job = daemon.launch("-q", "-n", pes, "--gang", "yes", *command)
    daemon.pids(job.apid)
    try:
        yield job
    finally:
        job.close()
        daemon.wait_gone(job.apid)
