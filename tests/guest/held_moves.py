"""Holds a daemon's page moves part-way, so that a test acts during a move and does not race it.

The daemon runs under a seccomp filter that makes each of its move_pages(2) calls wait for our
answer; see seccomp_unotify(2). The numbers are those of x86-64, which the guest always is.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import select
import struct
from concurrent.futures import ThreadPoolExecutor

from harness import Command, Daemon, wait_until
from numa import share_on

_SYS_MOVE_PAGES, _SYS_SECCOMP = 279, 317
_SET_MODE_FILTER, _FLAG_NEW_LISTENER, _FLAG_CONTINUE = 1, 8, 1
_NOTIF_RECV, _NOTIF_SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("=Q24x6Q")  # Its id, and the call's arguments.
_FILTER = [
    (0x20, 0, 0, 0),                # Load the call's number.
    (0x15, 0, 1, _SYS_MOVE_PAGES),  # Skip the next line unless it is this.
    (0x06, 0, 0, 0x7FC00000),       # SECCOMP_RET_USER_NOTIF
    (0x06, 0, 0, 0x7FFF0000)]       # SECCOMP_RET_ALLOW

# So many pages move before the hold: 8 MB, and the rest of the call that passes that.
_PAGES_BEFORE_HOLD = 2048


def _filter_this_thread() -> int:
    """Returns the descriptor on which the calls arrive."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in _FILTER))
    program = struct.pack("HP", len(_FILTER), ctypes.addressof(code))
    listener: int = ctypes.CDLL(None, use_errno=True).syscall(
        _SYS_SECCOMP, _SET_MODE_FILTER, _FLAG_NEW_LISTENER, program)
    assert listener >= 0, f"seccomp: {os.strerror(ctypes.get_errno())}"
    return listener


class HeldMoves:
    """Boots the daemon under the filter. A later boot() of that daemon is not under it."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        # A filter cannot be taken off, so it goes on a thread that ends once the daemon has it.
        with ThreadPoolExecutor(1) as thread:
            self._listener = thread.submit(_filter_this_thread).result()
            thread.submit(daemon.boot).result()

    def close(self) -> None:
        """Calls that still wait, and later ones, fail."""
        os.close(self._listener)

    def begin(self, apid: int, pid: int, node: int) -> Command:
        """Returns psmgr once some of the process's pages have moved, and the rest are held."""
        asker = self.daemon.start("psmgr", "-c", f"migrate {apid} {node}")
        moved = 0
        while moved < _PAGES_BEFORE_HOLD:
            wait_until(self._call_waits, what=lambda: f"pages to move: {asker.out}{asker.err}")
            moved += self._let_one_through()
        wait_until(lambda: self._call_waits() and share_on(pid, node) > 0.1,
                   what="the first pages to arrive")
        assert share_on(pid, node) < 0.9 and asker.poll() is None, "too little was left to hold"
        return asker

    def release(self, asker: Command) -> None:
        """Lets the move run to its end."""
        def ended() -> bool:
            while self._call_waits():
                self._let_one_through()
            return asker.poll() is not None
        wait_until(ended, what="the move to end")

    def _call_waits(self) -> bool:
        poller = select.poll()
        poller.register(self._listener, select.POLLIN)
        return any(events & select.POLLIN for _, events in poller.poll(0))

    def _let_one_through(self) -> int:
        """Returns how many pages it moves. A call without target nodes only locates them."""
        notification = fcntl.ioctl(self._listener, _NOTIF_RECV, bytes(_NOTIFICATION.size))
        call, _, count, _, targets, _, _ = _NOTIFICATION.unpack(notification)
        fcntl.ioctl(self._listener, _NOTIF_SEND, struct.pack("=QqiI", call, 0, 0, _FLAG_CONTINUE))
        return int(count) if targets else 0
