"""psched's own commands must be of their daemon's release. Other clients need not."""

import json
import socket

import pytest

from wire import Wire


def test_the_daemon_carries_out_nothing_for_a_command_of_another_release(daemon):
    before = daemon.psmgr("get /Gang/SliceMs")
    change = Wire.line("set_parameter", path="/Gang/SliceMs", value="77")
    with Wire(daemon) as wire:
        wire.sendall(Wire.line("hello", release="9.9.9") + change)
        assert "not 9.9.9" in wire.answer()["text"]
        assert wire.answer() == {}
    assert daemon.psmgr("get /Gang/SliceMs") == before

    with Wire(daemon) as wire:
        wire.sendall(change)
        assert wire.answer()["type"] == "done"


@pytest.mark.parametrize("argv", [
    ("aprun", "true"), ("aprun", "--detach", "true"), ("apkill", "7"), ("apwait", "7"),
    ("psmgr", "-c", "get /Gang/SliceMs"), ("psview", "--history")], ids=" ".join)
def test_a_command_says_what_to_do_about_a_daemon_of_another_release(make_daemon, argv):
    place = make_daemon(boot=False)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(place.directory / "socket"))
        listener.listen()
        listener.settimeout(10)
        command = place.start(*argv)
        greeting = ""
        while not greeting:  # A submission first connects only to see whose daemon it is.
            with listener.accept()[0] as link, link.makefile() as requests:
                if greeting := requests.readline():
                    link.sendall(Wire.line("failure", cause="refused", text="no such message"))
        assert json.loads(greeting)["type"] == "hello"
        result = command.finish(check=False)
    (place.directory / "socket").unlink()
    assert result.returncode == 1
    assert "use the commands that match the daemon" in result.stderr
