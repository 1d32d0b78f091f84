"""Applications without -m, on a machine that is described as small. tests/host has real ones."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from batch_jobs import described_machine
from harness import makes_progress, wait_until
from memory_loads import SHAPES, draw
from shares import set_policy

MACHINE = 1000


@pytest.fixture
def make_small(make_daemon, tmp_path):
    """It cannot park, so a deadlock costs a task."""
    if Path("/proc/swaps").read_text().count("\n") > 1:
        pytest.skip("this machine has swap, in which psched would park")

    def make(backend="auto"):
        return make_daemon(backend, {"/Checkpoint/Criu": "/nonexistent"},
                           machine=described_machine(tmp_path, 1, 2, MACHINE))
    return make


def megabytes_held(daemon):
    total = 0
    for pid in daemon.processes():
        with contextlib.suppress(OSError, TypeError):
            if Path(f"/proc/{pid}/comm").read_text() == "grow\n":
                sums = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += int(re.search(r"Pss_Anon:\s*(\d+)", sums)[1]) << 10
    for path in Path("/dev/shm").glob("grow.*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_size
    return total >> 20


@pytest.mark.parametrize("seed", range(40 if os.environ.get("PSCHED_SLOW_TESTS") else len(SHAPES)))
def test_three_times_the_memory_all_completes_within_it(make_small, seed):
    daemon = make_small("signals" if seed % 3 == 0 else "auto")
    batches = [daemon.start("sh", "-c", batch.command()) for batch in draw(seed, MACHINE, 0.3)]
    sizes = []

    def have_ended():
        sizes.append(megabytes_held(daemon))
        return all(batch.poll() is not None for batch in batches)
    wait_until(have_ended, 120, daemon.view)
    assert [(batch.returncode, batch.err) for batch in batches] == [(0, "")] * len(batches)
    # Nothing but sampling holds them here, and what is read is not of one moment.
    assert 0.2 * MACHINE < max(sizes) < 1.15 * MACHINE


def test_a_program_is_charged_what_it_took_before_even_after_a_restart(make_small):
    daemon = make_small()
    daemon.aprun("grow", "late", 600, 0.6)
    first, second = (daemon.launch("grow", "late", 600, 100) for _ in range(2))
    waiting = daemon.wait_state(second.apid, "posted")
    assert re.search(r"by its earlier runs it needs 60\d MB", waiting["reason"])
    running = daemon.app(first.apid)
    assert running["charged_by"] == "earlier_runs" and 600 <= running["charge_mb"] < 660
    assert re.search(r"6\d\d MB \(history\)", daemon.run("psview").stdout)
    assert re.search(r"Charged 6\d\d MB, by its earlier runs", daemon.run("apstat", "-v").stdout)
    daemon.aprun("grow", "once", 1, 0)  # With another first argument it may be quite another job.

    daemon.run("apkill", "-KILL", first.apid, second.apid)
    wait_until(lambda: not daemon.apps())
    daemon.restart(15)
    assert daemon.app(daemon.launch("grow", "late", 600, 100).apid)["charged_by"] == "earlier_runs"


def test_a_driver_that_only_waits_blocks_nothing_under_a_total(make_small):
    daemon = make_small()
    set_policy(daemon, "default user_mem=300mb\n")
    driver = daemon.detach("sh", "-c", "apwait $(aprun --detach --array 0-2 grow slow 200 0.5)")
    assert daemon.apwait(driver, timeout=60) == 0


def test_growth_past_a_total_waits_and_says_why(make_small):
    daemon = make_small()
    set_policy(daemon, "default user_mem=300mb\n")
    first = daemon.launch("grow", "once", 200, 100)
    wait_until(lambda: daemon.app(first.apid)["resident_mb"] >= 200)
    second = daemon.launch("grow", "slow", 200, 1)
    wait_until(lambda: "user_mem=300mb" in second.err)
    pe, = daemon.pids(second.apid)
    wait_until(lambda: not makes_progress(pe))
    daemon.run("apkill", first.apid)
    second.finish()
    alone = daemon.aprun("grow", "once", 400, 100, check=False)
    assert "past the total user_mem=300mb" in alone.stderr


@pytest.mark.parametrize("retries", [0, 1])
def test_in_a_deadlock_the_one_that_has_done_least_is_ended_and_told_why(make_small, retries):
    daemon = make_small()
    job = daemon.detach("--array", "0-1", "--retries", retries, "grow", "slow", 920, 1.5)
    assert daemon.apwait(job, timeout=60) == (0 if retries else 137)
    leader, victim = sorted(daemon.job(f"{job}_*")["tasks"], key=lambda t: (t["runs"], t["status"]))
    assert (leader["state"], leader["runs"], victim["runs"]) == ("completed", 1, 1 + retries)
    assert 800 < leader["peak_memory_mb"] < 930
    if not retries:
        assert victim["out_of_memory"] and "the machine was short of memory" in victim["ending"]


def test_one_that_is_larger_than_the_machine_is_ended_and_told_why(make_small):
    result = make_small().aprun("-q", "grow", "slow", 1500, 2, check=False)
    assert result.returncode == 137 and "the machine was short of memory" in result.stderr


def test_whoever_asks_for_far_too_much_is_told(daemon):
    told = r"asked for 1 GB of memory and used 5[\d.]+ MB"
    assert re.search(told, daemon.aprun("-m", "1g", "grow", "once", 50, 0).stderr)
    assert "asked for" not in daemon.aprun("-m", 100, "grow", "once", 50, 0).stderr
    assert daemon.aprun("-q", "-m", "1g", "grow", "once", 50, 0).stderr == ""
    job = daemon.detach("--array", "0-1", "-m", "1g", "grow", "once", "10,50", 0)
    assert re.search(told, daemon.run("apwait", job).stderr)
    listing = daemon.run("psview", "--jobs", f"{job}_*").stdout
    assert re.search(told, listing) and re.search(r"_0 .* 1[\d.]+ MB +completed", listing)
