"""Slurm's options for GPUs, and their variables."""

import contextlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from cluster import cluster_problem
from gpus import Card
from harness import SOURCE
from slurm_commands import Slurm, two_cpus

pytestmark = two_cpus

CARDS = [Card(f"GPU-{at}", name, at, at + 1, bridge=at // 2)
         for at, name in enumerate(("a100", "a100", "t4", "t4"))]
SHOW = "env | grep -E '^(CUDA_VISIBLE_DEVICES=.|SLURM_.*GPU)' | sort | xargs echo $SLURM_PROCID"
# As Slurm 22.05 has them without a device filter. `show` stands for the line above.
SESSIONS = {
    "sbatch --gres=gpu:a100:2 :: show; srun show; srun --gres=gpu:1 show; srun --gres=none show":
    """
        0 CUDA=0,1 GPUS_ON_NODE=2 JOB_GPUS=0,1
        0 CUDA=0,1 GPUS_ON_NODE=2 JOB_GPUS=0,1 STEP_GPUS=0,1
        0 CUDA=0 GPUS_ON_NODE=1 JOB_GPUS=0,1 STEP_GPUS=0
        0 JOB_GPUS=0,1""",
    "sbatch --gpus=t4:2 -n2 :: srun show": """
        0 CUDA=2,3 GPUS=t4:2 GPUS_ON_NODE=2 JOB_GPUS=2,3 STEP_GPUS=2,3
        1 CUDA=2,3 GPUS=t4:2 GPUS_ON_NODE=2 JOB_GPUS=2,3 STEP_GPUS=2,3""",
    "sbatch --gpus-per-task=1 -n2 :: srun show": """
        0 CUDA=0 GPUS_ON_NODE=2 GPUS_PER_TASK=1 JOB_GPUS=0,1 STEP_GPUS=0
        1 CUDA=1 GPUS_ON_NODE=2 GPUS_PER_TASK=1 JOB_GPUS=0,1 STEP_GPUS=1""",
    "sbatch --gpus-per-node=t4:1 --mem-per-gpu=100 --cpus-per-gpu=2 :: show": """
        0 CUDA=2 CPUS_PER_GPU=2 GPUS_ON_NODE=1 GPUS_PER_NODE=t4:1 JOB_GPUS=2 MEM_PER_GPU=100""",
    "sbatch --gpus 1 --ntasks-per-gpu=2 :: srun show": """
        0 CUDA=0 GPUS=1 GPUS_ON_NODE=1 JOB_GPUS=0 NTASKS_PER_GPU=2 STEP_GPUS=0
        1 CUDA=0 GPUS=1 GPUS_ON_NODE=1 JOB_GPUS=0 NTASKS_PER_GPU=2 STEP_GPUS=0""",
    "sbatch --exclusive :: show": "0 CUDA=0,1,2,3 GPUS_ON_NODE=4 JOB_GPUS=0,1,2,3",
    "sbatch :: show; srun --gpus=1 show 2>/dev/null || echo refused": "0 \n refused",
    "sbatch --gres=gpu:t4 :: squeue -h -j $SLURM_JOB_ID -o %b; sinfo -h -o %G | sort -u":
        "gpu:a100:2,gpu:t4:2 \n gres:gpu:t4",
    "srun -G2 -n2 --gpu-bind=per_task:1 :: show": """
        0 CUDA=0 GPUS_ON_NODE=2 STEP_GPUS=0
        1 CUDA=1 GPUS_ON_NODE=2 STEP_GPUS=1""",
}


@contextlib.contextmanager
def real_slurm(server):
    with tempfile.TemporaryDirectory(".slurm", "psched.", "/tmp") as folder:
        Path(folder, "gres.conf").write_text("".join(
            f"Name=gpu Type={card.name} File={server.folder}/nvidia{card.minor} "
            "Flags=nvidia_gpu_env\n" for card in CARDS))
        env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", "PREEMPT": "OFF",
               "FORCE": "1", "GRES": "gpu:a100:2,gpu:t4:2"}
        try:
            subprocess.run([SOURCE / "scripts/slurm-up", folder], env=env, check=True)
            yield Slurm(server.daemon, (f"{folder}/in",))
        finally:
            subprocess.run([SOURCE / "scripts/slurm-down", folder], env=env, check=False)


def check_sessions(slurm):
    (slurm.scratch / "show").write_text(f"#!/bin/sh\n{SHOW}\n")
    (slurm.scratch / "show").chmod(0o755)
    for at, (session, expected) in enumerate(SESSIONS.items()):
        words, script = session.replace("show", "./show").split(" :: ")
        if words.startswith("srun"):
            said = slurm.run(*words.split(), script).stdout
        else:
            slurm.run(*words.split(), "-o", f"{at}.out", "--wrap", f"{script}; echo end")
            slurm.wait_text(f"{at}.out", "end\n")
            said = slurm.read(f"{at}.out").removesuffix("end\n")
        said = re.sub(r"SLURM_NTASKS_PER_TRES=\d+ |SLURM_|_VISIBLE_DEVICES", "", said)
        assert sorted(said.splitlines()) == sorted(
            line.strip() for line in expected.strip().splitlines()), session
        slurm.cancel_all()


def test_the_variables_are_slurms(make_server):
    check_sessions(Slurm(make_server(CARDS, "auto", {"/Gpu/Confine": False}).daemon))


@pytest.mark.skipif(bool(cluster_problem()), reason=str(cluster_problem()))
def test_the_real_slurm_has_them_so(make_server):
    with real_slurm(make_server(CARDS, boot=False)) as slurm:
        check_sessions(slurm)


@pytest.mark.asan
@pytest.mark.parametrize("launcher", ["srun -Q -n1 --exact --gpus=1", "aprun -q --gpus 1"])
def test_steps_divide_their_jobs_gpus_and_wait_for_them(make_server, launcher):
    server = make_server(CARDS)
    slurm = Slurm(server.daemon)
    step = f"{launcher} sh -c 'mkdir $({server.program}) && until [ -e go ]; do sleep 0.05; done'"
    job = slurm.submit(f"{step} & {step} & until [ -e GPU-2 -a -e GPU-3 ]; do sleep 0.05; done; "
                       "aprun --gpus 3 true; aprun --gpus 1 --time 5 test -e go & "
                       "aprun --gpus 0 touch ready; wait $! && wait", "-n2", "-Gt4:2", "-o", "out")
    slurm.wait_text("out", "asks for 3 GPUs, and its job has 2")
    slurm.wait_states(job, "RUNNING")
    assert "gres/gpu=2" in slurm.accounts(job, "AllocTRES")[0]
    (slurm.scratch / "go").touch()
    slurm.wait_states(job, "COMPLETED")


def test_what_cannot_be_honoured_is_refused(server):
    slurm = Slurm(server.daemon)
    for option, cause in (("--gres=gpu:9", "this machine has 3 NVIDIA A100"),
                          ("--gres=shard:1", "--gpu-mem"), ("--gpu-bind=map_gpu:0", "per_task"),
                          ("--gres=gpu:a100:1,gpu:t4:1", "only one type")):
        refused = slurm.run("sbatch", option, "--wrap", "true", check=False)
        assert refused.returncode != 0 and cause in refused.stderr
