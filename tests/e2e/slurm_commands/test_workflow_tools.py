"""Unmodified workflow tools, with settings that were written for a Slurm cluster."""

import functools
import getpass
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, wait_until
from slurm_commands import slow, two_cpus

WORKFLOWS = Path(__file__).parent / "workflows"


@functools.cache
def installation_problem(folder: Path, *packages: str) -> str | None:
    if (folder / "installed").exists():
        return None
    if not shutil.which("micromamba"):
        return "micromamba is not installed"
    shutil.rmtree(folder, ignore_errors=True)
    made = subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", folder,
                           "--override-channels", "--channel", "conda-forge", *packages],
                          capture_output=True, text=True, timeout=1800)
    if made.returncode != 0:
        return f"micromamba cannot install {packages}: {made.stderr.strip()[-300:]}"
    (folder / "installed").touch()
    return None


def from_conda(*packages):
    """The programs' folder of an environment that has these."""
    folder = BUILD / "conda" / packages[0].split("=")[0]
    if problem := installation_problem(folder, *packages):
        pytest.skip(problem)
    return folder / "bin"


@pytest.fixture
def python():
    return from_conda("dask-jobqueue", "submitit") / "python"


def run_with(slurm, folder, *argv, **options):
    """As in an activated environment."""
    return slurm.run("sh", "-c", f'PATH={folder}:$PATH exec "$@"', "sh", *argv, timeout=400,
                     **options)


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


@slow
@two_cpus
def test_parsl(slurm):
    cpus, = slurm.lines("sinfo", "-ho%c")
    said = run_with(slurm, from_conda("parsl"), "python", WORKFLOWS / "with_parsl.py").stdout
    assert said.splitlines() == [
        f"cpus {cpus}", "failing ZeroDivisionError", "greedy WorkerLost", "after 42"]


@slow
def test_cromwell(slurm):
    ran = run_with(slurm, from_conda("cromwell"), "cromwell",
                   f"-Dconfig.file={WORKFLOWS / 'cromwell.conf'}", "run", WORKFLOWS / "three.wdl",
                   check=False)
    statuses = {path.parts[-3]: path.read_text().strip()
                for path in slurm.scratch.glob("cromwell-executions/three/*/call-*/execution/rc")}
    assert statuses == {"call-good": "0", "call-failing": "3", "call-greedy": "137"}, ran.stdout
    assert ran.returncode == 1 and "state Failed" in ran.stderr
    wait_until(lambda: not slurm.lines("squeue", "-h"), 30)
    assert "OUT_OF_MEMORY" in states(slurm)


@slow
def test_batchtools(slurm):
    said = run_with(slurm, from_conda("r-batchtools"), "Rscript", WORKFLOWS / "with_batchtools.R",
                    WORKFLOWS / "batchtools.tmpl").stdout
    assert said.splitlines()[-4:] == ["killed 4", "done 1 42", "error 2", "expired 3"]
    assert states(slurm) == ["CANCELLED", "COMPLETED", "COMPLETED", "OUT_OF_MEMORY"]


@slow
@two_cpus
@pytest.mark.parametrize("options, launcher", [
    ("--ntasks-per-node=2", "srun python"), ("-n2", "srun --ntasks-per-node=2 python"),
    ("-c2", "torchrun --master-addr=127.0.0.1 --nproc_per_node=$SLURM_CPUS_ON_NODE")])
def test_lightning(slurm, options, launcher):
    folder = from_conda("lightning", "pytorch-cpu")
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    for fate in ("good", "failing", "greedy"):
        run_with(slurm, folder, "sbatch", "-W", options, "--mem=2G", "-o", fate, "--wrap",
                 f"{launcher} {WORKFLOWS / 'with_lightning.py'} {fate}", env=loopback, check=False)
    assert sorted(line for line in slurm.read("good").splitlines() if line.startswith("rank")) == [
        "rank 0 of 2, 1 thread", "rank 1 of 2, 1 thread"], slurm.read("good")
    assert "ZeroDivisionError" in slurm.read("failing")
    assert states(slurm) == ["COMPLETED", "FAILED", "OUT_OF_MEMORY"]


@slow
@two_cpus
@pytest.mark.parametrize("launcher", ["aprun -d2", "srun -c2", "sbatch -Wc2 --wrap"])
def test_gromacs_divides_its_cpus_as_it_is_told(slurm, launcher):
    """It stops if OMP_NUM_THREADS differs from -ntomp."""
    folder = from_conda("gromacs=*=nompi_h*")
    (slurm.scratch / "box.top").write_text(
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'
        "[ system ]\nwater\n[ molecules ]\n")
    (slurm.scratch / "box.mdp").write_text("nsteps = 5\n")
    run_with(slurm, folder, "sh", "-ec", "gmx solvate -box 4 -o box -p box; "
             "gmx grompp -f box -c box -p box -o box -maxwarn 9")
    line = "gmx mdrun -s box -ntmpi 2 -ntomp 1"
    words = [line] if "--wrap" in launcher else line.split()
    run_with(slurm, folder, *launcher.split(), *words)
    assert "Finished mdrun" in slurm.read("md.log")
