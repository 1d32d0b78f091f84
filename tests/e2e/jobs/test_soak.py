"""Real tasks on a busy machine, with moves, all end. $PSCHED_SOAK_TASKS says how many."""

import os
import queue
import threading
import time

import pytest

from wire import Wire

TASKS = int(os.environ.get("PSCHED_SOAK_TASKS", "200"))
ARRAY = 100
MOVERS = 6


class Mover(threading.Thread):
    """Moves tasks as early as can be; the balancer leaves such short ones alone."""

    def __init__(self, daemon, launched):
        super().__init__(daemon=True)
        self.orders, self.launched, self.moves = Wire(daemon), launched, 0
        self.start()

    def move(self, apid, node):
        return self.orders.ask("migrate", apid=apid, nodes=node)["text"]

    def run(self):
        with self.orders:
            for apid, node in iter(self.launched.get, None):
                while "is starting" in (text := self.move(apid, node)):
                    time.sleep(0.0005)  # Between tries.
                self.moves += "now runs on" in text or "was being moved" in text


def test_every_task_runs_once_and_ends(make_daemon):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    daemon = make_daemon(settings={"/Machine/Cpus": ",".join(map(str, cpus)),
                                   "/Machine/NodeType": "core", "/Global/LogLevel": "warning"})
    if len(daemon.view()["nodes"]) < 2:
        pytest.skip("a move needs two cores")
    for cpu in cpus:
        daemon.start("taskset", "--cpu-list", cpu, "spin")
    output = daemon.scratch / "ran"
    launched = queue.SimpleQueue()
    movers = [Mover(daemon, launched) for _ in range(MOVERS)]
    began, ended = time.monotonic(), 0
    with Wire(daemon) as events:
        events.ask("follow")
        while ended < TASKS:
            # With -m each task is an application.
            job = daemon.detach("--array", f"1-{ARRAY}", "-m", 20, "--output", output,
                                "printenv", "PSCHED_ARRAY_INDEX")
            # If a task is stranded, the events stop, and the wait for the next one times out.
            for _ in range(ARRAY):
                while (event := events.answer())["change"] != "ended":
                    if event["change"] == "launched" and launched.empty():
                        other_node = "1" if event["text"] == f"on CPUs {cpus[0]}" else "0"
                        launched.put((event["apid"], other_node))
                ended += 1
            assert daemon.apwait(job) == 0, daemon.job(job)
            assert sorted(map(int, output.read_text().split())) == list(range(1, ARRAY + 1))
            output.unlink()
    for _ in movers:
        launched.put(None)
    for mover in movers:
        mover.join()
    view, moves = daemon.view(), sum(mover.moves for mover in movers)
    print(f"{ended} tasks ended, with {moves} moves begun, in {time.monotonic() - began:.0f} s")
    assert moves > 0 and view["posted"] == view["launched"] == []
