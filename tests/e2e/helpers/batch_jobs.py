"""A batch job's sessions, for the tests of limits, hooks and reservations."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from harness import Daemon, Json, Terminal, wait_until

LAUNCHED = ("running", "waiting")
USE_QUEUE_LIMITS = {"/Global/UseQueueLimits": 1}


def described_machine(folder: Path, nodes: int, cpus: int, megabytes: int = 1000) -> Path:
    """Writes the hwloc XML of a machine of equal NUMA nodes."""
    path = folder / "machine.xml"
    shape = f"pack:{nodes} [numa(memory={megabytes << 20})] core:{cpus} pu:1"
    subprocess.run(["lstopo-no-graphics", "--input", shape, "--force", path], check=True)
    return path


def query(daemon: Daemon, job: str) -> Json:
    report: Json = json.loads(daemon.run("psched_job", "query", "--job", job, "--json").stdout)
    return report


def published(daemon: Daemon) -> list[str]:
    return [row["job"] for row in json.loads(daemon.run("psched_job", "list", "--json").stdout)]


class Session:
    """A shell that leads a session and runs what it is sent, as a script or on a terminal."""

    def __init__(self, daemon: Daemon, terminal: bool = False, **options: Any) -> None:
        self.daemon = daemon
        self.shell = (daemon.terminal(**options) if terminal
                      else daemon.start("bash", stdin=subprocess.PIPE, **options))
        self.id = self.shell.pid
        self._commands = 0

    def publish(self, job: str, resources: str = "", *flags: str) -> Session:
        self.daemon.run("psched_job", "publish", "--job", job, "--session", self.id,
                        "-l", resources, *flags)
        return self

    def send(self, line: str) -> None:
        if isinstance(self.shell, Terminal):
            self.shell.type(line + "\n")
        else:
            assert self.shell.stdin
            os.write(self.shell.stdin.fileno(), line.encode() + b"\n")

    def run(self, line: str, timeout: float = 20) -> tuple[int, str]:
        """Returns the line's exit status, and its stdout and stderr together."""
        self._commands += 1
        out, status = (self.daemon.scratch / f"{name}.{self.id}.{self._commands}"
                       for name in ("out", "status"))
        self.send(f"{{ {line}; }} </dev/null >{out} 2>&1; echo $? >{status}")
        ended = wait_until(lambda: status.read_text() if status.exists() else "", timeout,
                           lambda: f"{line!r} to end: {out.read_text()}")
        return int(ended), out.read_text()

    def output(self, line: str) -> str:
        """Of a line that must succeed."""
        status, out = self.run(line)
        assert status == 0, f"{line!r} ended with {status}: {out}"
        return out.strip()

    def detached(self, line: str) -> str:
        """What the line prints when it runs in a session of its own, after its parent has gone."""
        script = f"while [ $(ps -o ppid= -p $$) = $0 ]; do sleep 0.01; done; {line}"
        parent = shlex.join(["sh", "-c", 'setsid sh -c "$0" $$ &', script])
        return self.output(f"{parent} 2>&1 | cat")

    def launch(self, flags: str = "", program: str = "sleep 600", ending: str = "&",
               prefix: str = "") -> int:
        """Starts an aprun that lasts, and returns its apid once it is posted."""
        newest = self.daemon.newest_apid()
        self.send(f"{prefix} aprun -q {flags} {program} {ending}")
        wait_until(lambda: self.daemon.newest_apid() > newest,
                   what=lambda: f"aprun to post: {self.shell.out}{self.shell.err}")
        return self.daemon.apid_after(newest)
