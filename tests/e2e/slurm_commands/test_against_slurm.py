"""The same sessions under psched's commands and under a real Slurm print and exit the same."""

import os
import re

import pytest

from harness import wait_until
from slurm_commands import NOT_THOROUGH, Slurm, two_cpus
from slurm_oracle import (
    HOST, RECORDED, RECORDED_SEEDS, answer, oracle_problem, real_slurm, skip_low_ids)

# As in PSCHED_SEEDS=100-400.
FIRST_SEED, LAST_SEED = map(int, os.environ.get("PSCHED_SEEDS", "100-129").split("-"))
VARIABLES = ("env | grep -E '^SLURM_(JOB_(NAME|NUM_NODES|USER|UID)|N(TASKS|PROCS|NODES|ODEID)|"
             "MEM_PER_|PROCID|LOCALID|GTIDS|TASKS_PER|CPUS_PER|ARRAY_TASK|STEP_NUM)' | sort")
COMPARED_KEYS = ("JobName UserId JobState Reason Restarts ExitCode TimeLimit NumNodes NumCPUs "
                 "NumTasks CPUs/Task MinMemoryNode Command WorkDir Comment StdOut StdErr").split()


@pytest.fixture(scope="module")
def real():
    if problem := NOT_THOROUGH or oracle_problem():
        pytest.skip(problem)
    with real_slurm() as slurm:
        yield slurm


@pytest.fixture
def ours(make_daemon):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    slurm = Slurm(make_daemon(settings={"/Machine/Cpus": cpus}))
    skip_low_ids(slurm)
    return slurm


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


@two_cpus
@pytest.mark.parametrize("seed", RECORDED_SEEDS)
def test_a_seeded_session_has_the_recorded_answer(ours, seed):
    assert answer(ours, seed) == (RECORDED / f"{seed}.txt").read_text()


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_a_seeded_session_is_the_same(real, ours, seed):
    assert answer(ours, seed) == answer(real, seed)


def test_a_session_of_queries_is_the_same(real, ours):
    # Only the seeded sessions, which come first, ask for these.
    real.run("scontrol", "delete", "partitionname=part")
    real.run("scontrol", "update", f"nodename={HOST}", "activefeatures=", "availablefeatures=")
    pairs = zip(transcript(ours), transcript(real), strict=True)
    differences = [f"ours:   {one}\ntheirs: {other}" for one, other in pairs if one != other]
    assert not differences, "\n".join(differences)


def test_the_accounts_have_the_same_fields_and_headings(real, ours):
    fields = sorted(real.run("sacct", "--helpformat").stdout.split())
    assert sorted(ours.run("sacct", "--helpformat").stdout.split()) == fields
    for style in ([], ["-P"], ["-p"]):
        for some in (fields[:60], fields[60:], ["JobName%20", "State%-12", "exit", "time"]):
            words = ("sacct", "-j1", *style, "-o", ",".join(some))
            assert ours.lines(*words, "--name=none") == real.lines(*words)
        for words in (("sstat", "-j9999999", *style, "-oJobID,MaxRSS,AveCPU,NTasks"),
                      ("sacctmgr", *style, "show", "qos", "normal", "format=name,priority,maxwall"),
                      ("sacctmgr", *style, "show", "user", "root")):
            assert ours.lines(*words) == real.lines(*words)
