"""Fills some of the first GPU's memory, and then checks that memory for ever.

    work.py MEGABYTES busy|idle
"""

import os
import sys
import time

import torch  # type: ignore[import]


def main(megabytes: str, manner: str) -> None:
    values = torch.full((int(megabytes) << 18,), 3, dtype=torch.int32, device="cuda")
    print("ready", os.getpid(), flush=True)
    while manner == "idle":
        time.sleep(1)
    while True:
        assert int(values.min()) == int(values.max()) == 3, "the GPU's memory has changed"
        print("checked", flush=True)
        for _ in range(100):
            values.mul_(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
