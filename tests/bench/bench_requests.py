"""How long the costliest requests hold the control thread."""

import contextlib
import sqlite3
import statistics
import time
from pathlib import Path

from gangs import CPUS, ONE_CPU, spinner
from harness import Daemon, wait_until
from heavy_requests import ACCEPTED, ONE, REFUSED, Fields
from measuring import daemon_for
from report import Report
from wire import Wire

ROUNDS = 5
LONG_LIST = 4000  # As many as a limit of 20,000 open files allows.
SETTLING_SECONDS = 0.05


def control_ms(daemon: Daemon) -> float:
    return int(Path(f"/proc/{daemon.pid}/task/{daemon.pid}/schedstat").read_text().split()[0]) / 1e6


def cost_ms(daemon: Daemon, kind: str, fields: Fields) -> float:
    """All the control thread's CPU time from the first byte until it has settled."""
    with Wire(daemon) as wire:
        before = control_ms(daemon)
        answer = wire.ask(kind, **fields)
        time.sleep(SETTLING_SECONDS)
        cost = control_ms(daemon) - before
        if answer["type"] == "posted":
            wire.sendall(Wire.line("finished"))
            wait_until(lambda: str(wire.answer()["type"]) == "done")
    return cost


def fill_history_and_trace(daemon: Daemon) -> None:
    daemon.aprun("true")
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.directory / "psched.db")) as database, database:
        apid, *rest = database.execute("SELECT * FROM history").fetchone()
        database.executemany(f"INSERT INTO history VALUES (?{', ?' * len(rest)})",
                             [(apid + 10_000 + n, *rest) for n in range(2000)])
    daemon.boot()
    jobs = [spinner(daemon), spinner(daemon)]
    wait_until(lambda: int(daemon.view()["counters"]["switches"]) > 2100, 60)
    for job in jobs:
        job.kill()
        daemon.wait_gone(job.apid)


def cost_behind_a_long_list(daemon: Daemon) -> float:
    """Of one more post. It includes a snapshot of the whole list."""
    daemon.psmgr("set /Gang/CpuOversubscription 1")
    holder = spinner(daemon, "-n", len(CPUS))
    for _ in range(LONG_LIST):
        with Wire(daemon) as wire:
            assert wire.ask("post", request=ONE)["type"] == "posted"
    time.sleep(1)
    cost = statistics.median(cost_ms(daemon, "post", {"request": ONE}) for _ in range(ROUNDS))
    daemon.run("apkill", "-9", *(app["apid"] for app in daemon.view()["posted"]), holder.apid)
    return cost


def run(report: Report) -> None:
    requests = {**{name: refused[:2] for name, refused in REFUSED.items()}, **ACCEPTED}
    with daemon_for(settings={**ONE_CPU, "/Gang/SliceMs": 1}) as daemon:
        fill_history_and_trace(daemon)
        del daemon.settings["/Machine/Cpus"]
        trace = cost_ms(daemon, *requests.pop("a trace"))
        daemon.restart()
        costs = {name: statistics.median(cost_ms(daemon, *request) for _ in range(ROUNDS))
                 for name, request in requests.items()}
        costs[f"a post behind {LONG_LIST:,}"] = cost_behind_a_long_list(daemon)
    costs["a trace"] = trace
    ranked = sorted(costs, key=costs.__getitem__, reverse=True)
    report.figure("worst_ms", f"the costliest of {len(costs)}: {ranked[0]}", costs[ranked[0]], "ms",
                  at_most=10)
    for place, name in enumerate(ranked[1:4], 2):
        report.figure(f"number_{place}_ms", f"then: {name}", costs[name], "ms")
