"""Every process of an application gets SIGTERM once, and then the whole time of grace."""

import os
import sys

import pytest

from harness import alive, wait_until
from slurm_commands import Slurm

# Takes longer to save than the quarter of a second that processes get to end by themselves.
SAVER = """
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
with open("starting", "w") as file:
    file.write(str(os.getpid()))
os.rename("starting", "ready")
signal.sigwait([signal.SIGTERM])
again = signal.sigtimedwait([signal.SIGTERM], float(os.environ.get("SAVING", 0.8)))
print("saving", flush=True)
with open("saved", "w") as file:
    file.write("twice" if again else "once")
"""
SAVE = f"{sys.executable} -S saver.py"
UNTIL_READY = "until [ -e ready ]; do sleep 0.02; done"


def prepare(daemon):
    (daemon.scratch / "saver.py").write_text(SAVER)


def saver_pid(daemon):
    wait_until((daemon.scratch / "ready").exists)
    return int((daemon.scratch / "ready").read_text())


def saved(daemon):
    path = daemon.scratch / "saved"
    return path.exists() and path.read_text()


@pytest.mark.parametrize("wrapper", ["", "setsid", "aprun -q"])
def test_a_program_saves_though_its_shell_dies_at_once(daemon, backend, wrapper):
    prepare(daemon)
    job = daemon.launch("sh", "-c", f"{wrapper} {SAVE}; echo never")
    saver_pid(daemon)
    daemon.run("apkill", job.apid)
    assert job.finish(check=False).returncode == 143
    assert saved(daemon) == "once"


def test_a_time_limit_reaches_a_process_in_another_session(daemon):
    prepare(daemon)
    script = f"trap : TERM; setsid {SAVE} & until [ -s saved ]; do sleep 0.02; done"
    daemon.aprun("--time", 2, "sh", "-c", script, check=False)
    assert saved(daemon) == "once"


def test_what_a_pe_leaves_behind_is_warned_too(daemon):
    prepare(daemon)
    daemon.aprun("sh", "-c", f"{SAVE} & {UNTIL_READY}")
    assert saved(daemon) == "once"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_the_others_get_the_whole_grace_when_a_pe_fails(daemon):
    prepare(daemon)
    daemon.aprun("sh", "-c", f"{SAVE}; echo never", ":", "sh", "-c", f"{UNTIL_READY}; exit 1",
                 env={"SAVING": 2.5}, check=False)
    assert saved(daemon) == "once"


def test_a_labelled_task_can_still_write_while_it_saves(daemon):
    prepare(daemon)
    slurm = Slurm(daemon)
    job = slurm.submit(f"srun -l sh -c '{SAVE}; echo never'; echo never", "-o", "out")
    saver_pid(daemon)
    slurm.run("scancel", job)
    daemon.apwait(job)
    assert saved(daemon) == "once" and "0: saving\n" in slurm.read("out")


def test_the_grace_is_the_sites_and_then_ends(make_daemon):
    daemon = make_daemon(settings={"/Gang/KillGraceSeconds": 1})
    prepare(daemon)
    daemon.aprun("sh", "-c", f"{SAVE} & {UNTIL_READY}", env={"SAVING": 4})
    assert not alive(saver_pid(daemon)) and not saved(daemon)
