"""Random launches, kills, suspensions, moves, settings and daemon kills, from a seed.

$PSCHED_CHAOS_KILLS sets how often the daemon is killed, and $PSCHED_CHAOS_SEED the seed. With -s it
prints what it did.
"""

import collections
import os
import random
import signal
import time
from glob import glob
from pathlib import Path

import pytest

from harness import stat_of, wait_until

KILLS = int(os.environ.get("PSCHED_CHAOS_KILLS", 12))
SEED = int(os.environ.get("PSCHED_CHAOS_SEED", 1))
MOST_JOBS = 8
# Each PE prints numbered lines between bursts of work, and the last exits with the wanted status.
SCRIPT = """for n in 1 2 3 4; do spin 0.01; echo "$ALPS_APP_PE.$n"; done
            [ "$1" = 0 ] || exit "$1" """


class Chaos:
    def __init__(self, daemon):
        self.daemon = daemon
        self.random = random.Random(SEED)
        self.jobs = {}
        self.killed = set()
        self.done = collections.Counter()
        self.slowest_thaw = 0

    def psmgr(self, line):
        """It may be refused: the application may have ended, or the node may be taken."""
        self.daemon.run("psmgr", "-c", line, check=False)

    def some_app(self):
        apps = self.daemon.apps()
        return self.random.choice(apps)["apid"] if apps else 0

    def launch(self):
        if len(self.jobs) >= MOST_JOBS:
            return self.resume()
        pes = self.random.randint(1, self.width)
        status = self.random.choice([0, 0, 3, 42]) if pes == 1 else 0
        gang = self.random.choice(["yes", "yes", "auto"])
        job = self.daemon.start("aprun", "-n", pes, "--gang", gang,
                                "sh", "-c", SCRIPT, "sh", status)
        self.jobs[job] = pes, status

    def kill(self):
        self.daemon.run("apkill", "-9", apid := self.some_app(), check=False)
        self.killed.add(apid)

    def suspend(self):
        self.psmgr(f"suspend {self.some_app()}")

    def resume(self):
        for app in self.daemon.apps():
            if app["state"] == "suspended":
                self.psmgr(f"resume {app['apid']}")

    def migrate(self):
        self.psmgr(f"migrate {self.some_app()} {self.random.randrange(self.width)}")

    def configure(self):
        self.psmgr(self.random.choice([
            f"set /Gang/SliceMs {self.random.choice([1, 3, 20])}",
            f"set /Gang/CpuOversubscription {self.random.randint(1, 4)}"]))

    def crash(self):
        # One that the balancer is moving shows as migrating even if it is suspended.
        def view_without_moves():
            view = self.daemon.view()
            return all(app["state"] != "migrating" for app in view["launched"]) and view
        view = wait_until(view_without_moves)
        seen = [*view["posted"], *view["launched"]]
        suspended = [app for app in seen if app["state"] == "suspended"]
        # Whatever this starts is under way when the daemon dies.
        racer = self.daemon.start("psmgr", "-c", f"migrate {self.some_app()} 0")
        self.launch()
        # Not a wait: the moment of the kill is what is varied.
        time.sleep(self.random.uniform(0, 0.02))
        began = time.monotonic()
        self.daemon.kill()
        wait_until(lambda: not self.frozen_besides(suspended),
                   what=lambda: f"{self.frozen_besides(suspended)} to be thawed, of {seen}")
        self.slowest_thaw = max(self.slowest_thaw, time.monotonic() - began)
        racer.finish(check=False)
        racer.close()
        self.daemon.boot()

    def frozen_besides(self, apps):
        # Unlike Path.glob, this bears with groups that the guardian removes meanwhile.
        groups = [Path(file).parent.name for top in self.daemon.cgroups()
                  for file in glob(f"{top}/app*/cgroup.freeze") + glob(f"{top}/app*/freezer.state")
                  if read(file).strip() in ("1", "FROZEN", "FREEZING")]
        # Each aprun leads a session, which names even a PE that was stopped before its exec.
        stats = map(stat_of, self.daemon.processes())
        sessions = [f"session {stat.session}" for stat in stats if stat.state == "T"]
        excused = {name for app in apps
                   for name in (f"app{app['apid']}", f"session {app['session']}")}
        return {*groups, *sessions} - excused

    def check_ended(self):
        for job in [job for job in self.jobs if job.poll() is not None]:
            pes, status = self.jobs.pop(job)
            lines = [line for line in job.out.splitlines() if not line.startswith("Application")]
            wanted = [f"{pe}.{n}" for pe in range(pes) for n in range(1, 5)]
            if job.returncode == 128 + signal.SIGKILL:
                outcome = "killed"
                assert set(lines) <= set(wanted) and len(set(lines)) == len(lines)
            elif job.returncode == 1:
                outcome = "refused while the daemon was down"
                assert not lines and "is down" in job.err, job.err
            else:
                outcome = "right"
                assert (job.returncode, sorted(lines)) == (status, wanted), job.err
            self.done[outcome] += 1
            job.close()

    def run(self):
        self.width = min(2, len(self.daemon.view()["nodes"]))
        steps = [self.launch] * 5 + [self.crash] * 2 + [
            self.kill, self.suspend, self.resume, self.migrate, self.configure]
        while self.done["crash"] < KILLS:
            step = self.random.choice(steps)
            step()
            self.done[step.__name__] += 1
            self.check_ended()
        wait_until(lambda: self.resume() or self.check_ended() or not self.jobs, 60,
                   lambda: f"these to end: {self.daemon.apps()}")


def read(path):
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


@pytest.mark.tsan
def test_every_application_comes_through(make_daemon, backend):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    chaos = Chaos(make_daemon(backend, {"/Machine/NodeType": "core", "/Machine/Cpus": cpus,
                                        "/Gang/SliceMs": 3}))
    chaos.run()
    print(f"\n{backend}: {dict(chaos.done)}; slowest thaw {chaos.slowest_thaw:.3f} s")
    assert chaos.done["right"] > 0
    assert chaos.done["killed"] <= len(chaos.killed - {0}), "a job that nobody killed was killed"
    wait_until(lambda: not chaos.daemon.apps())
    assert " error: " not in chaos.daemon.log()
