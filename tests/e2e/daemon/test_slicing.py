"""Gangs take turns, under each back end."""

import os
import signal
from pathlib import Path

import pytest

from gangs import CPUS, ONE_CPU, STILL, STRICT, spinner, two_on_one_cpu
from harness import SOURCE, alive, controller_problem, makes_progress, wait_until

FOUR_NODES = SOURCE / "tests/fixtures/four-nodes.xml"


def stretches(output):
    return [tuple(map(int, line.split())) for line in output.splitlines()]


@pytest.mark.tsan
def test_two_gangs_on_one_cpu_never_run_together(make_daemon, backend):
    # On a described machine nothing is bound, so only the freezer keeps these off two real CPUs.
    daemon = make_daemon(backend, {**STRICT, "/Machine/Cpus": 0, "/Gang/SliceMs": 5,
                                   "/Gang/RunBesideSleepers": False,
                                   "/Gang/FreezeDeadlineMs": 10_000}, machine=FOUR_NODES)
    jobs = [daemon.start("aprun", "-q", "intervals", 0.5) for _ in range(2)]
    first, second = (stretches(job.finish().stdout) for job in jobs)

    merged = sorted([(*span, 0) for span in first] + [(*span, 1) for span in second])
    pairs = list(zip(merged, merged[1:]))
    assert sum(a[2] != b[2] for a, b in pairs) > 20, "they did not take turns"
    overlap = sum(min(a[1], b[1]) - b[0] for a, b in pairs if b[0] < a[1])
    # Under `signals`, a PE that is forked just as its slice ends runs until aprun has reported it.
    assert overlap <= (20_000 if backend == "signals" else 0)
    assert daemon.view()["counters"]["missed_freezes"] == 0


def test_a_new_job_runs_at_once_and_the_next_when_it_exits(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    old = spinner(daemon)
    assert daemon.aprun("-q", "echo", "hello").stdout == "hello\n"
    daemon.wait_state(old.apid, "running")
    assert makes_progress(old.pe, within=5)


def test_a_waiting_gang_is_frozen_until_the_running_one_ends(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    running, waiting = two_on_one_cpu(daemon)
    assert daemon.app(waiting.apid)["reason"]
    wait_until(lambda: not makes_progress(waiting.pe))
    daemon.run("apkill", "-9", running.apid)
    assert makes_progress(waiting.pe, within=5)


def test_a_new_slice_length_reaches_running_gangs(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    _, waiting = two_on_one_cpu(daemon)
    daemon.psmgr("set /Gang/SliceMs 10")
    assert makes_progress(waiting.pe, within=5)
    wait_until(lambda: daemon.view()["counters"]["switches"] > 20)


def test_a_stream_of_new_jobs_starves_nobody(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, **STRICT, "/Gang/SliceMs": 20})
    old = daemon.launch("-q", "spin", 0.3)
    wait_until(lambda: daemon.aprun("-q", "spin", 0.01) and old.poll() is not None, 30)
    assert old.returncode == 0


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_gang_runs_in_every_party_where_its_cpus_are_free(make_daemon):
    daemon = make_daemon(settings={"/Machine/Cpus": f"{CPUS[0]},{CPUS[1]}", "/Gang/SliceMs": 10,
                                   "/Migrate/Enabled": False, "/Machine/NodeType": "core"})
    if len(daemon.view()["nodes"]) < 2:
        pytest.skip("the first two CPUs are threads of one core")
    alone, left, right = (spinner(daemon, "-L", nid).apid for nid in (0, 1, 1))
    assert sorted(map(sorted, daemon.view()["parties"])) == [[alone, left], [alone, right]]


def test_past_the_factor_a_job_stays_posted_with_a_reason(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/CpuOversubscription": 1})
    first = spinner(daemon)
    second = daemon.launch("-q", "echo", "my turn")
    assert daemon.wait_state(second.apid, "posted")["reason"]
    daemon.run("apkill", first.apid)
    assert second.finish().stdout == "my turn\n"
    assert first.finish(check=False).returncode == 128 + signal.SIGTERM


def test_apkill_withdraws_a_posted_job(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/CpuOversubscription": 1})
    spinner(daemon)
    posted = daemon.launch("touch", "ran")
    daemon.run("apkill", posted.apid)
    assert posted.finish(check=False).returncode == 128 + signal.SIGTERM
    assert not (daemon.scratch / "ran").exists()


def test_suspend_and_resume_return_when_they_are_done(daemon, backend):
    job = spinner(daemon)
    daemon.psmgr(f"suspend {job.apid}")
    assert daemon.state(job.apid) == "suspended"
    assert not makes_progress(job.pe)
    daemon.psmgr(f"resume {job.apid}")
    assert daemon.state(job.apid) == "running"
    assert makes_progress(job.pe, within=5)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_suspended_job_can_be_ended(daemon, backend, number):
    job = spinner(daemon)
    daemon.psmgr(f"suspend {job.apid}")
    daemon.run("apkill", f"-{int(number)}", job.apid)
    assert job.finish(check=False).returncode == 128 + number
    assert not alive(job.pe)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_cpuset_holds_a_program_that_tries_to_leave(make_daemon, backend):
    if problem := controller_problem(backend, "cpuset"):
        pytest.skip(problem)
    daemon = make_daemon(backend, ONE_CPU)
    assert not any("leave its CPUs" in line for line in daemon.view()["caveats"])
    everywhere = ",".join(map(str, CPUS))
    assert daemon.aprun("-q", "taskset", "-c", everywhere, "nproc",
                        env={"OMP_NUM_THREADS": ""}).stdout == "1\n"
    assert daemon.aprun("-q", "taskset", "-c", CPUS[1], "true", check=False).returncode != 0


def test_others_run_beside_a_sleeper_until_it_wakes(make_daemon, backend):
    daemon = make_daemon(backend, {**STILL, **ONE_CPU})
    os.mkfifo(daemon.scratch / "bell")
    busy = spinner(daemon)
    sleeper = daemon.launch("--gang", "yes", "sh", "-c", "read word < bell; exec spin")
    wait_until(lambda: "asleep" in daemon.app(sleeper.apid)["reason"])
    daemon.wait_state(busy.apid, "running")
    assert makes_progress(busy.pe, within=5)

    (daemon.scratch / "bell").write_text("up\n")
    wait_until(lambda: sorted(app["state"] for app in daemon.apps()) == ["running", "waiting"])


def test_a_job_past_its_time_gets_sigterm_and_then_sigkill(make_daemon):
    daemon = make_daemon(settings={"/Gang/KillGraceSeconds": 1})
    stubborn = "trap 'echo got it' TERM; while :; do :; done"
    result = daemon.aprun("--time", 1, "sh", "-c", stubborn, check=False)
    assert (result.returncode, result.stdout.count("got it")) == (128 + signal.SIGKILL, 1)
    assert "--time" in result.stderr


def test_a_pe_past_its_memory_ends_the_application(daemon, backend):
    result = daemon.aprun("-m", 20, "hog", "private=200", check=False)
    assert result.returncode != 0 and "-m 20mb" in result.stderr
    within = daemon.launch("-m", 60, "hog", "private=30")
    wait_until(lambda: daemon.app(within.apid)["resident_mb"] >= 30)
    daemon.run("apkill", "-USR1", within.apid)
    within.finish()


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.tsan
def test_jobs_left_on_one_cpu_move_apart(make_daemon, backend):
    daemon = make_daemon(backend, {"/Machine/Cpus": f"{CPUS[0]},{CPUS[1]}", "/Gang/SliceMs": 20})
    jobs = [spinner(daemon) for _ in range(3)]
    homes = [frozenset(os.sched_getaffinity(job.pe)) for job in jobs]
    alone = next(job for job, home in zip(jobs, homes) if homes.count(home) == 1)
    jobs.remove(alone)
    daemon.run("apkill", "-9", alone.apid)
    wait_until(lambda: os.sched_getaffinity(jobs[0].pe) != os.sched_getaffinity(jobs[1].pe))
    wait_until(lambda: [app["state"] for app in daemon.apps()] == ["running", "running"])
    assert "moving application" in daemon.log()


def test_load_from_outside_is_shown(make_daemon):
    daemon = make_daemon(settings={"/Kernel/WatchdogSeconds": 2})
    daemon.start("taskset", "-c", CPUS[0], "spin")

    def load():
        node = next(node for node in daemon.view()["nodes"] if CPUS[0] in node["cpus"])
        return node["outside_load"][node["cpus"].index(CPUS[0])]
    wait_until(lambda: load() >= 0.5)


def test_with_one_party_the_slicer_sleeps(make_daemon):
    daemon = make_daemon(settings={"/Gang/SliceMs": 1})
    job = spinner(daemon)
    slicer = next(task for task in Path(f"/proc/{daemon.pid}/task").iterdir()
                  if (task / "comm").read_text() == "slicer\n")

    def wakes_by(seconds):
        wait_until(lambda: daemon.app(job.apid)["in_slices_s"] > seconds)
        return [line for line in (slicer / "status").read_text().splitlines() if "ctxt" in line]
    assert wakes_by(0.2) == wakes_by(daemon.app(job.apid)["in_slices_s"] + 0.3)
