"""A stand-in for systemd's user.slice, with users' processes in it that bypass aprun."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from harness import Command, program, wait_until
from host import own_unified_group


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

    def start(self, uid: int, *argv: object) -> Command:
        """By default, a spinner."""
        command = Command(
            ["sh", "-c", f'echo 0 > {self.session}/cgroup.procs && exec "$@"', "sh", "setpriv",
             "--reuid", uid, "--regid", uid, "--clear-groups", *(argv or [program("spin", uid)])])
        self._commands.append(command)
        return command

    def controlled(self) -> set[int]:
        """The processes that are in a group of psched's."""
        try:
            return {int(pid) for file in self.session.glob("psched.*/cgroup.procs")
                    for pid in file.read_text().split()}
        except OSError:  # The group has just gone.
            return set()
