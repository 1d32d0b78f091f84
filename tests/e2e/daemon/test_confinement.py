"""Applications and their submitters' cgroups, under v1. tests/host has the same for v2."""

import contextlib
import os
from pathlib import Path

import pytest

from gangs import ONE_CPU
from harness import backend_problem, controller_problem, cpu_seconds, makes_progress, wait_until
from host import own_legacy_group, own_unified_group

pytestmark = [pytest.mark.root, pytest.mark.asan]
ANN = 61001
FORK_TEN = "for (1 .. 10) { $p = fork // last; $p or sleep 1, exit; ++$n } print $n"


@pytest.fixture(params=["cgroup2", "cgroup1"])
def cgroups(request):
    if problem := backend_problem(request.param):
        pytest.skip(problem)
    return request.param


@contextlib.contextmanager
def new_group(parent, *settings):
    """Yields the group, with each (file, value) written."""
    if parent is None:
        pytest.skip("that hierarchy is not mounted")
    group = parent / f"psched.test{os.getpid()}"
    group.mkdir()
    try:
        for file, value in settings:
            (group / file).write_text(str(value))
        yield group
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def inside(group, uid=0):
    return ("sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh",
            "setpriv", "--reuid", uid, "--regid", uid, "--clear-groups")


def output_of_job(daemon, controller, settings, *command, uid=0):
    """It starts after a power cut, when the group that it was submitted from has gone."""
    with new_group(own_legacy_group(controller), *settings) as group:
        job = daemon.run(*inside(group, uid), "aprun", "-q", "--detach", "--hold", "--output",
                         "out", *command, env=daemon.environment(uid)).stdout.strip()
    daemon.lose_power()
    daemon.boot()
    daemon.psmgr(f"release {job}")
    daemon.apwait(job)
    return (daemon.scratch / "out").read_text()


@pytest.mark.parametrize("uid", [0, ANN])
def test_a_detached_job_keeps_a_limit_on_tasks(make_daemon, cgroups, uid):
    forked = output_of_job(make_daemon(cgroups), "pids", [("pids.max", 6)], "perl", "-e", FORK_TEN,
                           uid=uid)
    assert forked == "4"


def test_no_task_of_an_array_loses_the_mirror_to_another_that_ends(make_daemon, cgroups):
    daemon = make_daemon(cgroups)
    with new_group(own_legacy_group("pids"), ("pids.max", 100)) as group:
        job = daemon.run(*inside(group, ANN), "aprun", "--detach", "--array", "1-150", "--output",
                         "/dev/null", "grep", "pids:.*/from-", "/proc/self/cgroup",
                         env=daemon.environment(ANN)).stdout.strip()
    assert daemon.apwait(job, timeout=120) == 0
    assert "could not be made" not in daemon.log()


def test_a_detached_job_keeps_device_rules(make_daemon, cgroups):
    rules = [("devices.deny", "a"), ("devices.allow", "c 1:3 rw"), ("devices.allow", "c 1:9 r")]
    said = output_of_job(make_daemon(cgroups), "devices", rules, "env", "LC_ALL=C", "head", "-qc0",
                         "/dev/null", "/dev/zero", "/dev/urandom")
    assert said == "head: cannot open '/dev/zero' for reading: Operation not permitted\n"


def test_a_job_gets_no_forbidden_device_as_its_output(make_daemon, cgroups):
    daemon = make_daemon(cgroups)
    rules = [("devices.deny", "a"), ("devices.allow", "c 1:* rw")]
    with new_group(own_legacy_group("devices"), *rules) as group:
        job = daemon.run(*inside(group), "aprun", "--detach", "--hold", "--output", "out", "true")
    (daemon.scratch / "out").unlink(missing_ok=True)
    (daemon.scratch / "out").symlink_to("/dev/ptmx")
    daemon.psmgr(f"release {job.stdout.strip()}")
    assert daemon.apwait(job.stdout.strip()) == 1
    assert "has device rules" in daemon.job(job.stdout.strip())["ending"]


def test_a_detached_job_keeps_a_quota(make_daemon, cgroups):
    quota = [("cpu.cfs_period_us", 50_000), ("cpu.cfs_quota_us", 10_000)]
    used = output_of_job(make_daemon(cgroups), "cpu", quota, "perl", "-e",
                         "$SIG{ALRM} = sub { print +(times)[0]; exit }; alarm 1; 1 while 1")
    assert float(used) < 0.4


def test_an_application_under_a_quota_gets_its_share_by_turns(make_daemon, cgroups):
    if problem := controller_problem(cgroups, "cpu"):
        pytest.skip(problem)
    daemon = make_daemon(cgroups, {**ONE_CPU, "/Gang/SliceMs": 50})
    with new_group(own_legacy_group("cpu"), ("cpu.cfs_quota_us", 400_000)) as group:
        usual = daemon.launch("-q", "spin")
        humble = daemon.start(*inside(group), "aprun", "-q", "--priority", -2, "spin")
        apid = wait_until(lambda: daemon.apid_after(usual.apid))
        pes = [daemon.pids(each)[0] for each in (usual.apid, apid)]
        assert str(pes[1]) in (group / "cgroup.procs").read_text().split()
        assert daemon.app(apid)["treatment"]["decided_by"] == "kernel"
        assert f"Application {apid} takes turns" in daemon.run("psview").stdout

        before = [cpu_seconds(pe) for pe in pes]
        wait_until(lambda: cpu_seconds(pes[0]) > before[0] + 2, 60)
        assert 0.3 < cpu_seconds(pes[1]) - before[1] < 0.9
        humble.kill()


def test_a_process_that_leaves_its_apteam_is_brought_back(make_daemon, cgroups):
    daemon = make_daemon(cgroups)
    parent = own_unified_group() if cgroups == "cgroup2" else own_legacy_group("freezer")
    with new_group(parent) as elsewhere:
        leave = f"echo $$ >{elsewhere}/cgroup.procs; echo $$; exec spin"
        job = daemon.launch("sh", "-c", f"(sh -c '{leave}' &); sleep 600")
        stray = int(job.wait_output(r"(\d+)\n")[1])
        wait_until(lambda: not (elsewhere / "cgroup.procs").read_text())
        daemon.psmgr(f"suspend {job.apid}")
        assert not makes_progress(stray)
        daemon.run("apkill", "-KILL", job.apid)
        assert "another cgroup" in job.finish(check=False).stderr
        wait_until(lambda: not Path(f"/proc/{stray}").exists())
