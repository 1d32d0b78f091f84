"""Makes a shell session for Slurm's commands from a seed: a job, and a look at all that it leaves.

Each is for a host with two CPUs, a partition `part`, an account `proj` and a QOS `high`.
"""

from __future__ import annotations

import random
import shlex

# How many of 68 published job scripts have each option, by any spelling. Those for GPUs, and those
# that name another site's hosts, are left out.
PUBLISHED = 68
OPTIONS: list[tuple[int, list[str]]] = [
    (67, ["--time=48:00:00", "-t 5", "--time=0-01:00:00", "-t 10:30", "--time 2-12"]),
    (62, ["--job-name=job", "-J fit", "--job-name='two words'", "--job-name=job_${V}"]),
    (53, ["--partition=part", "-p part"]),
    (52, ["--output=job-%j.out", "-o %x-%A_%a.log", "--output=logs/s_%J_%u.out", "-o out.%4j"]),
    (43, ["--mem=1G", "--mem=1536M", "--mem 900", "--mem=1GB", "--mem=0"]),
    (43, ["--nodes=1", "-N 1", "-N1-1"]),
    (30, ["--error=job-%j.err", "-e logs/%x.%j.err"]),
    (23, ["--account=proj", "-A proj"]),
    (20, ["--mail-type=ALL", "--mail-type=END,FAIL"]),
    (15, ["--mail-user=user@example.org"]),
    (8, ["--qos=high", "-q high"]),
    (7, ["--constraint=fast", "-C fast"]),
    (6, ["--mem-per-cpu=500M", "--mem-per-cpu=1G"]),
    (4, ["--array=1-2", "--array=0-4:4%1"]),
    (4, ["--chdir=sub", "-D ./sub"]),
    (3, ["--export=ALL", "--export=NONE", "--export=ALL,MARK=2", "--export=MARK,PATH"]),
    (3, ["--no-requeue", "--requeue"]),
    (1, ["-L lic"]),
    (1, ["--signal=B:USR1@60", "--signal=USR2@30"]),
    (1, ["--open-mode=append"]),
    (1, ["--nice=100"]),
    (1, ["--exclusive"]),
]
# The same for the counts, of which at most one may be 2.
COUNTS = [(46, ["--cpus-per-task=", "-c "]), (31, ["--ntasks=", "-n "]),
          (16, ["--ntasks-per-node="])]
INTERPRETERS = {"/bin/bash": 52, "/usr/bin/env bash": 6, "/bin/bash -l": 4, "/bin/sh": 2,
                "/bin/bash -e": 1}

# `show` prints what a process has. It can leave out a login's variables, which are the machine's.
PREAMBLE = r"""
mkdir logs sub sub/logs
export MARK=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
cat >show <<END
#!/bin/sh
{ env | grep -E '^($VARIABLES)'; echo "cpus \$(nproc)"; } | sort |
  sed "s/^/\${SLURM_STEP_ID+task }/"
END
chmod +x show
await() { for _ in $(seq 600); do eval "$1" && return; sleep 0.1; done; echo "never: $1"; }
"""
ALL_VARIABLES = "[A-Z]"
JOB_VARIABLES = "SLURM|ENVIRONMENT|HOSTNAME|TMPDIR|OMP_|PMI|ALPS|MARK="

STEP_OPTIONS = ["", "", "-n1", "-n 1 --exact", "-n1 --exclusive", "-c1", "-n1 -c2", "-n2", "-n3",
                "-n3 -O", "-n1 --overlap", "--cpu-bind=none", "--ntasks-per-node=2", "-N1 -l", "-u",
                "--export=NONE", "--export=ALL,MARK=3", "-J named", "--mem=100", "-E -n1",
                "-D logs"]
RANKS = "sh -c 'echo rank ${PMI_RANK-$OMPI_COMM_WORLD_RANK} cpus $(nproc)'"
COMMANDS = [
    "srun sh -c 'exit $((SLURM_PROCID + 2))'",
    "srun sh -c 'kill -9 $$'",
    "srun no-such-program",
    "srun sh -c '[ $SLURM_PROCID = 0 ] || { sleep 1; echo outlived; }; exit 3'",
    "srun -K sh -c '[ $SLURM_PROCID = $((SLURM_NTASKS - 1)) ] && exit 3; exec sleep 60'",
    "printf 'one\\ntwo\\n' | srun cat",
    "echo 'echo task $SLURM_PROCID' | srun -l sh",
    "echo once | srun --input=0 cat",
    "srun -o step-%s-%t -e errors-%j sh -c 'echo out $SLURM_PROCID; echo err >&2'",
    f"mpiexec.mpich {RANKS}",
    f"mpirun.openmpi {RANKS}",
    "mpirun echo rank",
    "mpirun --oversubscribe -n 4 echo rank",
    "srun --mpi=pmi2 @BIN/hello.mpich | cut -d' ' -f1-4",
    "srun --mpi=pmix @BIN/hello.openmpi | cut -d' ' -f1-4",
    "seq 3 | xargs -P \"${SLURM_NTASKS:-1}\" -n1 echo",
    "squeue -h -j $SLURM_JOB_ID -t R -o '%j|%P|%T|%C|%c|%m|%l|%a|%q|%D|%N|%u' | head -n1",
    "scontrol show hostnames",
    "srun -n1 sh -c 'squeue -hs -j $SLURM_JOB_ID.$SLURM_STEP_ID -o \"%j %P\" | head -n1'",
]
SCRIPT_COMMANDS = ['basename "$0"; sha256sum <"$0" | cmp - @DIR/sum', 'cd "$TMPDIR" && pwd']
# Whether the second step can start beside the first.
SIDE_BY_SIDE = ("rm -f up go; srun {} sh -c 'touch up; until [ -e go ]; do sleep 0.1; done' & "
                "until [ -e up ]; do sleep 0.1; done; srun -I {} true; echo beside $?; "
                "touch go; wait; rm up go")
SIDE_OPTIONS = ["-n1", "-n1 --exact", "-n1 --exclusive", "-n1 -c1", "-n1 --overlap"]
ENDINGS = {"": 6, "exit 3": 2, "kill -9 $$": 1, "touch @DIR/ready; sleep 60": 1}

ACCOUNTS = "JobID,JobIDRaw,JobName,Partition,Account,QOS,AllocCPUS,NTasks,State,ExitCode,Timelimit"
RECORD = ("JobName UserId Nice Account QOS JobState Reason Restarts BatchFlag ExitCode TimeLimit "
          "Partition NumNodes NumCPUs NumTasks CPUs/Task MinMemoryNode MinMemoryCPU WorkDir")
REVIEW = f"""
await '[ -z "$(squeue -h -j $id)" ]'
# Slurm's accounts lag, and may hear of a job's end before its start.
await 'sacct -nP -j $id -o State,QOS >ready; [ -s ready ] && ! grep -qE "RUNN|PEND|Unknown" ready'
sacct -P -j $id -o {ACCOUNTS} | sort
scontrol -o show job $id | tr ' ' '\\n' | grep -E '^({RECORD.replace(" ", "|")})=' | sort -u
rm -f show job.sh sum ready
for file in $(find . -type f | sort | tr ' ' '?'); do echo "== $file"; cat "$file"; done
"""


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        # One seed in four has the rare options as often as the common ones.
        self.least = PUBLISHED // 4 if seed % 4 == 3 else 0

    def weighted(self, weights: dict[str, int]) -> str:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def has(self, count: int) -> bool:
        return self.random.randrange(PUBLISHED) < max(count, self.least)

    def options(self, without: tuple[str, ...] = ()) -> list[str]:
        chosen = [self.random.choice(spellings) for count, spellings in OPTIONS
                  if self.has(count) and not spellings[0].startswith(without)]
        if any(each.startswith("--mem-per-cpu") for each in chosen):
            chosen = [each for each in chosen if not each.startswith(("--mem=", "--mem "))]
        wide = self.random.choice([0, 1, 1, 1])
        tasks = 2 if wide == 1 else 1
        for at, (count, spellings) in enumerate(COUNTS):
            if self.has(count):
                chosen.append(self.random.choice(spellings) + str(3 - tasks if at == 0 else tasks))
        self.random.shuffle(chosen)
        return chosen

    def command(self, extra: list[str]) -> str:
        kind = self.random.random()
        if kind < 0.35:
            return f"srun {self.random.choice(STEP_OPTIONS)} @DIR/show"
        if kind < 0.5:
            return SIDE_BY_SIDE.format(*self.random.choices(SIDE_OPTIONS, k=2))
        return self.random.choice(COMMANDS + extra)

    def body(self, extra: list[str]) -> str:
        """Tasks write in any order, so each command's lines are sorted."""
        commands = [self.command(extra) for _ in range(3)]
        return "".join(f'echo {shlex.quote(each)}; ({each}; echo "status $?") </dev/null 2>&1 '
                       "| sort\n" for each in commands)

    def batch(self) -> str:
        options = self.options()
        interpreter = self.weighted(INTERPRETERS)
        is_array = any(each.startswith("--array") for each in options)
        # An array's tasks would share the files that the commands use.
        body = "" if is_array else self.body(SCRIPT_COMMANDS)
        if "--export=NONE" in options:  # Or Slurm's srun would find no program.
            body = "export SLURM_EXPORT_ENV=ALL\n" + body
        ending = "exit $SLURM_ARRAY_TASK_ID" if is_array else self.weighted(ENDINGS)
        if is_array:
            options += ["-o task-%A_%a-%j", "-e task-%A_%a-%j"]
        logs_in = "-l" in interpreter or any(each.startswith("--export") for each in options)
        header = "".join(f"#SBATCH {each}\n" for each in options)
        cancel = "await '[ -e ready ]'; scancel $id\n" if "sleep" in ending else ""
        return (f"VARIABLES='{JOB_VARIABLES if logs_in else ALL_VARIABLES}'{PREAMBLE}"
                f"cat >job.sh <<'JOB'\n#!{interpreter}\n{header}\n@DIR/show\n{body}{ending}\nJOB\n"
                "sha256sum <job.sh >sum\n"
                "id=$(sbatch --parsable job.sh 2>&1); echo \"id $id, status $?\"\n" + cancel)

    def attached(self, launcher: str) -> str:
        without = ("--output", "--error", "--array", "--export", "--no-requeue", "--open-mode",
                   "--signal")
        options = " ".join(self.options(without)).replace("${V}", "")
        body = self.body([]) if launcher == "salloc" else ""
        ending = self.random.choice(["", "exit 3"])
        mark = "salloc" if launcher == "salloc" else "lone"
        return (f"VARIABLES='{ALL_VARIABLES}'{PREAMBLE}"
                f"cat >job.sh <<'JOB'\necho $SLURM_JOB_ID >@DIR/ready\n"
                f"@DIR/show | sed 's/^/{mark} /'\n{body}{ending}\nJOB\n"
                f"{launcher} -Q {options} sh @DIR/job.sh </dev/null >said; echo \"status $?\"\n"
                "id=$(cat ready); echo \"id $id\"\n"
                + ("sort -o said said\n" if launcher == "srun" else ""))

    def session(self) -> str:
        launcher = self.weighted({"sbatch": 7, "srun": 2, "salloc": 1})
        return (self.batch() if launcher == "sbatch" else self.attached(launcher)) + REVIEW


def session_for(seed: int) -> str:
    """For bash. @DIR stands for the empty folder that it runs in, and @BIN for tests/bin."""
    return Generator(seed).session()
