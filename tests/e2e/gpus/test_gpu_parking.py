"""A long or an idle application lends its GPU to a short one."""

import pytest

from gpus import ONE
from harness import wait_until

pytestmark = pytest.mark.asan

SHORT = ("--gpus", 1, "--time", 20)
PARKABLE = ("--gpus", 1, "--parkable")
IDLE = (100, 0)


@pytest.fixture
def server(make_server):
    """Its holders count as idle after a second."""
    return make_server(ONE, "auto", {"/Gang/YoungSeconds": 1})


def parking_of(server, job):
    holders = server.gpus()["GPU-b"]["holders"]
    return next(holder["parking"] for holder in holders if holder["apid"] == job.apid)


def test_a_long_one_is_parked_past_its_memory_limit_and_comes_back(server):
    daemon = server.daemon
    lender = server.compute(*PARKABLE, "-m", 60, arguments=(200,))
    borrower = server.compute(*SHORT)
    assert borrower.uuid == lender.uuid and parking_of(server, lender) == "away"
    wait_until(lambda: daemon.app(lender.apid)["resident_mb"] > 200)
    assert daemon.app(lender.apid)["charge_mb"] >= 260
    assert "parked" in daemon.app(lender.apid)["reason"]
    count = server.count(lender.pe)
    daemon.restart()
    server.wait_progress(borrower.pe)
    assert server.count(lender.pe) == count and server.gpus()["GPU-b"]["state"] == "held"
    borrower.terminate()
    server.wait_progress(lender.pe)
    wait_until(lambda: parking_of(server, lender) == "no")
    assert lender.poll() is None and "has its GPU back" in lender.err


def test_the_site_may_park_any_and_a_parked_one_can_be_ended(server):
    lender = server.compute("--gpus", 1, arguments=IDLE)
    waiting = server.daemon.launch(*SHORT, "sleep", 600)
    assert server.daemon.state(waiting.apid) == "posted"
    server.daemon.psmgr("set /Gpu/ParkAll true")
    server.daemon.wait_state(waiting.apid, "running")
    lender.terminate()
    assert lender.finish(check=False).returncode != 0


@pytest.mark.parametrize("mapped, failing, cause", [
    ("nvidia-uvm", "", "uses managed memory"),
    ("nccl-1", "", "uses NCCL"),
    ("", "GetState", "cannot save process"),
    ("", "Checkpoint", "cuCheckpointProcessCheckpoint")])
def test_what_the_driver_cannot_save_is_left_alone(server, mapped, failing, cause):
    server.write(f"fail.{failing}", 801)
    path = server.daemon.scratch / mapped if mapped else ""
    holder = server.compute(*PARKABLE, arguments=(*IDLE, path))
    waiting = server.daemon.launch(*SHORT, "true")
    holder.wait_output(f"is not parked, and keeps its GPU: .*{cause}")
    server.wait_progress(holder.pe)
    assert server.daemon.state(waiting.apid) == "posted"
