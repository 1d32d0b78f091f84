"""Real tasks on a busy machine, with moves, all end. $PSCHED_SOAK_TASKS says how many."""

import os
import time

import pytest

from wire import Wire

TASKS = int(os.environ.get("PSCHED_SOAK_TASKS", "200"))
ARRAY = 100


def move_at_once(orders, apid):
    """As early as can be; the balancer leaves such short tasks alone. Returns the moves begun."""
    moves = 0
    for node in "01":
        while "is starting" in (text := orders.ask("migrate", apid=apid, nodes=node)["text"]):
            time.sleep(0.0005)  # Between tries.
        moves += "now runs on" in text or "was being moved" in text
    return moves


def test_every_task_runs_once_and_ends(make_daemon):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    daemon = make_daemon(settings={"/Machine/Cpus": ",".join(map(str, cpus)),
                                   "/Machine/NodeType": "core", "/Global/LogLevel": "warning"})
    if len(daemon.view()["nodes"]) < 2:
        pytest.skip("a move needs two cores")
    for cpu in cpus:
        daemon.start("taskset", "--cpu-list", cpu, "spin")
    output = daemon.scratch / "ran"
    began, ended, moves = time.monotonic(), 0, 0
    with Wire(daemon) as events, Wire(daemon) as orders:
        events.ask("follow")
        while ended < TASKS:
            job = daemon.detach("--array", f"1-{ARRAY}", "--output", output,
                                "printenv", "PSCHED_ARRAY_INDEX")
            # If a task is stranded, the events stop, and the wait for the next one times out.
            for _ in range(ARRAY):
                while (event := events.answer())["change"] != "ended":
                    if event["change"] == "launched":
                        moves += move_at_once(orders, event["apid"])
                ended += 1
            assert daemon.apwait(job) == 0, daemon.job(job)
            assert sorted(map(int, output.read_text().split())) == list(range(1, ARRAY + 1))
            output.unlink()
    view = daemon.view()
    print(f"{ended} tasks ended, with {moves} moves begun, in {time.monotonic() - began:.0f} s")
    assert moves > 0 and view["posted"] == view["launched"] == []
