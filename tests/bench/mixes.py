"""Mixes of ordinary work, each as commands with and without aprun."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# About what a random mix takes.
SECONDS = 2.0


@dataclass(frozen=True)
class Job:
    """A pipeline of shell commands. Under psched each is an application with this shape."""

    stages: tuple[str, ...]
    pes: int = 1
    depth: int = 1
    delay: float = 0

    def plain(self) -> list[str]:
        return self._script(lambda stage: stage if self.pes == 1 else
                            f"{f'{stage} & ' * (self.pes - 1)}{stage}; wait")

    def under_psched(self) -> list[str]:
        return self._script(lambda stage: f"aprun -q -n {self.pes} -d {self.depth} {stage}")

    def _script(self, launch: Callable[[str], str]) -> list[str]:
        pause = f"sleep {self.delay:.2f}; " if self.delay else ""
        return ["sh", "-c", pause + " | ".join(map(launch, self.stages))]


def duty(cpu_seconds: float, work_ms: float, wait_ms: float, threads: int = 1) -> tuple[str]:
    return (f"duty {max(1, round(1000 * cpu_seconds / work_ms))} {work_ms} {wait_ms} {threads}",)


def compression(cpu_seconds: float) -> tuple[str, ...]:
    return (f"seq {int(cpu_seconds * 4e6)}", "gzip", "gzip -d", "wc -c")


def build(cpu_seconds: float, jobs: int) -> tuple[str, ...]:
    """Many short processes, as make starts."""
    return (f"seq {max(1, round(cpu_seconds / 0.02))}", f"xargs -P {jobs} -I step duty 2 10 1")


FIXED = {
    "two that ask for two CPUs and use one": [Job(duty(1.5, 100, 0), depth=2)] * 2,
    "four of 10 ms work, 10 ms wait": [Job(duty(0.8, 10, 10))] * 4,
    "eight of 2 ms work, 8 ms wait": [Job(duty(0.3, 2, 8))] * 8,
    "four of 200 ms work, 200 ms wait": [Job(duty(1, 200, 200))] * 4,
    "three that never wait": [Job(duty(1.2, 100, 0))] * 3,
    "a pipeline through gzip and back": [Job(compression(1.5), depth=2)],
    "ten of two CPUs that work 2% of the time": [Job(duty(0.04, 2, 98), depth=2)] * 10,
}


def python(name: str, rounds: int) -> Job:
    script = Path(__file__).with_name("real_programs.py")
    return Job((f"{sys.executable} {script} {name} {rounds}",), depth=2)


def compressor(command: str, lines: int) -> Job:
    return Job((f"sh -c 'seq {lines} | {command} >/dev/null'",), depth=2)


OPENMP = Job(("barriers 1500 500",), depth=2)
REAL = {
    "three of OpenBLAS's products": [python("products", 700)] * 3,
    "three that factor and then compute alone": [python("factorings", 4)] * 3,
    "three of OpenMP with its default wait": [OPENMP] * 3,
    "two process pools": [python("pool", 300)] * 2,
    "two threaded compressors": [compressor("xz -T2 -1", 12_000_000),
                                 compressor("zstd -T2 -7", 20_000_000)],
    "three servers with their clients": [python("requests", 1500)] * 3,
    "one of OpenBLAS's beside two that never wait": [python("products", 700),
                                                     *[Job(duty(1.2, 100, 0))] * 2],
    "one of each": [python("products", 500), OPENMP, python("pool", 150),
                    compressor("xz -T2 -1", 6_000_000), python("requests", 1000)],
}


def random_job(chance: random.Random, cpu_seconds: float) -> Job:
    work = chance.choice([1, 2, 5, 10, 20, 50, 200])
    wait = work * chance.choice([0, 0, 0.25, 1, 1, 4, 20])
    # No job may take much longer alone than the whole mix should.
    alone = min(cpu_seconds, SECONDS * work / (work + wait))
    half = min(cpu_seconds / 2, alone)
    delay = chance.choice([0, 0, chance.uniform(0, SECONDS / 4)])
    width = chance.choice([1, 2])
    return chance.choice([
        *[Job(duty(alone, work, wait), depth=width, delay=delay)] * 3,
        Job(duty(half, work, wait), pes=2, delay=delay),
        Job(duty(half, work, wait, threads=2), depth=2, delay=delay),
        Job(compression(cpu_seconds), depth=width, delay=delay),
        Job(build(cpu_seconds, width), depth=width, delay=delay),
    ])


def random_mix(seed: int) -> list[Job]:
    chance = random.Random(seed)
    sizes = [chance.uniform(0.2, 1) for _ in range(chance.randint(2, 10))]
    return [random_job(chance, 2 * SECONDS * size / sum(sizes)) for size in sizes]
