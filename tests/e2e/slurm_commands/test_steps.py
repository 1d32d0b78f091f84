"""srun's steps, and the jobs that srun and salloc make."""

import re
import signal
import sys

import pytest

from harness import alive, makes_progress, program, wait_until
from slurm_commands import two_cpus

UNTIL_GO = "sh -c 'echo up; until [ -e go ]; do sleep 0.05; done'"


@two_cpus
@pytest.mark.parametrize("options, most", [("-n1", 1), ("-n1 --exact", 2), ("-n1 --overlap", 6)])
def test_steps_wait_for_each_other(slurm, options, most):
    # The first ones stay until they have seen each other.
    task = (f"echo + >>trace; until [ $(grep -c + trace) -ge {most} ]; do sleep 0.05; done; "
            "echo - >>trace")
    job = slurm.submit(f"for i in 1 2 3 4 5 6; do srun {options} sh -c '{task}' & done; wait",
                       "-Wn2")
    signs = slurm.read("trace").split()
    assert max(signs[:end].count("+") - signs[:end].count("-") for end in range(13)) == most
    assert slurm.accounts(job, "JobID,State")[2:] == [f"J.{step}|COMPLETED" for step in range(6)]
    assert len(slurm.daemon.run("psview", "--history", "--json").stdout.split('"apid"')) == 2


def test_steps_go_on_waiting_across_a_restart(slurm):
    job = slurm.submit(f"srun {UNTIL_GO} & until grep -q up log; do sleep 0.05; done; "
                       "srun test -e go && wait", "-o", "log")
    slurm.wait_text("log", "step creation temporarily disabled")
    slurm.daemon.restart()
    assert slurm.run("srun", "--jobid", job, "-I", "true", check=False).returncode == 1
    (slurm.scratch / "go").touch()
    slurm.wait_states(job, "COMPLETED")
    assert slurm.accounts(job)[2:] == ["J.0|COMPLETED|0:0", "J.1|COMPLETED|0:0"]


def test_a_step_is_listed_measured_and_cancelled_alone(slurm):
    work = ("import time; held = b'x' * 100_000_000\nwhile time.process_time() < 1.1: pass\n"
            "print('up', flush=True); time.sleep(60)")
    (slurm.scratch / "work.py").write_text(work)
    job = slurm.submit(f"srun -J work {sys.executable} work.py; echo status $?", "-o", "log")
    slurm.wait_text("log", "up")
    assert slurm.lines("squeue", "-hs", "-o", "%i %j") == [f"{job}.0 work", f"{job}.batch batch"]
    line, = slurm.lines("sstat", "-nP", "--noconvert", "-j", job, "-o", "JobID,MaxRSS,AveCPU")
    name, size, time = line.split("|")
    assert (name, time) == (f"{job}.0", "00:00:01")
    assert 97_000 < int(size.removesuffix("K")) < 130_000
    assert slurm.lines("sstat", "-anP", "-j", job, "-o", "JobID") == [f"{job}.batch", f"{job}.0"]
    slurm.run("scancel", f"{job}.0")
    slurm.wait_states(job, "COMPLETED")
    assert slurm.read("log").endswith("status 137\n")
    whole, script, step = (line.split("|") for line in slurm.lines(
        "sacct", "-nP", "--units=M", "-j", job, "-o", "State,MaxRSS,TotalCPU"))
    assert step[0] == "CANCELLED" and 95 < float(step[1].removesuffix("M")) < 130
    assert [each[2][:5] for each in (whole, script, step)] == ["00:01", "00:00", "00:01"]


def test_a_lone_srun_is_a_job(backend, slurm):
    srun = slurm.start("srun", "-J", "lone", "-p", "short",
                       "sh", "-c", "echo $SLURM_JOB_ID >id; exec sleep 60")
    slurm.wait_text("id", "\n")
    job = slurm.read("id").strip()
    slurm.daemon.restart()
    assert slurm.lines("squeue", "-ho", "%i %j %P %T") == [f"{job} lone short RUNNING"]
    after = slurm.submit("true", "-d", f"afterany:{job}")
    slurm.run("scancel", job)
    ended = srun.finish(check=False)
    assert ended.returncode == 143 and f"*** STEP {job}.0 ON" in ended.stderr
    slurm.wait_states(after, "COMPLETED")
    assert slurm.accounts(job) == ["J|CANCELLED|0:0", "J.0|CANCELLED|0:15"]


def test_a_lone_srun_that_waits_is_pending(slurm):
    slurm.submit(UNTIL_GO, "--exclusive", "-o", "log")
    slurm.wait_text("log", "up")
    assert "busy" in slurm.run("srun", "-I", "true", check=False).stderr
    srun = slurm.start("srun", "-J", "lone", "true")
    wait_until(lambda: slurm.lines("squeue", "-hn", "lone", "-o%T %r") == ["PENDING Resources"])
    slurm.run("scancel", "-n", "lone")
    ended = srun.finish(check=False)
    assert ended.returncode == 143 and "queued and waiting" in ended.stderr


def test_a_step_from_outside_is_stopped_and_ended_with_its_job(backend, slurm):
    said = slurm.run("salloc", "--no-shell", "--mem=80").stderr
    job = re.fullmatch(r"salloc: Granted job allocation (\d+)\n", said)[1]
    nested = "echo $SLURM_JOB_ID.$SLURM_STEP_ID $(nproc); srun printenv SLURM_STEP_ID"
    assert slurm.lines("srun", "--jobid", job, "sh", "-c", nested) == [f"{job}.0 1", "1"]
    hog = "import time; held = b'x' * 150_000_000; time.sleep(60)"
    greedy = slurm.run("srun", "--jobid", job, sys.executable, "-c", hog, check=False)
    assert greedy.returncode == 137
    srun = slurm.start("srun", "--jobid", job, "sh", "-c", "echo $$ >pid; while :; do :; done")
    slurm.wait_text("pid", "\n")
    pid = int(slurm.read("pid"))
    slurm.daemon.restart()
    slurm.daemon.psmgr(f"suspend {job}")
    wait_until(lambda: not makes_progress(pid), what="the step to stop")
    slurm.daemon.psmgr(f"resume {job}")
    wait_until(lambda: makes_progress(pid), what="the step to go on")
    slurm.run("scancel", job)
    assert srun.finish(check=False).returncode in (128 + signal.SIGTERM, 128 + signal.SIGKILL)
    assert not alive(pid)
    assert "has ended" in slurm.run("srun", "--jobid", job, "true", check=False).stderr


@pytest.mark.parametrize("line", [
    "salloc", "srun --pty $SHELL",
    "srun --jobid $(salloc --no-shell 2>&1 | tr -dc 0-9) --pty $SHELL"])
def test_an_interactive_shell_has_job_control(slurm, line):
    (slurm.scratch / "shell").write_text("#!/bin/sh\nexec bash --norc --noediting\n")
    (slurm.scratch / "shell").chmod(0o755)
    terminal = slurm.daemon.terminal(*slurm.prefix, "bash", "--norc", "--noediting", "-i",
                                     env={"SHELL": slurm.scratch / "shell"})
    terminal.type(f"{line}; echo left with $?\n")
    terminal.type("echo job ${SLURM_JOB_ID:+yes}; srun sh -c 'echo step $((1+1)); exec sleep 60'\n")
    terminal.expect("job yes")
    terminal.expect("step 2")
    terminal.type("\x03")
    terminal.expect(r"\$ $")
    terminal.type("echo still ${SLURM_JOB_ID:+inside}; exit 3\n")
    terminal.expect("still inside")
    terminal.expect("left with 3")


@two_cpus
def test_every_task_reads_the_input_and_one_that_does_not_holds_nobody_up(slurm):
    assert slurm.lines("srun", "-n2", "wc", "-c", input="x" * 3_000_000) == ["3000000"] * 2
    reader = "[ $SLURM_PROCID = 0 ] && { wc -c; touch go; }; until [ -e go ]; do sleep 0.05; done"
    ran = slurm.run("sh", "-c", f"head -c 100000000 /dev/zero | srun -n2 sh -c '{reader}'")
    assert ran.stdout == "100000000\n" and "--input=0" in ran.stderr


@two_cpus
def test_a_failed_task_ends_the_others_only_if_they_need_it(slurm):
    def status(*words):
        return slurm.run("srun", "-n2", *words, check=False).returncode

    first_fails = "[ $SLURM_PROCID = 0 ] && exit 3; "
    assert status("sh", "-c", first_fails + "sleep 1; exit 4") == 4
    assert status("-K", "sh", "-c", first_fails + "exec sleep 60") == 143
    assert status("-W1", "sh", "-c", "[ $SLURM_PROCID = 0 ] || exec sleep 60") == 143
    assert status("sh", "-c", first_fails + f"exec {program('hello.mpich')}") == 3
