"""Speaks the socket protocol by hand, for tests of what the commands would never send."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

from harness import Daemon
from processes import PATIENCE


class Wire(socket.socket):
    def __init__(self, daemon: Daemon, uid: int | None = None) -> None:
        super().__init__(socket.AF_UNIX)
        self.settimeout(15 * PATIENCE)
        # The kernel notes who we are at the moment of connecting.
        ours = os.geteuid()
        os.seteuid(ours if uid is None else uid)
        try:
            self.connect(str(daemon.directory / "socket"))
        finally:
            os.seteuid(ours)
        self._unread = b""

    @staticmethod
    def line(kind: str, **fields: object) -> bytes:
        return json.dumps({"version": 1, "type": kind, **fields}).encode() + b"\n"

    def answer(self) -> dict[str, Any]:
        """The next message; empty once the daemon has hung up."""
        while b"\n" not in self._unread:
            try:
                more = self.recv(65536)
            except ConnectionResetError:
                more = b""
            if not more:
                return {}
            self._unread += more
        text, self._unread = self._unread.split(b"\n", 1)
        message: dict[str, Any] = json.loads(text)
        return message

    def ask(self, kind: str, **fields: object) -> dict[str, Any]:
        self.sendall(self.line(kind, **fields))
        return self.answer()
