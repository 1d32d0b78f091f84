#!/usr/bin/python3
"""Stands in for a CUDA program: it finds its GPUs by CUDA's rules, and prints their UUIDs.

    gpu_program.py [MEGABYTES [PERCENT [OPTION]]]

With a size it then computes on the first until it is ended, and counts in the file `count.PID`.
The option is a file to map, or "name=" and the name that it is to have.
"""

import errno
import mmap
import os
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["GPU_STAND_IN"])
RUNNING, LOCKED, CHECKPOINTED = range(3)


def can_open(node: str) -> bool:
    try:
        os.close(os.open(FOLDER / node, os.O_RDWR))
    except OSError as error:  # No driver has the node, and only a filter says EPERM.
        return error.errno != errno.EPERM
    return True


def visible_gpus() -> list[str]:
    rows = [line.split() for line in (FOLDER / "gpus").read_text().splitlines()]
    cards = [row for row in rows if row[0] == row[2] and can_open(f"nvidia{row[3]}")]
    by_bus = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    cards.sort(key=lambda row: int(row[4]) if by_bus else (int(row[5]), row[3]))
    uuids = [row[0] for row in cards]
    instances = [row[0] for row in rows if row[0] != row[2] and row[2] in uuids
                 and can_open(f"nvidia-cap{row[3]}")]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return uuids
    found = []
    for name in os.environ["CUDA_VISIBLE_DEVICES"].split(","):
        if name.isdigit() and int(name) < len(uuids):
            found.append(uuids[int(name)])
        elif name in uuids + instances:
            found.append(name)
        else:
            break
    return found


def replace(path: Path, text: str) -> None:
    draft = FOLDER / f"draft.{os.getpid()}"
    draft.write_text(text)
    draft.replace(path)


def compute(uuid: str, size: int, percent: int) -> None:
    pid = os.getpid()
    asked, state, saved = FOLDER / f"asked.{pid}", RUNNING, b""
    replace(FOLDER / f"procs/{pid}", f"{uuid} {size} {percent} {state}")
    print(uuid, pid, flush=True)
    count = 0
    while True:
        if asked.exists() and (text := asked.read_text()):
            state = int(text)
            saved = b"x" * size if state == CHECKPOINTED else b""
            asked.unlink()
            replace(FOLDER / f"procs/{pid}", f"{uuid} {size} {percent} {state}")
        if state == RUNNING and not saved:
            count += 1
            replace(FOLDER / f"count.{pid}", str(count))
        time.sleep(0.02)


def main(megabytes: str = "", percent: str = "100", option: str = "") -> None:
    if not megabytes:
        print(*visible_gpus())
        return
    mapped = []
    if option.startswith("name="):
        Path("/proc/self/comm").write_text(option[5:])
    elif option:
        with open(option, "w+b") as file:
            file.truncate(8 << 20)
            mapped.append(mmap.mmap(file.fileno(), 0))
    compute(visible_gpus()[0], int(megabytes) << 20, int(percent))


if __name__ == "__main__":
    main(*sys.argv[1:])
