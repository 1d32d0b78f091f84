"""sbatch, srun, squeue, scancel, sacct, sinfo and scontrol, against a real daemon."""

import re

import pytest

from harness import program
from slurm_commands import Slurm, two_cpus


def accounts(slurm, job, fields="JobID,State,ExitCode"):
    return slurm.lines("sacct", "-nXP", "-j", job, "-o", fields)


def test_a_script_is_copied_and_runs_with_its_directives(slurm):
    script = slurm.scratch / "job.sh"
    script.write_text('#!/bin/bash\n#SBATCH -H --job=first\n#SBATCH -o %x-%j.out -e err\n'
                      'echo $SLURM_JOB_ID $SLURM_JOB_NAME "$@"; echo oops >&2; exit 3\n')
    said = slurm.run("sbatch", "job.sh", "-n", ":", "b").stdout
    script.unlink()
    job = re.fullmatch(r"Submitted batch job (\d+)\n", said)[1]
    assert accounts(slurm, job) == [f"{job}|PENDING|0:0"]
    assert slurm.lines("squeue", "-h", "--me", "-o", "%i %t %R") == [f"{job} PD (JobHeldUser)"]
    slurm.run("scontrol", "release", job)
    slurm.wait_states(job, "FAILED")
    assert slurm.read(f"first-{job}.out") == f"{job} first -n : b\n"
    assert slurm.read("err") == "oops\n"
    assert slurm.lines("sacct", "-nbP", "-j", job) == [
        f"{job}|FAILED|3:0", f"{job}.batch|FAILED|3:0"]
    shown = slurm.run("scontrol", "show", "jobid", "-dd", job).stdout.split()
    assert {"JobState=FAILED", f"StdOut={slurm.scratch}/first-{job}.out"} <= set(shown)
    assert slurm.lines("squeue", "-h", "-j", job) == []


def test_wait_gives_the_status_of_a_script_from_standard_input(slurm):
    assert slurm.run("sbatch", "-W", input="#!/bin/sh\nexit 7\n", check=False).returncode == 7
    killed = slurm.run("sbatch", "-W", "--parsable", "--wrap", "kill -9 $$", check=False)
    assert killed.returncode == 1
    assert accounts(slurm, killed.stdout.strip(), "State,ExitCode") == ["FAILED|0:9"]


@pytest.mark.parametrize("end, cure", [("\r\n", "dos2unix"), ("\r", "mac2unix")])
def test_a_script_with_other_line_ends_is_refused(slurm, end, cure):
    (slurm.scratch / "job.sh").write_text("#!/bin/sh\n#SBATCH -J fit\ntrue\n", newline=end)
    result = slurm.run("sbatch", "job.sh", check=False)
    assert result.returncode == 1 and cure in result.stderr


def test_a_folder_that_is_named_after_the_job_is_made(slurm):
    job = slurm.submit("echo $SLURM_ARRAY_TASK_ID", "-W", "-a1-2", "-o", "logs/%A_%a/out")
    assert [slurm.read(f"logs/{job}_{index}/out") for index in (1, 2)] == ["1\n", "2\n"]


def test_an_array_and_what_depends_on_it(slurm):
    job = slurm.submit("echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT; "
                       "exit $SLURM_ARRAY_TASK_ID", "-H", "--array=0-3%1")
    good, bad = (slurm.submit("true", "-d", f"{kind}:{job}") for kind in ("afterok", "afternotok"))
    slurm.run("scancel", f"{job}_2")
    assert accounts(slurm, job) == [f"{job}_[0-1,3%1]|PENDING|0:0", f"{job}_2|CANCELLED|0:0"]
    assert slurm.lines("squeue", "-hrj", job, "-o%K") == ["0", "1", "3"]
    slurm.run("scontrol", "release", job)
    slurm.wait_states(bad, "COMPLETED")
    slurm.wait_states(good, "CANCELLED")
    assert accounts(slurm, job, "State,ExitCode") == [
        "COMPLETED|0:0", "FAILED|1:0", "CANCELLED|0:0", "FAILED|3:0"]
    assert slurm.read(f"slurm-{job}_3.out") == f"{job} 3 4\n"
    number, = accounts(slurm, f"{job}_1", "JobIDRaw")
    assert accounts(slurm, number) == [f"{job}_1|FAILED|1:0"]


def test_cancelling_by_name_leaves_other_jobs(slurm):
    first = slurm.submit("echo up; sleep 60", "-J", "a")
    second = slurm.submit("true", "-J", "a", "--dependency=singleton")
    other = slurm.submit("true", "--begin=now+1hour")
    slurm.wait_text(f"slurm-{first}.out", "up")
    for empty in (["--name", ""], [""], []):
        assert slurm.run("scancel", *empty, check=False).returncode == 1
    assert slurm.lines("squeue", "-ho", "%r", "-Si") == ["None", "Dependency", "BeginTime"]
    slurm.run("scancel", "--name", "a")
    slurm.wait_states(f"{first},{second},{other}", "CANCELLED", "CANCELLED", "PENDING")
    assert slurm.lines("sacct", "-nbP", "-j", first) == [
        f"{first}|CANCELLED|0:0", f"{first}.batch|CANCELLED|0:15"]


def test_a_job_requeues_itself(slurm):
    job = slurm.submit("echo run ${SLURM_RESTART_COUNT-0}; [ $SLURM_RESTART_COUNT ] || "
                       "{ trap : TERM; scontrol requeue $SLURM_JOB_ID; echo said $?; }")
    slurm.wait_states(job, "COMPLETED")
    assert re.findall(r"(?:run|said) \d+", slurm.read(f"slurm-{job}.out")) == [
        "run 0", "said 0", "run 1"]


@two_cpus
@pytest.mark.parametrize("outer", [(), ("sbatch", "-W", "-o", "log", "-n2", "--wrap")])
def test_srun_gives_each_task_its_number_and_files(slurm, outer):
    (slurm.scratch / "shared").write_text("old\n")
    script = ("set -e; srun -n2 -l --cpu-bind=q -o shared sh -c 'echo $SLURM_PROCID; printf end'; "
              "srun -n2 -u -o task-%t sh -c 'echo $SLURM_NTASKS $(nproc) >&2'; "
              f"srun -n2 -o mpi {program('hello.mpich')}; srun -l -n1 sh -c 'exit 4'")
    assert slurm.run(*(outer or ("sh", "-c")), script, check=False).returncode == 4
    assert sorted(slurm.read("shared").splitlines()) == ["0: 0", "0: end", "1: 1", "1: end"]
    assert slurm.read("task-0") == slurm.read("task-1") == "2 1\n"
    assert "rank 1 of 2" in slurm.read("mpi")


TRAP = "trap 'echo caught $0; exit 0' USR2; echo up $0; while :; do sleep 0.05; done"


@pytest.mark.parametrize("flag, caught", [("", "task"), ("B:", "script")])
def test_a_signal_comes_before_the_time_limit(slurm, flag, caught):
    (slurm.scratch / "task").write_text(TRAP)
    job = slurm.submit("trap 'echo caught script; exit 0' USR2; srun sh task & wait",
                       "-t1", f"--signal={flag}USR2@58", "-o", "log")
    slurm.wait_states(job, "COMPLETED")
    assert re.findall(r"caught (\w+)", slurm.read("log")) == [caught]


def test_scancel_signals_the_tasks_or_the_script(slurm):
    (slurm.scratch / "task").write_text(TRAP)
    job = slurm.submit(f"srun sh task; {TRAP}", "-o", "log")
    slurm.wait_text("log", "up task")
    slurm.run("scancel", job, "--signal", "USR2")
    slurm.wait_text("log", "caught task\nup ")
    slurm.run("scancel", "-b", "-s", "USR2", job)
    slurm.wait_states(job, "COMPLETED")


def test_what_cannot_be_honoured_is_named(slurm):
    quiet = slurm.run("sbatch", "-p", "short", "-A", "a", "-q", "b", "-C", "c", "--tmp=1G",
                      "--mail-type=END", "--wrap", "true")
    assert quiet.stderr == ""
    merged = slurm.lines("sh", "-c", "sbatch --gres=tmp:1 --wrap true 2>&1")
    assert merged[0].startswith("Submitted") and "warning: --gres=tmp:1 is ignored" in merged[1]
    refused = slurm.run("sbatch", "--nodes=2", "--wrap", "true", check=False)
    assert refused.returncode == 1 and "--nodes" in refused.stderr
    unknown = slurm.run("squeue", "-j", 999, check=False)
    assert unknown.returncode == 1 and "Invalid job id specified" in unknown.stderr
    assert slurm.lines("squeue", "-h", "-j", "998,999") == []


def test_messages_name_slurms_options(slurm):
    (slurm.scratch / "limits").write_text("default user_cpus=1 user_mem=100m\n")
    slurm.daemon.psmgr(f"set /Global/LimitsFile {slurm.scratch}/limits")
    for words in (["-c", 9999], ["--mem=999T"], ["--mem=200"], ["-n2"]):
        for command in (["sbatch", *words, "--wrap=true"], ["srun", *words, "true"]):
            said = slurm.run(*command, check=False).stderr
            assert re.search("--(mem|ntasks)", said) and not re.search(r" -[dmn]\b|PE|aprun", said)


def test_a_job_answers_to_the_partition_that_it_asked_for(slurm):
    job = slurm.submit("echo $SLURM_JOB_PARTITION; sleep 60", "-p", "short", "-o", "log")
    slurm.wait_text("log", "short\n")
    for name, found in (("short", [f"{job} short"]), ("psched", [f"{job} short"]), ("long", [])):
        assert slurm.lines("squeue", "-hp", name, "-o", "%i %P") == found
    slurm.run("scancel", "-p", "short")
    slurm.wait_states(job, "CANCELLED")
    assert slurm.lines("sacct", "-nXPr", "short", "-o", "JobID") == [job]


def test_an_arrays_last_task_has_its_id_and_its_own_steps(slurm):
    job = slurm.submit("srun -J s$SLURM_ARRAY_TASK_ID printenv SLURM_JOB_ID", "-Wa4,7", "-o", "%j")
    first = int(job) + 1
    assert (slurm.read(str(first)), slurm.read(job)) == (f"{first}\n", f"{job}\n")
    assert slurm.lines("sacct", "-nP", "-j", f"{job}.0", "-o", "JobID,JobIDRaw,JobName") == [
        f"{job}_4.0|{first}.0|s4", f"{job}_7.0|{job}.0|s7"]


def test_sacctmgr_answers_what_tools_ask(slurm):
    user, = slurm.lines("id", "-un")
    slurm.submit("true", "-W", "-A", "proj")
    listed = slurm.run("sacctmgr", "-n", "-s", "list", "user", user, "format=account%256").stdout
    assert sorted(listed.split()) == sorted([user, "proj"])
    assert slurm.lines("sacctmgr", "-nP", "show", "qos", "format=name,maxwall") == ["normal|"]
    assert slurm.lines("sacctmgr", "-np", "list", "cluster", "format=cluster") == ["psched|"]
    assert slurm.lines("sacctmgr", "-P", "show", "assoc", "where", f"user={user}", "account=new",
                       "format=account,user,qos") == ["Account|User|QOS", f"new|{user}|normal"]
    assert slurm.run("sacctmgr", "add", "user", "ann", check=False).returncode == 1


def test_the_host_and_its_partitions(make_daemon):
    slurm = Slurm(make_daemon(settings={"/Partition/small/Nodes": 0}))
    assert slurm.lines("sinfo", "-o", "%P") == ["PARTITION", "psched*", "small"]
    job = slurm.submit("scontrol show hostnames; echo $SLURM_JOB_PARTITION", "-Wp", "small")
    assert slurm.read(f"slurm-{job}.out").split() == [*slurm.lines("sinfo", "-ho%N"), "small"]
    assert "ClusterName             = psched" in slurm.lines("scontrol", "show", "config")


def test_a_personal_daemon_is_started_and_found_from_inside_a_job(make_daemon):
    slurm = Slurm(make_daemon(boot=False))
    (slurm.scratch / "sub").mkdir()
    slurm.submit("squeue -ho %T; echo $A$B", "-W", "--export=A=1", "-D", "sub", "-o", "log")
    assert slurm.read("sub/log") == "RUNNING\n1\n"
