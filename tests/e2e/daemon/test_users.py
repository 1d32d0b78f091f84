"""Several unprivileged users share one root daemon."""

import os
import signal
from pathlib import Path

import pytest

from gangs import ONE_CPU
from harness import makes_progress, wait_until
from wire import Wire

pytestmark = pytest.mark.root

ANN, BOB, OPERATORS = 61_001, 61_002, 61_100


def refused(daemon, *argv, **options):
    result = daemon.run(*argv, check=False, **options)
    assert result.returncode == 1, result
    return result.stderr


def test_programs_run_as_their_user(daemon, backend):
    result = daemon.aprun("-q", "sh", "-c", "id -u; id -G", uid=ANN, groups=[OPERATORS])
    assert result.stdout == f"{ANN}\n{ANN} {OPERATORS}\n"


def test_users_control_only_their_own_applications(daemon):
    job = daemon.launch("spin", uid=ANN)
    for argv in (["apkill", job.apid], ["psmgr", "-c", f"suspend {job.apid}"],
                 ["psmgr", "-c", f"resume {job.apid}"]):
        assert "permission denied" in refused(daemon, *argv, uid=BOB)
    daemon.psmgr(f"suspend {job.apid}", uid=ANN)
    daemon.psmgr(f"resume {job.apid}", uid=ANN)
    daemon.run("apkill", job.apid, uid=ANN)
    assert job.finish(check=False).returncode == 128 + signal.SIGTERM


def test_only_administrators_steer_the_machine(make_daemon):
    daemon = make_daemon(settings={"/Global/AdminGroup": OPERATORS})
    job = daemon.launch("spin", uid=ANN)
    for line in ("set /Gang/SliceMs 5", f"prime {job.apid}", f"priority {job.apid} 5",
                 f"migrate {job.apid} 0", "reload", "shutdown"):
        assert "administrator" in refused(daemon, "psmgr", "-c", line, uid=ANN)
    for line in ("xtprocadmin -k s admindown -n 0", "aprun --priority 1 true"):
        assert "administrator" in refused(daemon, *line.split(), uid=ANN)
    assert daemon.psmgr("get /Gang/SliceMs", uid=ANN) == "200"
    daemon.psmgr("set /Gang/SliceMs 5", uid=BOB, groups=[OPERATORS])
    assert daemon.psmgr("get /Gang/SliceMs", uid=ANN) == "5"


@pytest.mark.parametrize("backend", ["cgroup2", "cgroup1"], indirect=True)
def test_a_user_cannot_undo_an_administrators_suspension(daemon, backend):
    job = daemon.launch("sh", "-c", "trap '' TERM; echo set; exec spin", uid=ANN)
    job.wait_output("set")
    pe = daemon.pids(job.apid)[0]
    daemon.psmgr(f"suspend {job.apid}")
    assert "administrator" in refused(daemon, "psmgr", "-c", f"resume {job.apid}", uid=ANN)
    controls = [file.stat() for top in daemon.cgroups() for file in top.rglob("*")]
    assert controls and not any(file.st_mode & 0o022 or file.st_uid for file in controls)

    # The first signal that asks it to end gets it a short run, and no later one does.
    daemon.run("apkill", job.apid, uid=ANN)
    wait_until(lambda: not makes_progress(pe, within=0.5))
    for name in ("-TERM", "-CONT"):
        daemon.run("apkill", name, job.apid, uid=ANN)
    job.send_signal(signal.SIGCONT)
    assert not makes_progress(pe)


def test_a_client_can_name_only_its_own_processes(daemon):
    job = daemon.launch("spin", uid=ANN)
    request = {"parts": [{"pes": 1}]}
    for pid in (1, daemon.pids(job.apid)[0], os.getpid(), -1):
        with Wire(daemon) as wire:
            assert wire.ask("post", request=request)["type"] == "posted"
            assert wire.answer()["type"] == "placed"
            assert "not a free child" in wire.ask("join", shepherd=pid)["text"]
            wire.ask("finished")
    with Wire(daemon) as wire:
        assert wire.ask("reattach", apid=job.apid)["cause"] == "unknown"
    with Wire(daemon, uid=BOB) as wire:
        assert wire.ask("post", request=request)["type"] == "failure"
    assert "psched" not in Path("/proc/self/cgroup").read_text()
    assert daemon.state(job.apid) == "running"


def test_a_users_connections_are_limited(make_daemon):
    daemon = make_daemon(settings={"/Global/ConnectionsPerUser": 2})
    with Wire(daemon, uid=ANN), Wire(daemon, uid=ANN):
        assert "ConnectionsPerUser" in refused(daemon, "aprun", "true", uid=ANN)
        daemon.aprun("true", uid=BOB)
    daemon.aprun("true", uid=ANN)


def test_a_users_posted_applications_are_limited(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/CpuOversubscription": 1,
                                   "/Global/PostedPerUser": 2})
    for _ in range(3):
        daemon.launch("spin", uid=ANN)
    assert "PostedPerUser" in refused(daemon, "aprun", "true", uid=ANN)
    daemon.launch("spin", uid=BOB)


def test_names_are_escaped_and_arguments_are_not_published(make_daemon):
    daemon = make_daemon(settings={"/Global/LogLevel": "debug"})
    (daemon.scratch / "a\x1b[2Jb\n").symlink_to("/bin/sh")
    job = daemon.launch("./a\x1b[2Jb\n", "-c", "spin # hush-argument", uid=ANN,
                        env={"TOKEN": "hush-variable"})
    shown = "".join(daemon.run(*argv, uid=BOB).stdout
                    for argv in (["psview"], ["psview", "--json"], ["apstat", "-av"]))
    readable = b"".join(file.read_bytes() for file in daemon.directory.rglob("*") if file.is_file())
    daemon.run("apkill", "-9", job.apid)
    job.finish(check=False)
    shown += daemon.run("psview", "--history", uid=BOB).stdout + daemon.log()
    assert r"a\x1b[2Jb" in shown and "\x1b" not in shown
    assert "hush" not in shown and b"hush" not in readable


def test_another_users_personal_daemon_is_no_use(make_daemon):
    daemon = make_daemon(uid=ANN)
    assert "own" in refused(daemon, "aprun", "true", uid=BOB)
