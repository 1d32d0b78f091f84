"""Placement and policy through a real daemon, on described machines."""

import json

import pytest

from harness import SOURCE

ALPS = SOURCE / "tests/fixtures/alps-test-system.xml"
FOUR_NODES = SOURCE / "tests/fixtures/four-nodes.xml"


def dry_run(daemon, flags):
    result = daemon.aprun("--dry-run", "--json", *flags.split(), "true", check=False)
    return json.loads(result.stdout)


def nids(app):
    return [pe["nid"] for pe in app["pes"]]


def test_the_alps_tutorial_on_its_test_system(make_daemon):
    daemon = make_daemon("auto", {"/Place/StrictNodes": "true"}, machine=ALPS)
    for flags, expected in {"-n 4": [56, 56, 57, 57], "-n 4 -N 1": [44, 45, 46, 47],
                            "-n 2 -d 2 -L56-59": [56, 57], "-n 1 -m 1000m": [44],
                            "-n 1 -m 3000m": [56], "-n 2 -N 2 -m 1500m": [56, 56]}.items():
        assert nids(dry_run(daemon, flags)) == expected, flags
    for flags, phrase in {"-n 4 -N 4": "-N * -d values are invalid for this system",
                          "-n 8 -d 2 -L56-59": "at least one command's user NID list is short",
                          "-n 1 -m 3001m": "request exceeds max memory",
                          "-n 2 -N 2 -m 1501m": "request exceeds max CPUs, memory"}.items():
        refused = daemon.aprun(*flags.split(), "true", check=False)
        assert refused.returncode == 1
        assert phrase in refused.stderr


@pytest.mark.parametrize("node_type, nodes", [("numa", 4), ("host", 1), ("core", 8)])
def test_a_script_for_a_whole_host_fits_under_any_node_type(make_daemon, node_type, nodes):
    daemon = make_daemon("auto", {"/Machine/NodeType": node_type}, machine=FOUR_NODES)
    assert len(set(nids(dry_run(daemon, "-n 8 -N 8 -S 2")))) == nodes
    assert "2 hosts" in dry_run(daemon, "-n 16 -N 8 -S 2")["reason"]


def test_a_short_job_is_backfilled_and_a_long_one_is_not(make_daemon):
    daemon = make_daemon("auto", {"/Gang/CpuOversubscription": 1}, machine=FOUR_NODES)
    running = daemon.launch("-n", 4, "--time", "10m", "sleep", "infinity")
    whole = daemon.launch("-n", 8, "true")
    long = daemon.launch("-n", 1, "--time", "1h", "true")
    daemon.aprun("-n", 1, "--time", "1m", "true")
    assert f"kept for application {whole.apid}" in daemon.app(long.apid)["reason"]
    daemon.run("apkill", running.apid)
    whole.finish()
    long.finish()
