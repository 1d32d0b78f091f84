#!/usr/bin/python3
"""Loads that together need three times a machine's memory, drawn from a seed.

`memory_loads.py SEED MB` prints one for a machine of that size: a line for each batch, with 0 or 1
for its user and a shell command that succeeds if all its tasks do. They run tests/subjects/grow.c.
"""

from __future__ import annotations

import random
import sys
from dataclasses import dataclass

# Successive seeds go through these. `outlier` is one large task among small ones.
SHAPES = ("once", "late", "slow", "bursts", "outlier", "forks", "tmpfs", "cache")


@dataclass
class Batch:
    user: int
    is_array: bool  # Otherwise a shell loop of apruns.
    shape: str
    sizes: list[int]  # In MB.
    seconds: float

    def command(self, exact: bool = False) -> str:
        """With `exact` each task gives its -m, for which an array is split by size."""
        def aprun(size: int) -> str:
            return f"aprun -q -m {size + 4}" if exact else "aprun -q"

        def array(sizes: list[int]) -> str:
            return (f"$({aprun(sizes[0])} --detach --array 0-{len(sizes) - 1} grow {self.shape} "
                    f"{','.join(map(str, sizes))} {self.seconds})")
        if self.is_array and exact:
            alike = ([size] * self.sizes.count(size) for size in dict.fromkeys(self.sizes))
            return "apwait " + " ".join(map(array, alike))
        if self.is_array:
            return "apwait " + array(self.sizes)
        starts = "".join(f'{aprun(size)} grow {self.shape} {size} {self.seconds} & all="$all $!"; '
                         for size in self.sizes)
        return f"{starts}worst=0; for one in $all; do wait $one || worst=1; done; exit $worst"


def draw(seed: int, megabytes: int, seconds: float = 0.5) -> list[Batch]:
    dice = random.Random(seed)
    shape = SHAPES[seed % len(SHAPES)]
    users = dice.choice((1, 2))
    batches = []
    for user in range(users):
        size = int(megabytes * (dice.uniform(0.08, 0.12) if shape == "outlier"
                                else dice.uniform(0.2, 0.45)))
        sizes = [size] * -(-3 * megabytes // (users * size))
        if shape == "outlier" and user == 0:
            sizes[dice.randrange(len(sizes))] = megabytes // 2
        batches.append(Batch(user, dice.random() < 0.5, shape.replace("outlier", "once"), sizes,
                             seconds))
    return batches


if __name__ == "__main__":
    for batch in draw(int(sys.argv[1]), int(sys.argv[2])):
        print(batch.user, batch.command())
