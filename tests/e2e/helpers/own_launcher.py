"""A launcher that a user wrote, which keeps to the protocol only as far as it has to.

Usage: own_launcher.py REQUEST SHEPHERD AFTERWARDS

It posts the JSON REQUEST, and its shepherd runs the Python code SHEPHERD once it may. It sets no
limits and names no PEs. Meanwhile it runs AFTERWARDS, which can send(). It prints every message.
"""

import json
import os
import socket
import sys
from typing import Any


def main(request: str, shepherd_code: str, afterwards: str) -> None:
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(os.environ["PSCHED_DIR"] + "/socket")
    lines = daemon.makefile()

    def send(kind: str, **fields: object) -> None:
        daemon.sendall(json.dumps({"version": 1, "type": kind, **fields}).encode() + b"\n")

    def receive(kind: str) -> Any:
        for line in lines:
            print(line, end="", flush=True)
            message = json.loads(line)
            if message["type"] == kind:
                return message
            if message.get("fatal"):
                break
        sys.exit(1)

    send("post", request=json.loads(request), programs=["own"])
    apid = receive("posted")["apid"]
    receive("placed")
    may_start, go = os.pipe()
    if (shepherd := os.fork()) == 0:
        os.read(may_start, 1)
        exec(shepherd_code)
        os._exit(0)
    send("join", shepherd=shepherd)
    receive("start")
    os.write(go, b"+")
    exec(afterwards, {"os": os, "send": send, "receive": receive, "apid": apid,
                      "shepherd": shepherd})
    receive("the end")


if __name__ == "__main__":
    main(*sys.argv[1:])
