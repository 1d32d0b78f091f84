"""Applications move between NUMA nodes with their memory."""

import collections
import os
from pathlib import Path

import pytest

from gangs import pins
from harness import alive, makes_progress, wait_until
from held_moves import HeldMoves
from numa import MANUAL, check_hog, share_on, start_hog
from wire import Wire

EVERY_KIND = "private=16 small=8 shared=8 sparse=2"


@pytest.mark.parametrize("backend", ["cgroup2", "signals"])
def test_each_pes_pages_follow_it(make_daemon, backend):
    daemon = make_daemon(backend, MANUAL)
    job, pids = start_hog(daemon, "-n 2 -N 1 -L 0,1", EVERY_KIND)
    # The first move overlaps the old nodes.
    for nodes in ("1-2", "2-3"):
        assert "now runs on" in daemon.psmgr(f"migrate {job.apid} {nodes}")
        app = daemon.app(job.apid)
        assert "{}-{}".format(*sorted(pe["nid"] for pe in app["pes"])) == nodes
        for pe, pid in zip(app["pes"], pids):
            assert share_on(pid, pe["nid"]) >= 0.99
            assert pins(pid) == [set(pe["cpus"])]
        assert app["local_share"] >= 0.99
    assert app["migrations"] == 2
    check_hog(daemon, job)


def test_threads_that_pin_themselves_follow_and_so_do_later_ones(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    job = daemon.launch("-d", 2, "-L", 0, "team", env={"OMP_PROC_BIND": "spread"})
    job.wait_output("2 threads")
    pid, = daemon.pids(job.apid)
    assert pins(pid) == [{0}, {1}]
    daemon.psmgr(f"migrate {job.apid} 2")
    assert pins(pid) == [{4}, {5}]
    daemon.run("apkill", "-USR1", job.apid)
    job.wait_output("3 threads")
    wait_until(lambda: all(cpus in ({4}, {5}) for cpus in pins(pid)), what=lambda: str(pins(pid)))


def test_an_mpi_program_is_right_after_twenty_moves(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    job = daemon.launch("-n", 2, "-L", 0, "relay.mpich")
    job.wait_output("running", 30)
    for move in range(1, 21):
        daemon.psmgr(f"migrate {job.apid} {move % 3 + 1}")
    assert all(share_on(pid, 3) >= 0.99 for pid in daemon.pids(job.apid))
    daemon.run("apkill", "-USR1", job.apid)
    assert "relay ok: 2 ranks" in job.finish().stdout


def test_strict_memory_is_bound_to_the_new_node(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    job, (pid,) = start_hog(daemon, "-ss -L 1", "private=8")
    daemon.psmgr(f"migrate {job.apid} 3")
    assert share_on(pid, 3) >= 0.99
    policies = {line.split()[1] for line in Path(f"/proc/{pid}/numa_maps").read_text().splitlines()}
    assert policies == {"bind:3"}
    check_hog(daemon, job)


def test_the_balancer_and_a_drain_move_memory_too(make_daemon):
    daemon = make_daemon(settings={**MANUAL, "/Migrate/Enabled": True, "/Machine/Cpus": "0,2,4"})
    daemon.run("xtprocadmin", "-k", "s", "admindown", "-n", "1-2")
    hogs = [start_hog(daemon, "", "private=8 spin") for _ in range(2)]
    daemon.run("xtprocadmin", "-k", "s", "up", "-n", 2)

    def nodes():
        return [app["pes"][0]["nid"] for app in daemon.apps() if app["state"] == "running"]
    wait_until(lambda: sorted(nodes()) == [0, 2])
    daemon.run("xtprocadmin", "-k", "s", "up", "-n", 1)
    daemon.run("xtprocadmin", "-k", "s", "admindown", "-n", 0)
    assert sorted(app["pes"][0]["nid"] for app in daemon.apps()) == [1, 2]
    for job, (pid,) in hogs:
        assert share_on(pid, daemon.app(job.apid)["pes"][0]["nid"]) >= 0.99
        check_hog(daemon, job)


def test_under_one_host_node_placement_is_still_numa_aware(make_daemon):
    daemon = make_daemon(settings={**MANUAL, "/Machine/NodeType": "host"})
    job, pids = start_hog(daemon, "-n 2 -d 2", "private=4")
    assert len(daemon.view()["nodes"]) == 1
    for pid in pids:
        node, = {cpu // 2 for cpu in os.sched_getaffinity(pid)}
        assert share_on(pid, node) >= 0.95
    check_hog(daemon, job)


def test_without_root_shared_pages_are_said_to_stay_behind(make_daemon):
    daemon = make_daemon("signals", MANUAL, uid=61_001)
    job = daemon.launch("-L", 0, "hog", "shared=8", "fork", uid=61_001)
    job.wait_output("ready")
    result = daemon.run("psmgr", "-c", f"migrate {job.apid} 1", uid=61_001, check=False)
    assert result.returncode == 1
    assert "now runs on node 1" in result.stderr and "stayed behind on NUMA node 0" in result.stderr
    check_hog(daemon, job)


def test_a_full_node_is_never_reported_as_a_move(no_swap, make_daemon):
    # With swap, the kernel can make room for each page by paging out those that came before it.
    daemon = make_daemon(settings={**MANUAL, "/Kernel/WatchdogSeconds": 3600})
    job, (pid,) = start_hog(daemon, "-L 0", "private=200")
    # Huge pages fill the node at once, and cannot be swapped out to make room.
    pool = Path("/sys/devices/system/node/node3/hugepages/hugepages-2048kB/nr_hugepages")
    meminfo = Path("/sys/devices/system/node/node3/meminfo")

    # Cached files and scattered pages can leave much of the node out of the pool.
    def filled():
        Path("/proc/sys/vm/drop_caches").write_text("3")
        Path("/sys/devices/system/node/node3/compact").write_text("1")
        pool.write_text("999")
        whole_mb = int(meminfo.read_text().split()[3]) // 1024
        return whole_mb - 2 * int(pool.read_text()) < 150
    try:
        wait_until(filled, what=meminfo.read_text)
        result = daemon.run("psmgr", "-c", f"migrate {job.apid} 3", check=False)
    finally:
        pool.write_text("0")
    assert result.returncode == 1 and share_on(pid, 3) < 0.9
    node = daemon.app(job.apid)["pes"][0]["nid"]
    assert ("pages stayed behind" if node == 3 else "memory") in result.stderr
    assert pins(pid)[0] <= {2 * node, 2 * node + 1}
    check_hog(daemon, job)


@pytest.fixture
def held(make_daemon):
    moves = HeldMoves(make_daemon(
        settings={**MANUAL, "/Gang/SliceMs": 50, "/Gang/StrictTurns": True,
                  "/Gang/RunBesideSleepers": False}, boot=False))
    yield moves
    moves.close()


def test_an_application_can_be_killed_in_mid_move(held):
    daemon = held.daemon
    job, (pid,) = start_hog(daemon, "-L 0", "small=48")
    asker = held.begin(job.apid, pid, 1)
    job.kill()
    wait_until(lambda: not alive(pid))
    daemon.wait_gone(job.apid)
    held.release(asker)
    assert "ended while it was being moved" in asker.finish(check=False).stderr
    assert daemon.aprun("-q", "echo", "next").stdout == "next\n"


def test_an_application_outlives_a_daemon_that_is_killed_in_mid_move(held):
    daemon = held.daemon
    job, (pid,) = start_hog(daemon, "-L 0", "small=48 spin")
    asker = held.begin(job.apid, pid, 1)
    daemon.kill()
    assert asker.finish(check=False).returncode == 1
    assert 0.1 < share_on(pid, 1) < 0.9
    assert makes_progress(pid, within=30)
    daemon.boot()
    wait_until(lambda: pins(pid) == [set(daemon.app(job.apid)["pes"][0]["cpus"])])
    check_hog(daemon, job)


def test_others_start_and_switch_while_pages_move(held):
    daemon = held.daemon

    def spans():
        with Wire(daemon) as wire:
            return wire.ask("query_trace")["spans"]

    def slices():
        return collections.Counter(span["apid"] for span in spans())

    pair = {daemon.launch("-L", 3, "-d", 2, "sleep", 999).apid for _ in range(2)}
    job, (pid,) = start_hog(daemon, "-L 0", "small=48")
    asker = held.begin(job.apid, pid, 1)
    app = daemon.wait_state(job.apid, "migrating")
    assert app["move"]["to"] == [1]
    before = slices()
    newcomer = int(daemon.aprun("-q", "-L", 2, "printenv", "ALPS_APP_ID").stdout)
    wait_until(lambda: all((slices() - before)[apid] >= 2 for apid in pair), what="their turns")
    assert daemon.state(job.apid) == "migrating"

    held.release(asker)
    assert "now runs on node 1" in asker.finish().stdout
    move, = (span for span in spans() if span["kind"] == "move")
    began = {span["apid"] for span in spans() if move["start"] < span["start"] < move["end"]}
    assert began >= {*pair, newcomer}
    check_hog(daemon, job)
