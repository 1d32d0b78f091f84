"""No failure of the daemon, the disk or a client loses an application."""

import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from gangs import ONE_CPU, STILL, STRICT, history, own_apid, spinner, two_on_one_cpu
from harness import alive, backend_problem, children, makes_progress, wait_until
from wire import Wire


def guardian_of(daemon):
    return next((pid for pid in children(daemon.pid)
                 if alive(pid) and Path(f"/proc/{pid}/comm").read_text() == "apguard\n"), None)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_daemons_end_thaws_all_but_the_suspended(make_daemon, backend, how):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    parked = spinner(daemon)
    daemon.psmgr(f"suspend {parked.apid}")
    _, waiting = two_on_one_cpu(daemon)
    daemon.stop(how)
    assert makes_progress(waiting.pe, within=5)
    assert not makes_progress(parked.pe)


def test_a_daemon_that_hangs_is_killed(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU, "/Kernel/WatchdogSeconds": 2})
    _, waiting = two_on_one_cpu(daemon)
    daemon.process.send_signal(signal.SIGSTOP)
    assert makes_progress(waiting.pe, within=15)
    assert daemon.process.finish(check=False).returncode == -signal.SIGKILL
    wait_until(lambda: "silent" in daemon.log())


def test_a_guardian_that_dies_is_replaced(make_daemon):
    daemon = make_daemon(settings={**STILL, **ONE_CPU, "/Kernel/WatchdogSeconds": 2})
    _, waiting = two_on_one_cpu(daemon)
    first = guardian_of(daemon)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: guardian_of(daemon) not in (None, first))
    daemon.kill()
    assert makes_progress(waiting.pe, within=5)


@pytest.mark.tsan
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_restarted_daemon_adopts_everything(make_daemon, backend, how):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    daemon.psmgr("set /Gang/CpuOversubscription 3")
    nid = daemon.view()["nodes"][0]["nid"]
    daemon.run("xtprocadmin", "-a", "label0=red", "-n", nid)
    parked = daemon.launch("sh", "-c", "trap 'exit 7' USR1; echo set; while :; do :; done")
    parked.wait_output("set")
    daemon.psmgr(f"suspend {parked.apid}")
    jobs = two_on_one_cpu(daemon)
    posted = [daemon.launch("-q", "sh", "-c", f"echo {n} >> order") for n in range(3)]

    daemon.restart(how)
    view = daemon.view()
    assert [app["apid"] for app in view["posted"]] == [job.apid for job in posted]
    assert daemon.state(parked.apid) == "suspended"
    assert daemon.psmgr("get /Gang/CpuOversubscription") == "3"
    assert daemon.run("cnselect", "label0.eq.red").stdout == f"{nid}\n"
    wait_until(lambda: sorted(daemon.state(job.apid) for job in jobs) == ["running", "waiting"])
    waiting = next(job for job in jobs if daemon.state(job.apid) == "waiting")
    wait_until(lambda: not makes_progress(waiting.pe))

    daemon.psmgr("set /Gang/SliceMs 20")
    daemon.psmgr(f"resume {parked.apid}")
    daemon.run("apkill", "-USR1", parked.apid)
    assert parked.finish(check=False).returncode == 7
    for job in posted:
        job.finish()
    assert (daemon.scratch / "order").read_text().split() == ["0", "1", "2"]
    assert own_apid(daemon) > posted[-1].apid


def test_a_post_whose_answer_was_lost_is_not_posted_twice(daemon):
    request = {"parts": [{"pes": 1}]}
    with Wire(daemon) as wire:
        apid = wire.ask("post", request=request)["apid"]
    daemon.restart()
    with Wire(daemon) as wire:
        assert wire.ask("post", request=request)["apid"] == apid
        assert wire.answer()["type"] == "placed"
        assert len(daemon.apps()) == 1
        wire.ask("finished")


def test_a_job_that_ends_without_a_daemon_is_cleared_up_and_accounted(daemon, backend):
    os.mkfifo(daemon.scratch / "bell")
    job = daemon.launch("sh", "-c", "read word < bell; exit 5")
    daemon.pids(job.apid)
    daemon.kill()
    (daemon.scratch / "bell").write_text("now\n")
    assert job.finish(check=False).returncode == 5
    wait_until(lambda: not daemon.cgroups() and not daemon.processes())
    daemon.boot()
    assert [one["apid"] for one in wait_until(lambda: history(daemon))] == [job.apid]


def test_a_suspended_job_dies_with_aprun_even_without_a_daemon(daemon, backend):
    job = spinner(daemon)
    daemon.psmgr(f"suspend {job.apid}")
    daemon.kill()
    job.kill()
    wait_until(lambda: not alive(job.pe))


def test_a_job_stopped_without_a_daemon_goes_on_under_the_next(daemon, backend):
    job = spinner(daemon)
    daemon.kill()
    job.send_signal(signal.SIGSTOP)
    wait_until(lambda: not makes_progress(job.pe, 0.1))
    daemon.boot()
    daemon.wait_state(job.apid, "suspended")
    job.send_signal(signal.SIGCONT)
    assert makes_progress(job.pe, within=5)


def test_a_stranger_with_a_reused_pid_is_left_alone(make_daemon):
    daemon = make_daemon("signals")
    job = spinner(daemon)
    daemon.psmgr(f"suspend {job.apid}")
    record = daemon.directory / f"apteams/{job.apid}"
    entry = json.loads(record.read_text().splitlines()[-1])
    daemon.run("apkill", "-9", job.apid)
    job.finish(check=False)
    daemon.stop()

    # As if the daemon had died with this in its journal, and every pid in it had since been reused.
    stranger = daemon.start("spin")
    entry["aprun"]["pid"] = entry["team"]["roots"][0]["pid"] = entry["pids"][0] = stranger.pid
    record.write_text(json.dumps(entry))
    daemon.boot()
    wait_until(lambda: not record.exists())
    assert stranger.poll() is None and makes_progress(stranger.pid, within=5)


def test_reserved_nodes_outlive_a_restart(daemon):
    nid = daemon.view()["nodes"][0]["nid"]
    with Wire(daemon) as wire:
        wire.ask("reserve", job="5.sdb", request={"parts": [{"pes": 1}]})
        wire.ask("book", user="0", nodes=str(nid), start=4 * 10**15, end=5 * 10**15)
    before = daemon.view()
    assert before["reservations"] and before["bookings"]
    daemon.restart()
    after = daemon.view()
    assert all(after[name] == before[name] for name in ("reservations", "bookings"))


def test_a_job_outlives_a_restart_that_takes_its_cpu_away(make_daemon):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    daemon = make_daemon(settings=ONE_CPU)
    job = spinner(daemon)
    daemon.settings["/Machine/Cpus"] = cpus[1]
    daemon.restart()
    assert daemon.state(job.apid) == "running" and makes_progress(job.pe, within=5)
    daemon.run("apkill", job.apid)
    assert job.finish(check=False).returncode == 128 + signal.SIGTERM


def test_an_edited_configuration_wins_over_an_older_setting(make_daemon):
    daemon = make_daemon()
    daemon.psmgr("set /Gang/SliceMs 30")
    daemon.psmgr("set /Place/Strategy compact")
    daemon.settings["/Gang/SliceMs"] = 40
    daemon.restart()
    assert daemon.psmgr("get /Gang/SliceMs") == "40"
    assert daemon.psmgr("get /Place/Strategy") == "compact"
    daemon.psmgr("unset /Place/Strategy")
    assert daemon.psmgr("get /Place/Strategy") == "utilize"


def test_a_setting_that_no_longer_holds_is_dropped_alone(daemon):
    limits = daemon.scratch / "limits"
    limits.write_text("default all core=0\n")
    daemon.psmgr("set /Gang/SliceMs 30")
    daemon.psmgr(f"set /Global/LimitsFile {limits}")
    daemon.psmgr("set /Place/Strategy compact")
    limits.unlink()
    daemon.restart()
    assert f"{limits} was set at run time, and is dropped" in daemon.log()
    assert daemon.psmgr("get /Gang/SliceMs") == "30"
    assert daemon.psmgr("get /Place/Strategy") == "compact"


def test_a_personal_daemon_that_dies_is_started_again(make_daemon):
    daemon = make_daemon(boot=False)
    job = spinner(daemon)
    first = daemon.view()["daemon_pid"]
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: not alive(first) and daemon.answers())
    assert daemon.state(job.apid) == "running"


def test_a_damaged_database_is_kept_and_replaced(daemon):
    first = own_apid(daemon)
    daemon.stop()
    rubbish = b"this is no database " * 500
    (daemon.directory / "psched.db").write_bytes(rubbish)
    daemon.boot()
    assert "damaged" in daemon.log()
    assert [file.read_bytes() for file in daemon.directory.glob("psched.db.damaged-*")] == [rubbish]
    assert own_apid(daemon) == first + 1
    assert [one["apid"] for one in history(daemon)] == [first + 1]


def test_a_later_releases_database_is_left_alone(daemon):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.directory / "psched.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (daemon.directory / "psched.db").read_bytes()
    daemon.boot()
    daemon.aprun("true")
    assert any("schema version 99" in line for line in daemon.view()["caveats"])
    daemon.stop()
    assert (daemon.directory / "psched.db").read_bytes() == before


@pytest.mark.root
def test_a_full_disk_stops_neither_slicing_nor_launching(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/SliceMs": 10}, boot=False)
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=755", "psched", daemon.directory]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small file system")
    try:
        daemon.boot()
        jobs = [spinner(daemon), spinner(daemon)]
        with contextlib.suppress(OSError):
            (daemon.directory / "filler").write_bytes(bytes(8 << 20))
        wait_until(lambda: "full" in daemon.run("psmgr", "-c", "set /Gang/SliceMs 11").stdout
                   + daemon.log())
        assert all(makes_progress(job.pe, within=5) for job in jobs)
        assert daemon.aprun("-q", "echo", "in").stdout == "in\n"

        (daemon.directory / "filler").unlink()
        daemon.psmgr("set /Gang/SliceMs 12")
        assert [one["command"] for one in history(daemon)] == ["echo"]
        daemon.restart()
        assert daemon.psmgr("get /Gang/SliceMs") == "12"
        for job in jobs:
            daemon.run("apkill", "-9", job.apid)
            job.finish(check=False)
        daemon.stop()
    finally:
        subprocess.run(["umount", "--lazy", daemon.directory], check=True)


def test_a_gang_that_forks_without_pause_holds_nobody_up(make_daemon, backend):
    daemon = make_daemon(backend, {**ONE_CPU, **STRICT, "/Gang/SliceMs": 10})
    forker = daemon.launch("sh", "-c", "while :; do (true &); done")
    daemon.aprun("spin", 0.2)
    daemon.run("apkill", "-9", forker.apid)
    assert forker.finish(check=False).returncode == 128 + signal.SIGKILL


@pytest.mark.parametrize("backend", ["cgroup2"], indirect=True)
def test_a_gang_that_will_not_freeze_is_counted_and_passed_over(make_daemon, backend):
    if problem := backend_problem("cgroup1"):
        pytest.skip(f"the v1 freezer stands in for an uninterruptible sleep: {problem}")
    daemon = make_daemon(backend, {**ONE_CPU, **STRICT, "/Gang/SliceMs": 20,
                                   "/Gang/RunBesideSleepers": False})
    stuck = spinner(daemon)
    own = re.search(r":freezer:/(.*)", Path("/proc/self/cgroup").read_text())[1]
    trap = Path("/sys/fs/cgroup/freezer", own, f"psched.trap{os.getpid()}")
    trap.mkdir()
    try:
        # Caught while it runs, it sleeps where the v2 freezer cannot reach it.
        (trap / "cgroup.procs").write_text(str(stuck.pe))
        (trap / "freezer.state").write_text("FROZEN")
        wait_until(lambda: (trap / "freezer.state").read_text() == "FROZEN\n")
        daemon.aprun("spin", 0.2)
        assert daemon.view()["counters"]["missed_freezes"] > 0
        assert f"application {stuck.apid} did not freeze" in daemon.log()
    finally:
        (trap / "freezer.state").write_text("THAWED")
        stuck.kill()
        wait_until(lambda: not (trap / "cgroup.procs").read_text())
        trap.rmdir()


@pytest.mark.parametrize("rubbish, complaint", [
    (b"\x00\xff\xfe hello\n", "malformed"),
    (b"[" * 100_000 + b"\n", "malformed"),
    (b'{"version": 99, "type": "wake"}\n', "protocol 99"),
    (Wire.line("no_such_thing"), "no message"),
    (Wire.line("signal", apid=-1), "in range"),
    (b"x" * (2 << 20), "at most 1 MB")], ids=range(6))
def test_a_client_that_sends_rubbish_is_cut_off_alone(daemon, rubbish, complaint):
    with Wire(daemon) as good, Wire(daemon) as bad:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            bad.sendall(rubbish)
        assert complaint in bad.answer()["text"]
        assert bad.answer() == {}
        assert good.ask("list_parameters", path="/Gang/SliceMs")["parameters"][0]["value"] == "200"


def test_clients_that_stall_or_flood_are_cut_off_alone(daemon):
    with Wire(daemon) as silent, Wire(daemon) as deaf, Wire(daemon) as flooder:
        silent.sendall(b'{"version": 1, ')
        deaf.sendall(Wire.line("list_parameters") * 1000)
        with pytest.raises((BrokenPipeError, ConnectionResetError)):
            for _ in range(100):
                flooder.sendall(Wire.line("wake") * 20_000)
        assert daemon.aprun("-q", "echo", "served").stdout == "served\n"
        assert "never came" in silent.answer()["text"]
        wait_until(lambda: "does not read" in daemon.log())


def test_status_says_when_it_is_stale(daemon):
    daemon.kill()
    result = daemon.run("psview", "--json", check=False)
    assert result.returncode == 1 and result.stderr
    assert not result.stdout or json.loads(result.stdout)["stale"]
