"""A stand-in for systemd's user.slice, with users' processes in it that bypass aprun."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from harness import Command, Daemon, Json, program, wait_until
from host import own_unified_group

SPINNING = {"OMP_WAIT_POLICY": "active", "UCX_TLS": "self,sm"}
# The start of a Python program that has two busy threads.
HASHERS = """import hashlib, signal, subprocess, sys, threading, time
def work(data=bytes(1 << 20)):
    while True:
        hashlib.sha256(data)
def add_thread():
    threading.Thread(target=work, daemon=True).start()
add_thread(), add_thread()
"""


def barriers(uid: int) -> list[object]:
    """Two threads that wait for each other, for ever."""
    return [program("barriers", uid), 10**9, 100]


def found(daemon: Daemon, pid: int, timeout: float = 20) -> Json:
    """Waits for the application whose first PE that is."""
    def its() -> Json | None:
        return next((app for app in daemon.view()["launched"] if app["pes"][0]["pid"] == pid), None)
    return wait_until(its, timeout)


class Logins:
    """A cgroup beneath our own with a session in it. Use it with `with`."""

    def __init__(self) -> None:
        self.top = Path(tempfile.mkdtemp(prefix="psched.logins.", dir=own_unified_group()))
        self.session = self.top / "session-1.scope"
        self.session.mkdir()
        self._commands: list[Command] = []

    def __enter__(self) -> Logins:
        return self

    def __exit__(self, *_: object) -> None:
        (self.top / "cgroup.kill").write_text("1")
        for command in self._commands:
            command.close()
        wait_until(lambda: "populated 0" in (self.top / "cgroup.events").read_text())
        for path, _names, _files in os.walk(self.top, topdown=False):
            os.rmdir(path)

    @property
    def settings(self) -> dict[str, object]:
        """Those under which a daemon controls these processes, and no others."""
        return {"/Outside/Control": True, "/Outside/Cgroup": self.top}

    def command(self, uid: int, *argv: object, unit: str = "session-1.scope") -> list[object]:
        """The words that run a program as that user, in that unit."""
        (self.top / unit).mkdir(exist_ok=True)
        return ["sh", "-c", f'echo 0 > {self.top / unit}/cgroup.procs && cd / && exec "$@"', "sh",
                "setpriv", "--reuid", uid, "--regid", uid, "--clear-groups", *argv]

    def start(self, uid: int, *argv: object, unit: str = "session-1.scope") -> Command:
        """By default, a spinner."""
        command = Command(self.command(uid, *(argv or [program("spin", uid)]), unit=unit),
                          env={**os.environ, **SPINNING})
        self._commands.append(command)
        return command

    def controlled(self) -> set[int]:
        """The processes that are in a group of psched's."""
        try:
            return {int(pid) for file in self.top.glob("*/psched.*/cgroup.procs")
                    for pid in file.read_text().split()}
        except OSError:  # The group has just gone.
            return set()
