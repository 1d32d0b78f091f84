"""Current MPI releases, from conda-forge. They are installed once, into the build directory."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE

pytestmark = [
    pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed"),
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]

RELEASES = {"mpich": "mpich=5", "openmpi": "openmpi=5", "libpmix": "libpmix=6"}
WORLD = ["rank 0 of 2 appnum 0 universe 2 local 2", "rank 1 of 2 appnum 1 universe 2 local 2"]


@functools.cache
def installation_problem(package: str) -> str | None:
    prefix = BUILD / "conda" / package
    if (prefix / "installed").exists():
        return None
    shutil.rmtree(prefix, ignore_errors=True)
    made = subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                           "--override-channels", "--channel", "conda-forge", RELEASES[package]],
                          capture_output=True, text=True, timeout=900)
    if made.returncode != 0:
        return f"micromamba cannot install {RELEASES[package]}: {made.stderr.strip()[-300:]}"
    (prefix / "installed").touch()
    return None


def installed(package: str) -> Path:
    if problem := installation_problem(package):
        pytest.skip(problem)
    return BUILD / "conda" / package


@functools.cache
def built(name: str, mpi: str) -> Path:
    prefix = installed(mpi)
    adapt = SOURCE / "psched/adapt"
    sources = ([adapt / "heat.c", adapt / "adapt.c"] if name == "heat"
               else [SOURCE / f"tests/programs/{name}.c"])
    subprocess.run(["cc", *sources, "-o", prefix / name, f"-I{prefix}/include", f"-I{adapt}",
                    f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi"], check=True)
    return prefix / name


@pytest.fixture(params=["mpich", "openmpi"])
def mpi(request):
    return request.param


@pytest.mark.parametrize("activated", [False, True])
def test_the_pes_are_one_world(daemon, mpi, activated):
    hello = built("hello", mpi)
    env = {"LD_LIBRARY_PATH": installed(mpi) / "lib"} if activated else {}
    result = daemon.aprun("-q", hello, "-v", ":", hello, "-v", env=env)
    assert (sorted(result.stdout.splitlines()), result.stderr) == (WORLD, "")


@pytest.mark.parametrize("package", ["openmpi", "libpmix"])
def test_the_pmix_server_works_with_another_libpmix(daemon, package):
    hello = ("env", "-u", "LD_LIBRARY_PATH", "hello.openmpi", "-v")
    out = daemon.aprun("-q", *hello, ":", *hello,
                       env={"LD_LIBRARY_PATH": installed(package) / "lib"}).stdout
    assert sorted(out.splitlines()) == WORLD


def test_an_abort_ends_the_world_and_leaves_no_files(daemon, mpi):
    before = set(Path("/dev/shm").glob("sm_segment*"))
    result = daemon.aprun("-n", 2, built("mishap", mpi), "abort", 7, check=False)
    assert result.returncode == 7 and "PE 1 called MPI_Abort with code 7" in result.stderr
    assert set(Path("/dev/shm").glob("sm_segment*")) <= before


def test_a_malleable_program_changes_its_width(daemon, mpi):
    job = daemon.launch("-q", "-n", "1-2", built("heat", mpi), 61, 10**12)
    job.wait_output("2 ranks", 30)
    daemon.psmgr(f"resize {job.apid} 1")
    job.wait_output("1 ranks", 30)
