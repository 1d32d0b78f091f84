"""Every field has a bound, and a request past one gets a short refusal."""

import contextlib
import json
import socket
import threading

import pytest

from harness import wait_until
from heavy_requests import ACCEPTED, REFUSED
from wire import Wire

pytestmark = pytest.mark.asan


def test_a_request_past_a_bound_is_refused_in_a_line_or_two(daemon):
    for name, (kind, fields, complaint) in REFUSED.items():
        with Wire(daemon) as wire:
            answer = wire.ask(kind, **fields)
        text = answer.get("text") or answer["verdict"]["reason"]
        assert complaint in text and len(text) < 320, (name, text[:500])
    assert not daemon.apps()


def test_a_request_just_within_the_bounds_is_served(daemon):
    for name, (kind, fields) in ACCEPTED.items():
        with Wire(daemon) as wire:
            answer = wire.ask(kind, **fields)
            assert answer["type"] != "failure", (name, answer)
            if kind == "post":
                wire.sendall(Wire.line("finished"))
                wait_until(lambda: wire.answer()["type"] == "done")


def test_long_and_short_requests_are_answered_in_order(daemon):
    with Wire(daemon) as wire:
        wire.sendall(Wire.line("list_parameters", path="/Gang/SliceMs", padding="x" * 50_000)
                     + Wire.line("query_trace") + Wire.line("signal", apid=404))
        assert [wire.answer()["type"] for _ in range(3)] == ["parameters", "trace", "failure"]


def test_a_users_followers_are_limited(daemon):
    with contextlib.ExitStack() as stack:
        answers = [stack.enter_context(Wire(daemon)).ask("follow") for _ in range(65)]
    assert [answer.get("cause") for answer in answers] == [None] * 64 + ["busy"]


def test_a_long_chain_of_parents_is_refused(daemon):
    nest = 'nest() { if [ $1 = 0 ]; then aprun -q echo ran; else (nest $(($1 - 1)); exit); fi; }'
    assert daemon.run("bash", "-c", f"{nest}; nest 40").stdout == "ran\n"
    result = daemon.run("bash", "-c", f"{nest}; nest 200", check=False)
    assert result.returncode == 1 and "more than 128 ancestors" in result.stderr


@pytest.mark.parametrize("option", ["--config", "--machine"])
def test_an_endless_or_silent_file_is_refused(make_daemon, option):
    daemon = make_daemon(boot=False)
    daemon.run("sh", "-c", "mkfifo silent; truncate -s 1G huge")
    for path, complaint in [("/dev/zero", "is a device"), ("huge", "is larger than"),
                            ("silent", "nothing writes"), (".", "Is a directory")]:
        result = daemon.run("psched", "--check", option, path, check=False)
        assert result.returncode == 1 and complaint in result.stderr


def test_a_configuration_may_be_empty_or_come_through_a_pipe(make_daemon):
    daemon = make_daemon(boot=False)
    daemon.run("psched", "--check", "--config", "/dev/null")
    result = daemon.run("bash", "-c", "psched --check --config <(echo set /Gang/SliceMs 0)",
                        check=False)
    assert "out of range" in result.stderr


def test_commands_pass_over_what_a_later_release_sends(daemon):
    """A proxy adds a field to each of the daemon's messages, and an event before it."""
    front = daemon.scratch / "front"
    front.mkdir()
    (front / "managed").touch()

    def pump(source, sink, rewrite):
        with contextlib.suppress(OSError):
            for line in source.makefile("rb"):
                sink.sendall(rewrite(line))
            sink.shutdown(socket.SHUT_WR)

    def from_the_future(line):
        message = {**json.loads(line), "novelty": {"deep": [1, None]}}
        if message["type"] == "failure":
            message["cause"] = "unheard_of"
        return (Wire.line("novelty") + Wire.line("event", change="checkpointed")
                + json.dumps(message).encode() + b"\n")

    with socket.socket(socket.AF_UNIX) as listener, contextlib.ExitStack() as stack:
        listener.bind(str(front / "socket"))
        listener.listen()
        listener.settimeout(30)

        def through_proxy(*argv):
            command = daemon.start(*argv, env={"PSCHED_DIR": front})
            client = stack.enter_context(listener.accept()[0])
            wire = stack.enter_context(Wire(daemon))
            for ends in ((client, wire, bytes), (wire, client, from_the_future)):
                threading.Thread(target=pump, args=ends, daemon=True).start()
            return command.finish(check=False)

        assert through_proxy("psmgr", "-c", "get /Gang/SliceMs").stdout == "200\n"
        assert "there is no application 404" in through_proxy("apkill", 404).stderr
        assert through_proxy("aprun", "--dry-run", "true").returncode == 0
