"""The same session under psched's commands and under a real Slurm prints and exits the same."""

import os
import re
import subprocess
import tempfile

import pytest

from cluster import cluster_problem
from harness import SOURCE, wait_until
from slurm_commands import NOT_THOROUGH, Slurm

PROBLEM = NOT_THOROUGH or cluster_problem() or ""
pytestmark = pytest.mark.skipif(bool(PROBLEM), reason=PROBLEM)

# So that no id is also a count or a status in the output.
FIRST_ID = 500
VARIABLES = ("env | grep -E '^SLURM_(JOB_(NAME|NUM_NODES|USER|UID)|N(TASKS|PROCS|NODES|ODEID)|"
             "MEM_PER_|PROCID|LOCALID|GTIDS|TASKS_PER|CPUS_PER|ARRAY_TASK|STEP_NUM)' | sort")
COMPARED_KEYS = ("JobName UserId JobState Reason Restarts ExitCode TimeLimit NumNodes NumCPUs "
                 "NumTasks CPUs/Task MinMemoryNode Command WorkDir Comment StdOut StdErr").split()


@pytest.fixture
def real_prefix():
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", "PREEMPT": "OFF"}
    with tempfile.TemporaryDirectory(prefix="psched-slurm.", dir="/tmp") as folder:
        # It has no database, so sacct has only this log to read.
        env["SLURM_EXTRA"] = (f"JobCompType=jobcomp/filetxt\nJobCompLoc={folder}/completed\n"
                              f"FirstJobId={FIRST_ID}")
        try:
            subprocess.run([SOURCE / "scripts/slurm-up", folder], env=env, check=True)
            yield (f"{folder}/in",)
        finally:
            subprocess.run([SOURCE / "scripts/slurm-down", folder], env=env, check=False)


class Transcript:
    """Each command's status and output, without what is the cluster's own: ids, names, times."""

    def __init__(self, slurm):
        self.slurm = slurm
        self.entries = []
        self.names = {slurm.lines("sinfo", "-ho%N")[0]: "HOST", str(slurm.scratch): "DIR",
                      slurm.lines("sinfo", "-ho%R")[0]: "PART"}

    def plain(self, text):
        for own, name in self.names.items():
            # In a column, the blanks before it depend on its length.
            text = re.sub(rf" *(?<!\w){re.escape(own)}(?![a-zA-Z\d])(\*?) *", rf" {name}\1 ", text)
        return text

    def note(self, *argv, view=lambda text: text, **options):
        result = self.slurm.run(*argv, check=False, timeout=60, **options)
        self.entries.append((argv[0], result.returncode, self.plain(view(result.stdout))))

    def submit(self, name, command, *options):
        job = self.slurm.submit(command, "-J", name, *options)
        self.names[job] = name.upper()
        return job


def job_keys(text):
    return " ".join(word for word in text.split() if word.split("=")[0] in COMPARED_KEYS)


def without_numbers(text):
    return re.sub(r"\d+", "N", text)


def in_order(text):
    return "\n".join(sorted(text.splitlines()))


def note_listings(log):
    slurm, note = log.slurm, log.note
    failed = log.submit("failed", "exit 3", "--mem=100")
    slurm.wait_states(failed, "FAILED")
    running = log.submit("running", "sleep 300", "-t", "1-2:03:04", "--mem=1G", "--comment=hi")
    waiting = log.submit("waiting", "true", "-d", f"afterok:{running}")
    later = log.submit("later", "true", "--begin=now+1hour")
    array = log.submit("array", "true", "-H", "-a", "1-5%2")
    slurm.wait_states(running, "RUNNING")
    everything = ",".join((failed, running, waiting, later, array))
    wait_until(lambda: "None" not in slurm.lines("squeue", "-ho%r", "-tPD"))
    note("squeue", "-Si", "-tPD")
    note("squeue", "-Si", "-tPD", "-lr", view=lambda text: text.split("\n", 1)[1])
    note("squeue", "-Si", "-tall", "-j", everything, "-o", "%i|%F|%K|%.3j|%t|%9T|%l|%D|%C|%m|%N|"
         "%R|%r|%P|%u|%U|%E|%Z|%o|%k|%a|%B|%n")
    note("squeue", "-Si", "--states=F,R", "-O", "name:8,state:.12,exit_code,numtasks:3|,username")
    note("squeue", "--noh", "--job", f"{array}_3", "-o%i")
    note("squeue", "-h", "--me", "-nlater", "-o%j", "-t", "PD,R,S,CG,CF,ST,RQ,RS,SI,SO,RD,RF,RH")
    for ids in (failed, "99999", "99998,99999", "abc"):
        note("squeue", "-j", ids)
    for job in (failed, running, later, "99999"):
        note("scontrol", "show", "job", job, view=job_keys)
    for verb, job in (("hold", "99999"), ("release", failed), ("requeue", waiting),
                      ("hold", later)):
        note("scontrol", verb, job)
    for words in (["99999"], [failed], [], ["abc"], ["-sUSR1", failed], [f"{array}_2"], [running]):
        note("scancel", *words)
    slurm.wait_states(running, "CANCELLED")
    note("squeue", "-j", array, "-o%i")
    note("scontrol", "-o", "show", "job", running, view=job_keys)
    slurm.cancel_all()


def note_runs(log):
    slurm, note = log.slurm, log.note
    for command in ("true", "exit 3", "kill -9 $$"):
        note("sbatch", "--wait", "--wrap", command, view=without_numbers)
        note("srun", "sh", "-c", command)
    for words in (["--bogus"], ["-tx", "--wrap=true"], ["missing"], ["--wrap=true", "x"], []):
        note("sbatch", *words, input="no interpreter\n")
    note("srun", "missing")
    note("srun", "-n2", "-l", "sh", "-c", VARIABLES, view=in_order)
    for options in (["-n2", "--mem=100"], ["-c2", "--mem-per-cpu=50"], ["-a4-8:2"]):
        slurm.submit(VARIABLES, "-W", "-o", "%x-%a-%t-%s-%q", *options)
        note("sh", "-c", "tail -n 99 wrap-*; rm wrap-*")
    slurm.submit(f'srun -l sh -c "{VARIABLES}"', "-W", "-n2", "-o", "step")
    note("sort", "step")


def note_host(log):
    note = log.note
    partition = log.slurm.lines("sinfo", "-ho%R")[0]
    for words in ([], ["-s"], ["-N"], ["-o", "%P|%a|%l|%D|%T|%c|%C|%F|%G|%f"], ["-Ocpus,nodes"]):
        note("sinfo", "-p", partition, *words)
    for words in (["show", "hostnames", "a[01-03,7],b"], ["show", "partition", "x"],
                  ["show", "node", "x"], ["bogus"]):
        note("scontrol", *words)


def transcript(slurm):
    log = Transcript(slurm)
    note_listings(log)
    note_host(log)
    note_runs(log)
    return log.entries


def test_a_session_is_the_same(make_daemon, real_prefix):
    slurm = Slurm(make_daemon())
    slurm.run("scancel", slurm.submit("true", "-H", f"--array=1-{FIRST_ID}"))
    ours = transcript(slurm)
    theirs = transcript(Slurm(make_daemon(boot=False), real_prefix))
    differences = [f"ours:   {one}\ntheirs: {other}"
                   for one, other in zip(ours, theirs, strict=True) if one != other]
    assert not differences, "\n".join(differences)


def test_sacct_has_the_same_headings(make_daemon, real_prefix):
    fields = ("-o", "JobID,JobName%20,User,Partition,State%-12,Start,End,NNodes,NodeList,Timelimit")
    slurm, real = Slurm(make_daemon()), Slurm(make_daemon(boot=False), real_prefix)
    real.submit("true", "-W")
    for style in ([], ["-P"], ["-p"]):
        ours = slurm.lines("sacct", *style, *fields)
        assert ours == real.lines("sacct", "--completion", *style, *fields)[:len(ours)]
