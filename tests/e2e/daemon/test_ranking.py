"""What one user's applications do to each other, and what their owner is told to expect."""

from datetime import datetime, timezone

import pytest

from gangs import ONE_CPU
from harness import cpu_seconds, makes_progress, wait_until


def seconds_until(moment):
    return (datetime.fromisoformat(moment) - datetime.now(timezone.utc)).total_seconds()


def test_an_old_gang_gives_way_to_a_young_one_and_then_goes_first_again(make_daemon, backend):
    daemon = make_daemon(backend, {**ONE_CPU, "/Gang/YoungSeconds": 1})
    old = daemon.launch("-q", "--gang", "yes", "spin")
    pe, = daemon.pids(old.apid)
    wait_until(lambda: cpu_seconds(pe) > 1.5, 30)
    young = daemon.launch("-q", "--gang", "yes", "spin")
    wait_until(lambda: "younger or earlier" in daemon.app(old.apid)["reason"])
    wait_until(lambda: "younger or earlier" in daemon.app(young.apid)["reason"], 30)
    assert makes_progress(pe)


def test_a_sweep_finishes_in_order_and_holds_up_nobody(make_daemon):
    daemon = make_daemon(settings=ONE_CPU)
    members = [daemon.launch("-q", "--gang", "yes", "spin") for _ in range(20)]
    assert "one of a sweep" in daemon.app(members[-1].apid)["reason"]
    assert daemon.aprun("-q", "echo", "hello").stdout == "hello\n"

    def launched():
        return sorted(app["apid"] for app in daemon.apps() if app["state"] != "posted")
    for job in members[:16]:
        job.terminate()
    wait_until(lambda: launched() == [job.apid for job in members[16:18]], what=launched)


def test_estimates_are_shown_and_marked(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/CpuOversubscription": 1})
    first = daemon.launch("--time", "1h", "spin")
    daemon.terminal("aprun", "--time", "2h", "spin").expect("estimated start in ")
    running, posted = daemon.app(first.apid), daemon.app(daemon.newest_apid())
    assert running["time_left_s"] == pytest.approx(3600, abs=60)
    assert running["estimated_start"] is None
    assert seconds_until(running["estimated_finish"]) == pytest.approx(3600, abs=60)
    assert seconds_until(posted["estimated_start"]) == pytest.approx(3600, abs=60)
    assert seconds_until(posted["estimated_finish"]) == pytest.approx(3 * 3600, abs=60)
    assert "Est. start" in daemon.run("psview").stdout
    assert "Estimated finish" in daemon.run("apstat", "-v", posted["apid"]).stdout
    assert posted["time_left_s"] == 7200
