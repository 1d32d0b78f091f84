"""The mpiexec and mpirun that a site can put on PATH."""

import os
import socket

import pytest

from harness import BUILD

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture
def shell(daemon):
    path = f"{BUILD}/mpi/bin:{daemon.environment()['PATH']}"
    return lambda line, env={}, **options: daemon.run(
        "sh", "-c", line, env={"PATH": path, **env}, **options)


@pytest.mark.parametrize("line", [
    "mpirun --allow-run-as-root -np 2 --bind-to hwthread --mca btl self,vader hello.openmpi",
    f"mpiexec -hosts {socket.gethostname()} -ppn 2 -genv A 1 hello.mpich",
    "mpirun -x A=1 hello.openmpi : hello.openmpi",
    "mpiexec -env A 1 hello.mpich : hello.mpich"], ids=range(4))
def test_the_output_is_that_of_one_world_and_nothing_else(shell, line):
    result = shell(line)
    assert sorted(result.stdout.splitlines()) == ["rank 0 of 2", "rank 1 of 2"]
    assert result.stderr == ""


def test_each_program_has_its_own_variables_and_directory(shell, daemon):
    show = "sh -c 'echo $ALPS_APP_PE $A $(pwd)'"
    out = shell(f"mpiexec -genv A all -env A own -wdir / {show} : {show}").stdout
    assert sorted(out.splitlines()) == ["0 own /", f"1 all {daemon.scratch}"]


def test_oversubscribe_starts_more_ranks_than_there_are_cpus(shell):
    ranks = len(os.sched_getaffinity(0)) + 1
    assert shell(f"mpirun --oversubscribe -n {ranks} hello.openmpi").stdout.count("rank") == ranks


def test_the_status_is_apruns(shell):
    assert shell("mpiexec -n 2 mishap.mpich abort 7", check=False).returncode == 7


def test_input_goes_to_rank_0_unless_it_is_turned_off(shell):
    assert shell("echo a | mpirun -n 2 cat; echo b | mpirun --stdin none cat").stdout == "a\n"


def test_the_resources_line_can_be_asked_for(shell):
    assert shell("mpiexec --merge-stderr-to-stdout sh -c 'echo oops >&2'").stdout == "oops\n"
    assert "resources:" in shell("mpiexec true", env={"APRUN_RESOURCES": "stderr"}).stderr


def test_it_speaks_under_the_name_that_it_was_called_by(shell):
    assert shell("mpiexec --version").stdout.startswith("mpiexec ")
    warned = shell("mpirun --rank-by core echo ran")
    assert warned.stdout == "ran\n" and warned.stderr.startswith("mpirun: --rank-by is ignored")
    refused = shell("mpiexec --nolocal echo ran", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.startswith("mpiexec: --nolocal cannot be honoured")
