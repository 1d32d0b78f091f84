"""Core files of applications that take turns, and what dumping them may cost the others."""

import os
import resource
import signal
import struct
from pathlib import Path

import pytest

from gangs import STRICT
from harness import (
    Command, Daemon, children, cpu_seconds, makes_progress, stat_of, stopped, wait_until)

CPUS = sorted(os.sched_getaffinity(0))
CORES = ("-q", "-c", "core=unlimited")

pytestmark = [
    pytest.mark.skipif(Path("/proc/sys/kernel/core_pattern").read_text() != "core\n",
                       reason="needs kernel.core_pattern to be 'core'"),
    pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY,
                       reason="needs no hard limit on core files")]


def assert_whole(folder: Path, megabytes: int) -> None:
    """Its ELF headers, which are written first, say where it should end."""
    core, = folder.glob("core*")
    with core.open("rb") as file:
        head = file.read(1 << 16)
    table, = struct.unpack_from("=Q", head, 32)
    step, count = struct.unpack_from("=HH", head, 54)
    segments = [struct.unpack_from("=8xQ16xQ", head, table + at * step) for at in range(count)]
    assert core.stat().st_size >= max(offset + size for offset, size in segments) > megabytes << 20


def rivals_on_one_cpu(daemon: Daemon, *argv: object) -> tuple[Command, int, int]:
    """The second application, and the PEs of both."""
    rival = daemon.launch("spin")
    job = daemon.launch(*CORES, *argv)
    return job, daemon.pids(rival.apid)[0], daemon.pids(job.apid)[0]


def test_a_pe_that_takes_turns_leaves_a_whole_core(make_daemon, backend):
    daemon = make_daemon(backend, {**STRICT, "/Gang/SliceMs": 20})
    daemon.pids(daemon.launch("-d", len(CPUS), "spin").apid)
    result = daemon.aprun(*CORES, "-d", len(CPUS), "crash", "once", 200, check=False)
    assert result.returncode == 128 + signal.SIGABRT and "core dumped" in result.stderr
    assert_whole(daemon.scratch, 200)


def test_a_program_goes_on_after_its_child_has_dumped_core(make_daemon, backend):
    daemon = make_daemon(backend, {**STRICT, "/Gang/SliceMs": 20})
    daemon.pids(daemon.launch("-d", len(CPUS), "spin").apid)
    assert daemon.aprun(*CORES, "sh", "-c", "crash once 200; echo $?").stdout == "134\n"
    assert_whole(daemon.scratch, 200)


def test_the_end_of_the_application_waits_for_a_dump(daemon):
    # A process that the PE leaves behind has a quarter of a second, which this dump outlasts.
    script = "crash once 1000 & until [ -e core ] || [ -e core.$! ]; do sleep 0.01; done"
    daemon.aprun(*CORES, "sh", "-c", script, timeout=120)
    assert_whole(daemon.scratch, 1000)


@pytest.mark.parametrize("way", ["often", "restless"])
def test_dumping_in_a_loop_wins_no_time(make_daemon, backend, way):
    if backend == "signals":
        pytest.skip("SIGCONT defeats that back end with or without core dumps")
    daemon = make_daemon(backend, {**STRICT, "/Gang/SliceMs": 100, "/Machine/Cpus": CPUS[0]})
    _, rival, pe = rivals_on_one_cpu(daemon, "crash", way, 50)

    def used() -> tuple[float, float]:
        reaped = stat_of(pe).reaped_cpu_time / os.sysconf("SC_CLK_TCK")
        return cpu_seconds(rival), cpu_seconds(pe) + reaped

    wait_until(lambda: sum(used()) > 1, 60)
    before = used()
    wait_until(lambda: sum(used()) - sum(before) > 3, 60)
    rivals, ours = (after - earlier for after, earlier in zip(used(), before))
    # Not a half: no freezer stops the kernel while it removes the last core file.
    assert rivals > 0.4 * (rivals + ours)


def test_nothing_stays_stopped_if_the_daemon_dies_during_a_dump(make_daemon, backend):
    daemon = make_daemon(backend, {**STRICT, "/Gang/SliceMs": 60000, "/Machine/Cpus": CPUS[0]})
    job = daemon.launch(*CORES, "sh", "-c", "crash once 1000 & exec spin")
    pe, = daemon.pids(job.apid)
    wait_until(lambda: list(daemon.scratch.glob("core*")), 60, "the dump to begin")
    daemon.start("aprun", "spin")
    wait_until(lambda: stopped(pe) and children(pe), what="the PE to be stopped")
    daemon.kill()
    wait_until(lambda: makes_progress(pe) and not stopped(pe), what="the PE to go on")
