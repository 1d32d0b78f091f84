"""Starting and configuring the daemon, personal daemons, and the accounts that it keeps."""

import json
import os
import re
import socket
import sqlite3
from pathlib import Path

import pytest

from gangs import history, own_apid
from harness import BACKENDS, SOURCE, alive, backend_problem, wait_until

NOBODY = 61_001


def test_auto_takes_the_best_back_end_that_the_machine_has(daemon):
    assert daemon.view()["backend"] == next(name for name in BACKENDS if not backend_problem(name))


@pytest.mark.parametrize("content", [
    b"set /Gang/SliceMs 50\nnew int /Global/UseQueueLimits 1\n",
    b"\xef\xbb\xbf# a comment\r\n\r\nSET\t/gang/slicems\t50 # why\r\n"
    b"New INT /GLOBAL/UseQueueLimits 1"])
def test_the_configuration_is_read_however_it_was_saved(make_daemon, tmp_path, content):
    (tmp_path / "psched.conf").write_bytes(content)
    daemon = make_daemon(config=tmp_path / "psched.conf")
    assert daemon.psmgr("get /Gang/SliceMs") == "50"
    assert daemon.psmgr("get /Global/UseQueueLimits") == "1"


@pytest.mark.parametrize("line, complaint", [
    ("set /Gang/SliceMs 0", "bad.conf:2: /Gang/SliceMs: 0 is out of range"),
    ("set /Gang/SlizeMs 5", "bad.conf:2: there is no parameter /Gang/SlizeMs; did you mean"),
    ("set /Machine/Cpus 60000", "/Machine/Cpus names CPUs 60000"),
    ("set /Global/AdminGroup no-such-group", "there is no group 'no-such-group'"),
    ("set /Global/LimitsFile /no/such/file", "/no/such/file")])
def test_a_bad_configuration_is_named_and_starts_nothing(make_daemon, line, complaint):
    daemon = make_daemon(boot=False)
    (daemon.scratch / "bad.conf").write_text(f"# fine\n{line}\n")
    result = daemon.run("psched", "--config", "bad.conf", check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert not list(daemon.directory.iterdir())


def test_the_shipped_configuration_shows_the_defaults(make_daemon, tmp_path):
    shipped = (SOURCE / "packaging/psched.conf").read_text()
    uncommented, count = re.subn(r"^#(?=set |new )", "", shipped, flags=re.MULTILINE)
    assert count > 5
    (tmp_path / "psched.conf").write_text(uncommented)
    assert make_daemon(config=tmp_path / "psched.conf").psmgr("list") == make_daemon().psmgr("list")


def test_a_file_that_is_no_topology_is_refused(make_daemon):
    daemon = make_daemon(boot=False)
    (daemon.scratch / "junk.xml").write_text("<html/>")
    for file in ("junk.xml", "missing.xml"):
        result = daemon.run("psched", "--machine", file, check=False)
        assert result.returncode == 1 and file in result.stderr


def test_a_refused_setting_changes_nothing(daemon):
    before = daemon.psmgr("list")
    for line, complaint in [("set /Gang/SliceMs soon", "not a whole number"),
                            ("set /Machine/SspsPerMsp 2", "cannot change at run time"),
                            ("new bool /Gang/SliceMs 5", "has type int"),
                            ("set /Global/LimitsFile /no/such/file", "/no/such/file"),
                            ("set /Partition/far/Nodes 999", "999")]:
        result = daemon.run("psmgr", "-c", line, check=False)
        assert result.returncode != 0 and complaint in result.stderr
    assert daemon.psmgr("list") == before


def test_a_second_daemon_leaves_the_first_alone(daemon):
    result = daemon.run("psched", check=False)
    assert result.returncode == 1 and "already running" in result.stderr
    assert daemon.aprun("-q", "echo", "still here").stdout == "still here\n"


def test_a_run_directory_may_have_a_long_name(make_daemon):
    daemon = make_daemon(boot=False)
    deep = {"PSCHED_DIR": daemon.scratch / ("d" * 200)}
    assert own_apid(daemon, env=deep) == 1
    daemon.psmgr("shutdown", env=deep)


@pytest.mark.parametrize("uid", [None, pytest.param(NOBODY, marks=pytest.mark.root)])
def test_twenty_apruns_at_once_start_one_personal_daemon(make_daemon, uid):
    daemon = make_daemon(boot=False, uid=uid)
    jobs = [daemon.start("aprun", "-q", "printenv", "ALPS_APP_ID", uid=uid) for _ in range(20)]
    assert sorted(int(job.finish().stdout) for job in jobs) == list(range(1, 21))
    assert daemon.log().count(" back end, in ") == 1
    assert any("personal" in line for line in daemon.view()["caveats"])


@pytest.mark.root
def test_a_user_needs_no_set_up(make_daemon):
    if os.path.exists("/run/psched"):
        pytest.skip("this machine has a system daemon")
    daemon = make_daemon(boot=False)
    bare = {"uid": 62_000 + os.getpid() % 1000, "env": {"PSCHED_DIR": None}}
    try:
        assert daemon.aprun("-q", "id", "-u", **bare).stdout == f"{bare['uid']}\n"
        assert json.loads(daemon.run("psview", "--json", **bare).stdout)["backend"] == "signals"
    finally:
        daemon.run("sh", "-c", f"psmgr -c shutdown; rm -r /tmp/psched-{bare['uid']}-*", **bare)


def test_a_personal_daemon_leaves_when_idle_and_remembers_its_apids(make_daemon):
    daemon = make_daemon(boot=False)
    (daemon.directory / "psched.conf").write_text(
        "set /Global/IdleSeconds 1\nset /Kernel/WatchdogSeconds 2\n")
    first = own_apid(daemon)
    wait_until(lambda: not daemon.processes(), what="the idle daemon to leave")
    assert not daemon.cgroups() and not (daemon.directory / "socket").exists()
    assert own_apid(daemon) == first + 1


def test_where_a_managed_daemon_is_down_aprun_starts_nothing(daemon):
    daemon.kill()
    result = daemon.aprun("touch", "ran", check=False)
    assert result.returncode == 1 and "is down" in result.stderr
    assert not (daemon.scratch / "ran").exists()


def test_shutdown_returns_when_the_daemon_is_gone(daemon, backend):
    daemon.aprun("true")
    daemon.psmgr("shutdown")
    assert not alive(daemon.pid) and not daemon.cgroups()
    assert not {"socket", "status", "capacity"} & set(os.listdir(daemon.directory))


def test_systemd_hears_that_it_is_ready_and_alive(make_daemon):
    daemon = make_daemon(boot=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(daemon.scratch / "notify"))
        systemd.settimeout(30)
        daemon.prefix = ["env", f"NOTIFY_SOCKET={daemon.scratch}/notify", "WATCHDOG_USEC=200000"]
        daemon.boot()
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


@pytest.mark.tsan
def test_every_ending_leaves_an_account(daemon):
    daemon.aprun("sh", "-c", "spin 0.1; exit 3", check=False)
    killed = daemon.launch("hog", "private=40")
    wait_until(lambda: daemon.app(killed.apid)["resident_mb"] >= 40)
    killed.kill()
    wait_until(lambda: len(history(daemon)) == 2)

    first, second = history(daemon)
    assert (first["command"], first["status"], first["pes"]) == ("sh", 3, 1)
    assert first["posted"] <= first["started"] <= first["ended"] and first["cpus"]
    assert first["in_slices_s"] >= first["cpu_time_s"] * 0.9 and first["cpu_time_s"] >= 0.09
    assert (second["status"], second["ending"]) == (None, "aprun was killed")
    assert second["peak_memory_bytes"] >= 40 << 20
    assert history(daemon, "--user", "somebody-else") == []


def test_old_accounts_are_pruned(make_daemon):
    daemon = make_daemon(settings={"/Kernel/WatchdogSeconds": 2})
    old, new = own_apid(daemon), own_apid(daemon)
    daemon.stop()
    database = sqlite3.connect(daemon.directory / "psched.db")
    with database:
        database.execute("UPDATE history SET ended = ended - 3 * 86400e6 WHERE apid = ?", [old])
    database.close()
    daemon.boot()
    assert len(history(daemon)) == 2
    daemon.psmgr("set /Global/HistoryDays 2")
    wait_until(lambda: [one["apid"] for one in history(daemon)] == [new])


def test_nothing_piles_up_over_many_endings(daemon, backend):
    def descriptors():
        return len(list(Path(f"/proc/{daemon.pid}/fd").iterdir()))
    daemon.aprun("true")
    history(daemon)
    before = descriptors()
    for script in ("true", "exit 9", "kill -9 $$", "kill -9 $PPID", "setsid sleep 99 & exit") * 3:
        daemon.aprun("sh", "-c", script, check=False)
    wait_until(lambda: descriptors() <= before)
    wait_until(lambda: os.listdir(daemon.directory / "apteams") == [".footprints"])
    assert not [group for top in daemon.cgroups() for group in top.iterdir() if group.is_dir()]


def test_a_crowd_of_short_jobs_all_run(daemon):
    # Descriptors are closed and reused so fast here that one job's end was taken for another's.
    count = 1500
    result = daemon.run("xargs", "-n", 1, "-P", 6, "aprun", "-q", "echo",
                        input="x\n" * count, timeout=120)
    assert result.stdout == "x\n" * count
