"""Runs seeded sessions under psched or under a real Slurm, and leaves out what may differ.

As a program it records the real Slurm's answers, for the tests that have no Slurm to ask:

    /usr/bin/python3 tests/e2e/helpers/slurm_oracle.py
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator

from cluster import cluster_problem
from harness import BUILD, SOURCE, Daemon
from slurm_commands import Slurm
from slurm_sessions import session_for

RECORDED = SOURCE / "tests/e2e/slurm_commands/recorded"
RECORDED_SEEDS = range(16)
# So that no id is also a count, a size or a status in the output.
FIRST_ID = 5000
HOST = os.uname().nodename.split(".")[0]

# The deliberate differences. docs/slurm-commands.md gives the reasons.
OWN_LINES = re.compile(
    r"^(\d+: )?("
    r"(salloc |(lone )?task )?(PATH|PWD|OLDPWD|SHLVL"
    # Slurm's variables for its own daemons, and for CPUs that do not move.
    r"|SLURM_(CONF|WORKING_CLUSTER|CPU_BIND\w*|DISTRIBUTION|\w+_PORT|\w+_PACK_GROUP_0)|SRUN_DEBUG"
    r"|PSCHED_\w+|HWLOC_COMPONENTS|OMPI_MCA_hwloc_base_binding_policy)="
    # Every srun offers MPI, as if it had --mpi.
    r"|(lone )?task (PMIX?_|OMPI_MCA_|PRTE_MCA_|UCX_|MPIR_)"
    # Slurm may give the first only to task 0, and gives the others only if it schedules memory.
    r"|(lone )?task TMPDIR=|lone task SLURM_MEM_PER_\w+="
    # Slurm leaves salloc's own command outside the job.
    r"|salloc cpus "
    # The wording of messages.
    r"|(srun|salloc|slurmstepd[-\w]*): ).*\n", re.M)


def oracle_problem() -> str:
    """Why there can be no real Slurm to compare with, if there cannot."""
    if not shutil.which("slurmdbd", path="/usr/sbin"):
        return "slurmdbd is not installed: run scripts/install-packages slow"
    return cluster_problem() or ("" if os.cpu_count() == 2 else "the sessions are for two CPUs")


@contextlib.contextmanager
def real_slurm() -> Iterator[Slurm]:
    extra = (f"FirstJobId={FIRST_ID}", "Licenses=lic:4", "PartitionName=part Nodes=ALL")
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", "PREEMPT": "OFF", "FORCE": "1",
           "ACCOUNTING": "1", "NODE": HOST, "SLURM_EXTRA": "\n".join(extra)}
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(".slurm", "psched.", "/tmp"))
        down = [str(SOURCE / "scripts/slurm-down"), folder]
        cleanup.callback(lambda: subprocess.run(down, env=env, check=False))
        subprocess.run([SOURCE / "scripts/slurm-up", folder], env=env, check=True)
        unused = Daemon()
        cleanup.callback(unused.close)
        slurm = Slurm(unused, (f"{folder}/in",))
        for words in ("add qos high", "add account proj", "add user root account=proj",
                      "modify user root set qos=normal,high"):
            slurm.run("sacctmgr", "-i", *words.split())
        slurm.run("scontrol", "update", f"nodename={HOST}", "availablefeatures=fast")
        yield slurm


def skip_low_ids(slurm: Slurm) -> None:
    slurm.run("scancel", slurm.submit("true", "-H", f"--array=1-{FIRST_ID}"))


def answer(slurm: Slurm, seed: int) -> str:
    """The session's output, with names in place of the cluster's own ids, paths and hosts."""
    folder = slurm.scratch / f"seed{seed}"
    folder.mkdir()
    session = session_for(seed).replace("@DIR", str(folder)).replace("@BIN", f"{BUILD}/tests/bin")
    # Whatever the environment of the tests, and with psched's mpirun if the commands are psched's.
    bare = ('exec env -i HOME="$PWD" PSCHED_DIR="$PSCHED_DIR" PATH="$0" '
            '${SLURM_CONF:+"SLURM_CONF=$SLURM_CONF"} bash -c "$1" 2>&1')
    path = "/usr/bin:/bin" if slurm.is_real else f"{BUILD}/slurm/bin:{BUILD}/mpi/bin:/usr/bin:/bin"
    said = slurm.run("sh", "-c", bare, path, session, cwd=folder, timeout=200).stdout
    text = OWN_LINES.sub("", said)
    user = slurm.lines("id", "-un")[0]
    first = int(found[1]) if (found := re.search(r"^id (\d+)", text, re.M)) else -100
    for own, name in (
            (re.escape(str(folder)) + r"(/\.(?=/))?", "DIR"),
            (re.escape(f"{BUILD}/tests/bin"), "BIN"),
            (r"CANCELLED by \d+", "CANCELLED"), (r"(?<=CLUSTER_NAME=)\w+", "CLUSTER"),
            (r"(?<=TASK_PID=)\d+", "PID"), (r"(?<=_[UG]ID=)\d+|(?<=\()\d+(?=\))", "ID"),
            (r"(?<=PRIO_PROCESS=)-?\d+", "NICE"), (r"(?<=UMASK=)\d+", "MASK"),
            (rf"(?<![a-z]){re.escape(user)}(?![a-z])", "USER"), (rf"\b{re.escape(HOST)}\b", "HOST"),
            (r"\b(gang|psched)\b", "DEFAULT"),
            *((rf"(?<!\d){first + at}(?!\d)", f"JOB+{at}" if at else "JOB") for at in range(3))):
        text = re.sub(own, name, text)
    return text


def record() -> None:
    RECORDED.mkdir(exist_ok=True)
    with real_slurm() as slurm:
        for seed in RECORDED_SEEDS:
            (RECORDED / f"{seed}.txt").write_text(answer(slurm, seed))


if __name__ == "__main__":
    record()
