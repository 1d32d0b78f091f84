"""With no system call that is newer than Linux 4.18. tests/portable runs every test that way."""

import os
import signal

import pytest

from harness import alive, makes_progress, program, wait_until


@pytest.fixture
def old(make_daemon, backend):
    return make_daemon(backend, {"/Gang/StrictTurns": True}, prefix=[program("old_kernel")])


def test_the_check_and_psview_name_what_is_lost(make_daemon):
    daemon = make_daemon(prefix=[program("old_kernel")])
    assert "Without pidfds" in daemon.run("old_kernel", "psched", "--check").stdout
    assert "Without pidfds" in daemon.run("psview").stdout


def test_applications_run_are_signalled_and_end(old):
    assert old.run("old_kernel", "aprun", "-q", "sh", "-c", "exit 3", check=False).returncode == 3
    job = old.launch("sh", "-c", "trap 'exit 5' USR1; echo ready; while :; do sleep 0.05; done")
    job.wait_output("ready")
    old.run("apkill", "-USR1", job.apid)
    assert job.finish(check=False).returncode == 5
    assert old.apwait(old.detach("sh", "-c", "exit 4")) == 4


def test_the_death_of_an_aprun_is_seen(old):
    job = old.launch("spin")
    pe, = old.pids(job.apid)
    old.restart()
    os.kill(job.pid, signal.SIGKILL)
    old.wait_gone(job.apid)
    assert not alive(pe)


def test_the_death_of_the_daemon_thaws(old):
    job = old.launch("spin")
    other = old.launch("-n", len(os.sched_getaffinity(0)), "spin")
    pes = old.pids(job.apid) + old.pids(other.apid)
    old.kill()
    wait_until(lambda: all(makes_progress(pe) for pe in pes), what="all of them to run")
