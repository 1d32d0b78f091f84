"""aprun against a stand-in daemon that misbehaves, and the daemon that aprun starts itself."""

import contextlib
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import Daemon, Json, wait_until
from wire import Wire

# Given a request, it returns the answers, and whether to hang up after them.
Script = Callable[[Json], tuple[list[bytes], bool]]
POSTED = Wire.line("posted", apid=1)


@contextlib.contextmanager
def stand_in(daemon: Daemon, script: Script) -> Iterator[None]:
    def serve(client: socket.socket) -> None:
        with client, client.makefile("rb") as requests:
            for line in requests:
                request = json.loads(line)
                greets = request["type"] == "hello"
                answers, hang_up = ([Wire.line("done")], False) if greets else script(request)
                client.sendall(b"".join(answers))
                if hang_up:
                    return

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                with contextlib.suppress(ConnectionError):
                    serve(client)

    (daemon.directory / "managed").touch()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.directory / "socket"))
        listener.listen()
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            (daemon.directory / "socket").unlink()


def hangs_up_at_join(request: Json) -> tuple[list[bytes], bool]:
    if request["type"] == "join":
        return [Wire.line("failure", text="no shepherds today")], True
    return [Wire.line("done")] if request["type"] == "suspend" else [
        POSTED, Wire.line("placed")], False


@pytest.mark.parametrize("script, words", [
    (lambda _: ([Wire.line("failure", cause="busy", text="no room")], True), "no room"),
    (lambda _: ([], True), "keeps hanging up"),
    (lambda _: ([POSTED], True), "keeps hanging up"),
    (hangs_up_at_join, "keeps hanging up"),
    (lambda _: ([], False), "has not answered in 30s")],
    ids=["refuses", "hangs up", "hangs up after posted", "hangs up at join", "is silent"])
def test_aprun_gives_up_on_a_daemon_that(make_daemon, script, words):
    daemon = make_daemon(boot=False)
    with stand_in(daemon, script):
        result = daemon.aprun("echo", "ran", check=False, timeout=45)
    assert (result.returncode, result.stdout) == (1, "") and words in result.stderr


def test_a_stop_that_overtakes_the_answer_to_the_post_is_still_told(make_daemon):
    daemon = make_daemon(boot=False)
    heard: list[Json] = []

    def script(request: Json) -> tuple[list[bytes], bool]:
        heard.append(request)
        if request["type"] != "post":
            return [Wire.line("done")], False
        wait_until(lambda: jobs)[0].send_signal(signal.SIGTSTP)
        return [POSTED], False

    jobs = []
    with stand_in(daemon, script):
        jobs.append(daemon.start("aprun", "true"))
        wait_until(lambda: len(heard) == 2, what=lambda: f"a suspension: {heard}")
        assert heard[1]["type"] == "suspend" and heard[1]["on"] and heard[1]["by_terminal"]
        jobs[0].kill()


def personal_daemon_after(daemon: Daemon, script: str) -> int:
    """Its pid, when the first aprun was run by this script."""
    daemon.run("bash", "-c", f"{script} aprun -q true")
    with Wire(daemon) as wire:
        # The pid comes first in struct ucred.
        return wire.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)


def test_a_personal_daemon_keeps_nothing_of_the_first_aprun(make_daemon):
    def state(script: str) -> list[object]:
        daemon = make_daemon(boot=False)
        pid = personal_daemon_after(daemon, script)
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        return [Path(f"/proc/{pid}/limits").read_text(),
                Path(f"/proc/{pid}/oom_score_adj").read_text(),
                [line for line in status if line.startswith(("Umask", "SigBlk", "SigIgn"))],
                os.getpriority(os.PRIO_PROCESS, pid), os.sched_getscheduler(pid),
                daemon.run("ionice", "-p", pid).stdout,
                (daemon.directory / "psched.log").stat().st_mode]

    lowly = "nice -n 15 chrt --idle 0" if os.geteuid() == 0 else "chrt --batch 0"
    assert state("") == state(
        "ulimit -S -t 5 -f 4000 -v 4000000 -d 3000000 -s 1000 -n 200 -u 5000; umask 277; "
        f"env --block-signal=USR1 --ignore-signal=USR2 choom -n 500 -- ionice -c 3 {lowly}")


@pytest.mark.root
def test_a_personal_daemon_says_what_it_could_not_undo(make_daemon):
    daemon = make_daemon(boot=False, uid=61234)
    daemon.run("bash", "-c", "ulimit -t 500; nice -n 15 aprun -q true", uid=61234)
    assert "keeps the CPU time limit, nice value of the command" in daemon.log()
