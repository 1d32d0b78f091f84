"""Starting and watching processes, with a deadline on every wait. Import these from harness."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import signal
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

T = TypeVar("T")


def _emulated() -> bool:
    with open("/proc/cpuinfo") as info:
        return "QEMU TCG" in info.read(1024)


PATIENCE = float(os.environ.get("PSCHED_PATIENCE", 10 if _emulated() else 1))

# A shell's background jobs and nohup ignore these, and what we start would inherit that.
for _number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def wait_until(condition: Callable[[], T | None], timeout: float = 10,
               what: str | Callable[[], str] | None = None) -> T:
    """Returns the first true value of `condition`, or fails saying `what` it waited for."""
    deadline = time.monotonic() + timeout * PATIENCE
    pause = 0.001
    while True:
        late = time.monotonic() > deadline
        if value := condition():
            return value
        if late:
            told = what() if callable(what) else what or condition.__qualname__
            raise AssertionError(f"waited {timeout * PATIENCE:g} s for {told}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


class Stat(NamedTuple):
    """Some of /proc/PID/stat. The times are in clock ticks."""

    state: str = "X"
    parent: int = 0
    session: int = 0
    reaped_cpu_time: int = 0
    started: int = 0


def stat_of(pid: int) -> Stat:
    """A process that is gone has the state X, for dead."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rsplit(")", 1)[1].split()
    except (OSError, IndexError):
        return Stat()
    return Stat(state=fields[0], parent=int(fields[1]), session=int(fields[3]),
                reaped_cpu_time=int(fields[13]) + int(fields[14]), started=int(fields[19]))


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def alive(pid: int) -> bool:
    """A zombie is not."""
    return stat_of(pid).state not in ("Z", "X")


def stopped(pid: int) -> bool:
    return stat_of(pid).state == "T"


def children(pid: int) -> list[int]:
    return [child for child in _all_pids() if stat_of(child).parent == pid]


def generation(pid: int) -> int:
    """How many ancestors it has."""
    parent = stat_of(pid).parent
    return 1 + generation(parent) if parent else 0


def processes_with(variable: str) -> list[int]:
    """The processes that have this NAME=VALUE in their environment."""
    found = []
    for pid in _all_pids():
        with contextlib.suppress(OSError):
            if os.fsencode(variable) in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(pid)
    return found


def cpu_seconds(pid: int) -> float:
    """Over all its threads, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid(3) names.


def makes_progress(pid: int, within: float = 0.3) -> bool:
    """Whether the process uses any CPU time. It takes all of `within` only to say no."""
    before = cpu_seconds(pid)
    deadline = time.monotonic() + within
    while cpu_seconds(pid) == before and time.monotonic() < deadline:
        time.sleep(0.002)
    return cpu_seconds(pid) > before


class Command(subprocess.Popen[bytes]):
    """A process in a session of its own. `out` and `err` are what it has written so far."""

    apid = 0

    def __init__(self, argv: Iterable[object], **options: Any) -> None:
        self._files: dict[str, IO[bytes]] = {}
        for stream in {"stdout", "stderr"} - options.keys():
            options[stream] = self._files[stream] = tempfile.TemporaryFile("ab+")
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("start_new_session", True)
        super().__init__([str(word) for word in argv], **options)

    def _written(self, stream: str) -> str:
        file = self._files.get(stream)
        if file is None or file.closed:
            return ""
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), size, 0).decode(errors="replace")

    @property
    def out(self) -> str:
        return self._written("stdout")

    @property
    def err(self) -> str:
        return self._written("stderr")

    def wait_output(self, pattern: str, timeout: float = 10) -> re.Match[str]:
        """Waits until stdout or stderr matches a regular expression."""
        return wait_until(lambda: re.search(pattern, self.out + self.err, re.MULTILINE), timeout,
                          lambda: f"{pattern!r} in {self.out + self.err!r}")

    def finish(self, timeout: float = 30, *, check: bool = True,
               input: str | bytes | None = None) -> subprocess.CompletedProcess[str]:
        """Waits for its end; it must succeed unless `check` is false."""
        try:
            out, err = self.communicate(input.encode() if isinstance(input, str) else input,
                                        timeout * PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.args!r} did not end:\n{self.out}{self.err}") from None
        result = subprocess.CompletedProcess(
            self.args, self.returncode, out.decode(errors="replace") if out else self.out,
            err.decode(errors="replace") if err else self.err)
        assert not check or self.returncode == 0, result
        return result

    def close(self) -> None:
        """Kills it if it still runs, with those of its session's processes that are not PEs.

        Ending an application is left to psched, whose job it is.
        """
        if self.returncode is None:
            for pid in self._outside_applications(self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.wait(30 * PATIENCE)
        for file in (*self._files.values(), self.stdin, self.stdout, self.stderr):
            if file:
                with contextlib.suppress(OSError):
                    file.close()

    def _outside_applications(self, pid: int) -> list[int]:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() not in ("aprun\n", "psched\n"):
                below = map(self._outside_applications, children(pid))
                return [pid, *(each for pids in below for each in pids)]
        return [pid]


class Terminal(Command):
    """A command in the foreground of a new terminal. `out` is the screen, with plain newlines.

    Ctrl-Z needs a shell in between: the kernel does not stop a session's leader for it.
    """

    def __init__(self, argv: Iterable[object], **options: Any) -> None:
        self.master, device = os.openpty()
        self._screen = bytearray()
        self._seen = 0
        termios.tcsetwinsize(device, (24, 80))
        os.fchown(device, options.get("user", -1), -1)
        streams = {"stdin": device, "stdout": device, "stderr": device}
        try:
            super().__init__(argv, preexec_fn=lambda: fcntl.ioctl(device, termios.TIOCSCTTY, 0),
                             **{**streams, **options})
        finally:
            os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # EIO, once the last process has closed the terminal.
            while chunk := os.read(self.master, 65536):
                self._screen += chunk

    @property
    def out(self) -> str:
        if self.returncode is not None:
            self._reader.join(0.5)
        return self._screen.decode(errors="replace").replace("\r", "")

    def type(self, keys: str) -> None:
        """As at the keyboard: "\\x03" is Ctrl-C, "\\x1a" is Ctrl-Z and "\\x04" is Ctrl-D."""
        os.write(self.master, keys.encode())

    def expect(self, pattern: str, timeout: float = 10) -> re.Match[str]:
        """Waits for a regular expression after the last match. What was typed is echoed too."""
        wanted = re.compile(pattern, re.MULTILINE)
        match = wait_until(lambda: wanted.search(self.out, self._seen), timeout,
                           lambda: f"{pattern!r} in {self.out[self._seen:]!r}")
        self._seen = match.end()
        return match

    def close(self) -> None:
        super().close()
        self._reader.join(2)
        if self.master >= 0 and not self._reader.is_alive():
            os.close(self.master)
            self.master = -1
