"""After an accident, applications run on, none stays frozen, and each aprun runs or is refused."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from gangs import ONE_CPU, STILL, history, own_apid, spinner, two_on_one_cpu
from harness import alive, children, makes_progress, stopped, wait_until
from wire import Wire

pytestmark = pytest.mark.asan

QUICK = {**STILL, **ONE_CPU, "/Kernel/WatchdogSeconds": 2}


def sliced_again(daemon, jobs):
    def states():
        shown = daemon.run("psview", "--json", check=False)
        return shown.returncode == 0 and {
            app["apid"]: app["state"] for app in json.loads(shown.stdout)["launched"]}
    found = wait_until(lambda: (now := states()) and set(now.values()) == {"running", "waiting"}
                       and now)
    assert set(found) == {job.apid for job in jobs}
    # A process freezes only when it next runs, which on a busy machine is after psview says so.
    waiting = next(job.pe for job in jobs if found[job.apid] == "waiting")
    wait_until(lambda: not makes_progress(waiting), what="the waiting application to be frozen")


def halt(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: stopped(process.pid))


def copies_of_records(daemon):
    return list(Path("/dev/shm").glob(f"{daemon.cgroup_name}*/[0-9]*"))


def delete(path):
    """In one step, since a live daemon puts back what it finds missing."""
    aside = path.with_name(path.name + ".going")
    path.rename(aside)
    shutil.rmtree(aside) if aside.is_dir() else aside.unlink()


@pytest.mark.tsan
@pytest.mark.parametrize("lost", ["", "socket", "status", "apteams"])
def test_a_daemon_whose_files_are_deleted_makes_them_again(make_daemon, lost):
    daemon = make_daemon(settings={**QUICK, "/Gang/CpuOversubscription": 2})
    daemon.psmgr("set /Place/Strategy compact")
    jobs = two_on_one_cpu(daemon)
    posted = daemon.launch("-q", "echo", "in")
    delete(daemon.directory / lost)
    wait_until(lambda: daemon.log().count(" back end, in ") == 2)
    sliced_again(daemon, jobs)
    assert daemon.psmgr("get /Place/Strategy") == "compact"
    daemon.run("apkill", "-9", jobs[0].apid)
    assert posted.finish().stdout == "in\n"
    assert own_apid(daemon) == posted.apid + 1


def test_the_settings_are_written_again_to_a_database_that_is_deleted(make_daemon):
    daemon = make_daemon(settings=QUICK)
    daemon.psmgr("set /Place/Strategy compact")
    last = own_apid(daemon)
    delete(daemon.directory / "psched.db")
    wait_until((daemon.directory / "psched.db").exists)
    wait_until(daemon.answers)
    daemon.restart(signal.SIGTERM)
    assert daemon.psmgr("get /Place/Strategy") == "compact" and own_apid(daemon) == last + 1


def test_the_next_aprun_finds_the_personal_daemon_whose_directory_was_deleted(make_daemon):
    daemon = make_daemon(boot=False)
    job = spinner(daemon)
    first = daemon.view()["daemon_pid"]
    delete(daemon.directory)
    assert own_apid(daemon) == job.apid + 1
    assert daemon.view()["daemon_pid"] == first and daemon.state(job.apid) == "running"


def test_an_idle_personal_daemon_leaves_when_its_directory_is_deleted(make_daemon):
    daemon = make_daemon(boot=False)
    own_apid(daemon)
    delete(daemon.directory)
    wait_until(lambda: not daemon.processes())
    assert not daemon.directory.exists()


def test_nothing_is_lost_with_both_the_directory_and_the_daemon(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    jobs = two_on_one_cpu(daemon)
    halt(daemon.process)
    delete(daemon.directory)
    daemon.kill()
    assert makes_progress(jobs[1].pe, within=5)
    daemon.boot()
    sliced_again(daemon, jobs)


@pytest.mark.parametrize("first", ["guardian", "daemon"])
def test_killing_guardian_and_daemon_at_once_leaves_nothing_frozen(make_daemon, backend, first):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    jobs = two_on_one_cpu(daemon)
    both = [*children(daemon.pid), daemon.pid]
    # Stopped, neither can answer the other's death.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in both if first == "guardian" else reversed(both):
            os.kill(pid, number)
    assert makes_progress(jobs[1].pe, within=5)
    daemon.restart()
    sliced_again(daemon, jobs)


def test_each_guardian_that_is_killed_is_replaced(make_daemon):
    # No beat comes in the time of this test, so the daemon has to notice by itself.
    daemon = make_daemon(settings={**STILL, **ONE_CPU})
    _, waiting = two_on_one_cpu(daemon)
    guardian = None
    for _ in range(30):
        guardian = wait_until(lambda: next(
            (pid for pid in children(daemon.pid) if pid != guardian and children(pid)), None))
        wait_until(daemon.answers)
        os.kill(guardian, signal.SIGKILL)
    daemon.kill()
    assert makes_progress(waiting.pe, within=5)


def damaged(record, how):
    if how == "bytes":
        return "\x00\x7f{ no record"
    *path, last = how.split("=")[0].split(".")
    part = record
    for key in path:
        part = part[int(key) if key.isdigit() else key]
    part[last] = json.loads(how.split("=")[1])
    return json.dumps(record)


DAMAGE = ["bytes", "places.0.cpus=[70000]", "places.0.cpus=[]", "posting.request.parts=[]",
          "programs=[]", 'programs=["a","b"]', "posting.apid=99", 'team.freezer="/"',
          "team.roots.0.pid=1", 'in_slices="soon"']


@pytest.mark.parametrize("backend, copy_survives", [("cgroup2", False), ("cgroup1", False),
                                                    ("signals", True)], indirect=["backend"])
def test_a_bad_record_is_set_aside_and_its_application_runs_on(make_daemon, backend, copy_survives):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU, "/Gang/CpuOversubscription": 16})
    jobs = [daemon.launch("spin") for _ in DAMAGE]
    daemon.psmgr("set /Gang/SliceMs 5")
    pes = [daemon.pids(job.apid)[0] for job in jobs]
    halt(daemon.process)
    written = set()
    for job, how in zip(jobs, DAMAGE):
        record = daemon.directory / f"apteams/{job.apid}"
        text = damaged(json.loads(record.read_text().splitlines()[-1]), how)
        record.write_text(text)
        written.add(text)
    if not copy_survives:
        for copy in copies_of_records(daemon):
            copy.unlink()
    daemon.kill()
    assert all(makes_progress(pe, within=5) for pe in pes)

    daemon.boot()
    assert {file.read_text() for file in daemon.directory.glob("apteams/*.damaged-*")} == written
    assert len(daemon.apps()) == (len(jobs) if copy_survives else 0)
    assert own_apid(daemon) > jobs[-1].apid
    assert all(makes_progress(pe, within=5) for pe in pes)
    for job in jobs:
        job.kill()
    wait_until(lambda: not any(map(alive, pes)))


def test_a_record_that_is_no_file_is_set_aside(daemon):
    daemon.stop()
    os.mkfifo(daemon.directory / "apteams/5")
    (daemon.directory / "apteams/6").mkdir()
    (daemon.directory / "apteams/7").symlink_to("/dev/zero")
    daemon.boot()
    assert len(list(daemon.directory.glob("apteams/*.damaged-*"))) == 3
    assert own_apid(daemon) == 8


@contextlib.contextmanager
def on_a_small_disk(daemon):
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m,mode=755", "psched", daemon.directory]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small file system")
    try:
        yield daemon.boot()
        daemon.stop()
    finally:
        subprocess.run(["umount", "--lazy", daemon.directory], check=True)


def fill_disk(daemon):
    with contextlib.suppress(OSError), open(daemon.directory / "filler", "ab", buffering=0) as file:
        while file.write(bytes(4096)):
            continue


@pytest.mark.root
def test_a_daemon_restarts_on_a_full_disk_with_all_that_it_had(make_daemon):
    with on_a_small_disk(make_daemon(settings=QUICK, boot=False)) as daemon:
        daemon.psmgr("set /Place/Strategy compact")
        jobs = two_on_one_cpu(daemon)
        daemon.stop()
        fill_disk(daemon)
        daemon.boot()
        sliced_again(daemon, jobs)
        assert daemon.psmgr("get /Place/Strategy") == "compact"
        assert daemon.aprun("-q", "echo", "in").stdout == "in\n"

        (daemon.directory / "filler").unlink()
        daemon.restart(signal.SIGTERM)
        assert daemon.psmgr("get /Place/Strategy") == "compact"
        assert [one["command"] for one in wait_until(lambda: history(daemon))] == ["echo"]
        for job in jobs:
            daemon.run("apkill", "-9", job.apid)
            job.finish(check=False)


@pytest.mark.root
def test_the_status_stays_fresh_when_it_outgrows_a_full_disk(make_daemon):
    settings = {**ONE_CPU, "/Gang/CpuOversubscription": 1}
    with on_a_small_disk(make_daemon(settings=settings, boot=False)) as daemon:
        job = spinner(daemon)
        fill_disk(daemon)
        waiting = [daemon.start("aprun", "-q", "true") for _ in range(200)]
        wait_until(lambda: len(daemon.view()["posted"]) == 200, 30)
        daemon.run("apkill", "-9", job.apid)
        for each in waiting:
            each.finish()
        (daemon.directory / "filler").unlink()


def with_few_files(count):
    # Root could raise the limit again, if it kept that capability.
    drop = ["setpriv", "--bounding-set", "-sys_resource"] if os.geteuid() == 0 else []
    return ["prlimit", f"--nofile={count}", *drop]


def test_at_the_limit_on_open_files_each_aprun_runs_or_is_refused(make_daemon, backend):
    daemon = make_daemon(backend, prefix=with_few_files(64))
    os.mkfifo(daemon.scratch / "bell")
    jobs = [daemon.start("aprun", "-q", "sh", "-c", "echo in; : < bell") for _ in range(40)]
    wait_until(lambda: sum(job.poll() is None for job in jobs) <= 4, 30)
    assert daemon.answers()
    with open(daemon.scratch / "bell", "r+b", buffering=0):
        results = [job.finish(check=False) for job in jobs]
    assert all(result.stdout == "in\n" or "short of descriptors" in result.stderr
               for result in results)
    assert any(result.returncode == 0 for result in results)
    assert daemon.aprun("-q", "echo", "in").stdout == "in\n"


def test_applications_that_nobody_is_connected_to_count_against_that_limit(make_daemon):
    daemon = make_daemon(prefix=with_few_files(64))
    answers = []
    for _ in range(30):
        with Wire(daemon) as wire:
            answers.append(wire.ask("post", request={"parts": [{}]}))
    assert answers[-1].get("cause") == "busy"
    for answer in answers:
        if "apid" in answer:
            with Wire(daemon) as wire:
                wire.ask("reattach", apid=answer["apid"])
                wire.sendall(Wire.line("finished"))
                wait_until(lambda: wire.answer()["type"] == "done")


def test_a_restart_with_too_few_descriptors_ends_no_application(make_daemon, backend):
    daemon = make_daemon(backend, {**ONE_CPU, "/Gang/CpuOversubscription": 16, "/Gang/SliceMs": 5})
    jobs = [spinner(daemon) for _ in range(12)]
    daemon.prefix = with_few_files(64)
    for _ in range(2):
        daemon.restart()
        assert all(makes_progress(job.pe, within=5) for job in jobs)
    daemon.prefix = []
    daemon.restart()
    assert len(daemon.apps()) == len(jobs)


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGTSTP])
def test_a_stopped_aprun_that_is_still_posted_holds_no_place(make_daemon, backend, how):
    daemon = make_daemon(backend, {**ONE_CPU, "/Gang/CpuOversubscription": 1})
    first = spinner(daemon)
    second = daemon.launch("-q", "echo", "second", start_new_session=False, process_group=0)
    second.send_signal(how)
    wait_until(lambda: stopped(second.pid))
    behind = daemon.launch("-q", "echo", "third")
    first.kill()
    assert behind.finish().stdout == "third\n"
    assert [app["apid"] for app in daemon.view()["posted"]] == [second.apid]

    blocker = spinner(daemon)
    second.send_signal(signal.SIGCONT)
    wait_until(lambda: daemon.state(second.apid) == "posted"
               and "stopped" not in daemon.app(second.apid)["reason"])
    daemon.restart()
    assert second.out == ""
    blocker.kill()
    assert second.finish().stdout == "second\n"
