"""Applications take turns only where that pays, and share their CPUs otherwise."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from gangs import CPUS, ONE_CPU, STILL, spinner
from harness import (
    backend_problem, children, controller_problem, cpu_seconds, makes_progress, wait_until)

TWO_CPUS = {"/Machine/Cpus": ",".join(map(str, CPUS[:2]))}
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
GDB = ("gdb", "-q", "-batch", "-iex", "set debug-file-directory", "-ex", "run", "--args")
SPINNING = {"OMP_WAIT_POLICY": "active"}
ENDLESS = 10**9
ANN, BOB = 61001, 61002


@pytest.fixture
def weighted():
    """The back end, where it has the CPU controller."""
    backend = "cgroup1" if backend_problem("cgroup2") else "cgroup2"
    if problem := backend_problem(backend) or controller_problem(backend, "cpu"):
        pytest.skip(problem)
    return backend


def started(daemon, *args, **options):
    job = daemon.launch("-q", *args, **options)
    job.pe = daemon.pids(job.apid)[0]
    return job


def treatment(daemon, job):
    return daemon.app(job.apid)["treatment"]


def wait_mode(daemon, job, mode):
    wait_until(lambda: treatment(daemon, job)["mode"] == mode, what=lambda: daemon.app(job.apid))


def cpu_times(jobs, total):
    """What each gets, until together they have had `total` seconds."""
    before = [cpu_seconds(job.pe) for job in jobs]

    def enough():
        used = [cpu_seconds(job.pe) - start for job, start in zip(jobs, before)]
        return used if sum(used) >= total else None
    return wait_until(enough, 30)


def files_of(daemon, name):
    return [file.read_text() for group in daemon.cgroups() for file in group.glob(f"*/{name}")]


@needs_two_cpus
@pytest.mark.root
def test_ranks_that_yield_while_they_wait_share_even_if_they_began_as_a_gang(make_daemon):
    if not Path("/proc/self/stack").exists():
        pytest.skip("this kernel does not show threads' stacks")
    daemon = make_daemon(settings=TWO_CPUS)
    jobs = []
    for _ in range(2):
        jobs.append(started(daemon, "-n", 2, "allreduce.openmpi", ENDLESS, 1,
                            env={"OMPI_MCA_mpi_yield_when_idle": "1"}))
        wait_until(lambda: cpu_seconds(jobs[-1].pe) > 1, 30)
    wait_until(lambda: all(treatment(daemon, job)["mode"] == "shared" for job in jobs), 30)


@needs_two_cpus
@pytest.mark.tsan
def test_only_programs_that_spin_for_each_other_become_gangs(make_daemon, backend):
    daemon = make_daemon(backend, TWO_CPUS)
    shared = [started(daemon, "-n", 2, "spin"), started(daemon, "-d", 2, "duty", ENDLESS, 1, 1, 2),
              started(daemon, "-d", 2, "sh", "-c", "yes | gzip >/dev/null")]
    gangs = [started(daemon, "-n", 2, "allreduce.mpich", ENDLESS, 100),
             started(daemon, "-d", 2, "barriers", ENDLESS, 100, env=SPINNING)]
    for job in gangs:
        wait_mode(daemon, job, "gang")
    wait_until(lambda: all(treatment(daemon, job)["share"] for job in shared + gangs))
    for job in shared:
        wait_mode(daemon, job, "shared")
    # A young gang is let go for a moment, to see whether it does spin.
    wait_until(lambda: "Mode gang, by measurement, share " in
               daemon.run("apstat", "-v", gangs[0].apid).stdout)
    wait_until(lambda: "slices (tuned)" in daemon.run("psview").stdout)


@needs_two_cpus
def test_a_change_of_phase_is_followed(make_daemon):
    daemon = make_daemon(settings=TWO_CPUS)
    started(daemon, "-n", 2, "spin")
    phases = f"spin; barriers {ENDLESS} 100; spin"
    job = started(daemon, "-d", 2, "sh", "-c", phases, env=SPINNING)
    for mode in ("gang", "shared"):
        os.kill(wait_until(lambda: children(job.pe))[0], signal.SIGKILL)
        wait_mode(daemon, job, mode)


def test_a_newcomer_starts_however_many_others_there_are(make_daemon, backend):
    daemon = make_daemon(backend, ONE_CPU)
    for _ in range(6):
        spinner(daemon)
    assert daemon.aprun("-q", "echo", "hello").stdout == "hello\n"


def test_strict_turns_freeze_even_serial_programs(make_daemon):
    daemon = make_daemon(settings={**STILL, **ONE_CPU})
    jobs = [started(daemon, "spin"), started(daemon, "spin")]
    assert all(makes_progress(job.pe, within=5) for job in jobs)
    daemon.psmgr("set /Gang/StrictTurns true")
    waiting, = (job for job in jobs if daemon.state(job.apid) == "waiting")
    assert not makes_progress(waiting.pe)
    assert treatment(daemon, waiting)["decided_by"] == "site"


def test_time_that_a_gang_leaves_goes_to_others(make_daemon, weighted):
    daemon = make_daemon(weighted, {**STILL, **ONE_CPU})
    filler = started(daemon, "spin")
    gang = started(daemon, "--gang", "yes", "duty", ENDLESS, 3, 1)
    assert [daemon.state(job.apid) for job in (gang, filler)] == ["running", "waiting"]
    in_turn, left_over = cpu_times([gang, filler], 0.5)
    assert 0.1 * in_turn < left_over < 0.6 * in_turn


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_no_filler_stays_idle_when_the_daemon_goes(make_daemon, weighted, end):
    daemon = make_daemon(weighted, {**STILL, **ONE_CPU})
    started(daemon, "spin")
    started(daemon, "--gang", "yes", "duty", ENDLESS, 3, 1)
    assert "1\n" in files_of(daemon, "cpu.idle")
    daemon.stop(end)
    wait_until(lambda: files_of(daemon, "cpu.idle") == ["0\n", "0\n"])


def test_priorities_divide_a_shared_cpu(make_daemon, backend):
    daemon = make_daemon(backend, {**ONE_CPU, "/Gang/SliceMs": 40})
    jobs = [started(daemon, "spin"), started(daemon, "--priority", -2, "spin")]
    cpu_times(jobs, 0.5)  # Newcomers' first slices.
    usual, humble = cpu_times(jobs, 2)
    assert 3 < usual / humble < 5.5


@pytest.mark.root
def test_users_get_equal_parts_of_a_shared_cpu(make_daemon, weighted):
    daemon = make_daemon(weighted, ONE_CPU)
    jobs = [started(daemon, "spin", uid=uid) for uid in (ANN, ANN, ANN, BOB)]
    wait_until(lambda: all(treatment(daemon, job)["share"] for job in jobs))
    *anns, bobs = cpu_times(jobs, 1)
    assert 0.8 < sum(anns) / bobs < 1.25


def test_time_in_slices_counts_only_its_part_of_a_shared_cpu(make_daemon, backend):
    daemon = make_daemon(backend, ONE_CPU)
    job, *_ = (started(daemon, "spin") for _ in range(3))
    wait_until(lambda: cpu_seconds(job.pe) > 0.5)
    assert 0.6 < daemon.app(job.apid)["in_slices_s"] / cpu_seconds(job.pe) < 1.5


@needs_two_cpus
@pytest.mark.tsan
def test_crowded_jobs_float_and_are_bound_again_afterwards(make_daemon, backend):
    daemon = make_daemon(backend, TWO_CPUS)
    if len(daemon.view()["nodes"]) > 1:
        pytest.skip("the first two CPUs are in different nodes")
    *others, last = (started(daemon, "spin") for _ in range(3))
    wait_until(lambda: os.sched_getaffinity(last.pe) == set(CPUS[:2]))
    daemon.run("apkill", "-9", *(job.apid for job in others))
    wait_until(lambda: os.sched_getaffinity(last.pe)
               == set(daemon.app(last.apid)["pes"][0]["cpus"]))


@needs_gdb
@pytest.mark.parametrize("gang", ["auto", "yes"])
def test_gdb_is_not_stopped_by_turns_under_signals(make_daemon, gang):
    daemon = make_daemon("signals", {**ONE_CPU, "/Gang/SliceMs": 10})
    spinner(daemon)
    assert "exited normally" in daemon.aprun("--gang", gang, *GDB, "spin", 0.1).stdout


@needs_gdb
def test_a_suspension_stops_even_a_debugged_process(make_daemon):
    daemon = make_daemon("signals", {**ONE_CPU, "/Gang/SliceMs": 10})
    spinner(daemon)
    job = started(daemon, "--gang", "yes", *GDB, "spin")
    debugged, = wait_until(lambda: [pid for pid in children(job.pe) if cpu_seconds(pid) > 0.1])
    daemon.psmgr(f"suspend {job.apid}")
    assert not makes_progress(debugged)


@pytest.mark.root
def test_what_a_late_joiner_has_forked_joins_too(make_daemon, weighted):
    daemon = make_daemon(weighted)
    job = started(daemon, "sh", "-c", "(setsid spin & echo $!); exec spin", uid=ANN)
    orphan = int(job.wait_output(r"\d+\n")[0])
    wait_until(lambda: daemon.cgroup_name in Path(f"/proc/{orphan}/cgroup").read_text())
    daemon.psmgr(f"suspend {job.apid}")
    assert not makes_progress(orphan) and not makes_progress(job.pe)
