"""Unmodified workflow tools, with settings that were written for a Slurm cluster."""

import functools
import getpass
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, wait_until
from slurm_commands import NOT_THOROUGH, Slurm

slow = pytest.mark.skipif(bool(NOT_THOROUGH), reason=NOT_THOROUGH)

WORKFLOWS = Path(__file__).parent / "workflows"
CONDA = BUILD / "conda/workflows"


@functools.cache
def installation_problem() -> str | None:
    if (CONDA / "installed").exists():
        return None
    if not shutil.which("micromamba"):
        return "micromamba is not installed"
    shutil.rmtree(CONDA, ignore_errors=True)
    made = subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", CONDA,
                           "--override-channels", "--channel", "conda-forge", "dask-jobqueue",
                           "submitit"], capture_output=True, text=True, timeout=900)
    if made.returncode != 0:
        return f"micromamba cannot install the tools: {made.stderr.strip()[-300:]}"
    (CONDA / "installed").touch()
    return None


@pytest.fixture
def python():
    if problem := installation_problem():
        pytest.skip(problem)
    return CONDA / "bin/python"


@pytest.fixture
def slurm(daemon):
    made = Slurm(daemon)
    yield made
    made.cancel_all()


def states(slurm):
    return sorted(slurm.lines("sacct", "-nXP", "-o", "State"))


@slow
@pytest.mark.skipif(not shutil.which("snakemake"), reason="Debian's snakemake is not installed")
def test_snakemake(slurm):
    shutil.copy(WORKFLOWS / "Snakefile", slurm.scratch)
    run = slurm.start("snakemake", "--slurm", "--jobs", 4, "--keep-going", "--default-resources",
                      "--max-status-checks-per-second", 1,
                      env={"USER": getpass.getuser(), "HOME": slurm.scratch})
    slurm.wait_text("started", "\n", 120)
    slurm.run("scancel", slurm.read("started").strip())
    result = run.finish(240, check=False)
    assert result.returncode == 1 and slurm.read("second.txt") == "1\n1\n", result.stderr
    assert "status is: 'FAILED'" in result.stderr and "status is: 'CANCELLED'" in result.stderr
    assert states(slurm) == ["CANCELLED", "COMPLETED", "COMPLETED", "FAILED"]


def test_dask_jobqueue(slurm, python):
    assert slurm.lines(python, WORKFLOWS / "with_dask.py", timeout=240) == [
        "sum 285", "error ZeroDivisionError", "after 42"]
    wait_until(lambda: not slurm.lines("squeue", "-h"), 30)
    assert states(slurm) == ["CANCELLED", "FAILED"]


@slow
def test_submitit(slurm, python):
    assert slurm.lines(python, WORKFLOWS / "with_submitit.py", timeout=300) == [
        "array [4, 9, 16] ['COMPLETED', 'COMPLETED', 'COMPLETED']",
        "ranks [0, 1]",
        "failing True FAILED",
        "cancelled CANCELLED",
        "limit resumed COMPLETED"]
