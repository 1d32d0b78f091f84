"""What a batch script finds: itself, its CPUs, its memory, and time to end."""

import os
import sys
from pathlib import Path

import pytest

from harness import BUILD, program, wait_until
from slurm_commands import Slurm, two_cpus

HOG = f"{sys.executable} -c 'import time; held = b\"x\" * 150_000_000; time.sleep({{}})'"
CPUS = "sh -c 'echo $(nproc) ${OMP_NUM_THREADS-unset}'"


def run_script(slurm, text, *options, **more):
    (slurm.scratch / "job").write_text(text)
    slurm.run("sbatch", "-W", "-o", "log", *options, "job", **more)
    return slurm.read("log").splitlines()


def test_the_script_is_a_file_that_only_its_owner_can_reach(slurm):
    text = ('#!/bin/sh\n[ "$1" ] && exec echo "$1"\ncmp "$0" job; "$0" again; srun "$0" task\n'
            'stat -c %a "${0%/*}"; echo "$0"\n')
    *said, path = run_script(slurm, text)
    assert said == ["again", "task", "700"]
    wait_until(lambda: not Path(path).parent.exists(), what="the script's folder to go")


def test_the_script_goes_when_its_runner_is_killed(slurm):
    slurm.submit("echo $0 $(ps -o ppid= -p $PPID); sleep 60", "-o", "log")
    slurm.wait_text("log", "\n")
    path, runner = slurm.read("log").split()
    os.kill(int(runner), 9)
    wait_until(lambda: not Path(path).parent.exists(), what="the script's folder to go")


def test_a_python_script_can_spawn_itself(slurm):
    assert run_script(slurm, f"""#!{sys.executable} -u
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(abs, [-3]))
""") == ["3"]


@pytest.mark.parametrize("first_line, options", [
    ("#!/bin/bash -l", []), ("#!/bin/bash --login", []), ("#!/bin/sh -el", []),
    ("#!/bin/sh", ["--export=NONE"]), ("#!/bin/sh", ["--export=MARK"])])
def test_a_login_has_its_profile_and_still_finds_srun(slurm, first_line, options):
    (slurm.scratch / ".profile").write_text("export PATH=/usr/bin:/bin SET=yes; echo noise >&2\n")
    text = f"{first_line}\necho $SET $(basename $0); readlink -f $(command -v srun)"
    said = run_script(slurm, text, *options, env={"HOME": slurm.scratch})
    assert said[-2:] == ["yes slurm_script", program("psched_slurm")]
    assert ("noise" in said) == (not options)


@two_cpus
@pytest.mark.parametrize("launcher, each", [
    ("srun", "1"), ("mpirun.openmpi", "1"), ("mpiexec.mpich", "2"),
    (BUILD / "mpi/bin/mpirun", "1")])
def test_each_launcher_starts_the_jobs_tasks_on_its_cpus(backend, slurm, launcher, each):
    if os.cpu_count() > 2 and backend == "signals" and launcher == "mpirun.openmpi":
        each = "2"  # With no cpuset it is not let bind them.
    assert run_script(slurm, f"#!/bin/sh\n{launcher} {CPUS}", "-n2") == [f"{each} unset"] * 2


@two_cpus
def test_more_ranks_than_cpus_stay_in_the_job(slurm):
    ranks = f"{BUILD}/mpi/bin/mpirun -n 3 sh -c 'echo $ALPS_APP_ID $(nproc)'"
    job = slurm.submit(ranks, "-W", "-o", "log")
    assert slurm.read("log") == f"{job} 1\n" * 3


@two_cpus
def test_a_jobs_cpus_stay_its_own_in_a_crowd(make_daemon):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    slurm = Slurm(make_daemon(settings={"/Machine/Cpus": cpus}))
    spin = "until [ -e stop ]; do :; done; nproc"
    plain = [slurm.daemon.launch("sh", "-c", spin) for _ in range(2)]
    job = slurm.submit(spin, "-o", "log")
    pids = [slurm.daemon.pids(each.apid)[0] for each in plain]
    wait_until(lambda: any(len(os.sched_getaffinity(pid)) == 2 for pid in pids), 20,
               "a PE to float")
    (slurm.scratch / "stop").touch()
    slurm.wait_states(job, "COMPLETED")
    assert [slurm.read("log")] + [each.finish().stdout for each in plain] == ["1\n"] * 3


def test_an_exclusive_job_has_the_machine_to_itself(slurm):
    first = slurm.submit("nproc; until [ -e stop ]; do sleep 0.05; done",
                         "--exclusive", "-o", "log")
    slurm.wait_text("log", f"{slurm.lines('sinfo', '-ho%c')[0]}\n")
    second = slurm.submit("test -e stop")
    wait_until(lambda: slurm.lines("squeue", "-hj", second, "-o%r") == ["Resources"])
    (slurm.scratch / "stop").touch()
    slurm.wait_states(f"{first},{second}", "COMPLETED", "COMPLETED")


def test_outgrowing_mem_kills_only_the_process_that_did(backend, slurm):
    script = f"sleep 60 & {HOG.format(60)}; echo hog $?; kill $! && echo bystander lives"
    ran = slurm.run("sbatch", "--parsable", "-W", "--mem=80", "-o", "log", "--wrap", script,
                    check=False)
    job = ran.stdout.strip()
    assert ran.returncode == 1
    assert slurm.read("log").endswith("hog 137\nbystander lives\n")
    assert f"Detected 1 oom-kill event(s) in StepId={job}.batch" in slurm.read("log")
    assert slurm.accounts(job) == ["J|OUT_OF_MEMORY|0:125", "J.batch|OUT_OF_MEMORY|0:125"]
    slurm.daemon.restart()
    slurm.wait_states(job, "OUT_OF_MEMORY")


@two_cpus
def test_tasks_share_their_jobs_memory(slurm):
    slurm.run("srun", "-n2", "--mem=200", "sh", "-c", f"[ $SLURM_PROCID = 1 ] || {HOG.format(0.5)}")
    both = slurm.run("srun", "-n2", "--mem=200", "sh", "-c", HOG.format(5), check=False)
    assert both.returncode == 137
    assert slurm.lines("sacct", "-nXP", "-o", "State") == ["COMPLETED", "OUT_OF_MEMORY"]


def test_a_step_keeps_to_its_own_mem(slurm):
    job = slurm.submit(f"srun --mem=80 {HOG.format(60)}; echo $?; srun --mem=1G true; echo $?",
                       "-W", "--mem=500", "-o", "log")
    assert [line for line in slurm.read("log").split("\n") if line.isdigit()] == ["137", "1"]
    assert slurm.accounts(job) == [
        "J|COMPLETED|0:0", "J.batch|COMPLETED|0:0", "J.0|OUT_OF_MEMORY|0:125"]


def test_a_handler_has_slurms_time_of_grace(make_daemon):
    slurm = Slurm(make_daemon(settings={"/Gang/KillGraceSeconds": 0}))
    assert "KillWait                = 30 sec" in slurm.lines("scontrol", "show", "config")
    job = slurm.submit("trap 'until [ -e go ]; do sleep 0.05; done; sleep 0.5; echo saved; "
                       "exit' TERM; echo up; sleep 60 & wait", "-o", "log")
    slurm.wait_text("log", "up")
    slurm.run("scancel", job)
    slurm.wait_states(job, "COMPLETING")
    assert slurm.accounts(job, "State")[0] == "CANCELLED"
    (slurm.scratch / "go").touch()
    slurm.wait_states(job, "CANCELLED")
    assert f"*** JOB {job} ON " in slurm.read("log") and slurm.read("log").endswith("saved\n")
