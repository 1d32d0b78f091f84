"""A made-up GPU server, for the stand-ins in tests/gpu_stand_in. folder.h there has its files."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness import BUILD, Command, Daemon, Json, wait_until

NVIDIA, CAPABILITIES = 195, 234


class Card(NamedTuple):
    uuid: str
    name: str
    minor: int  # Of an instance: its id, and a tenth of its nodes' minors.
    bus: int = 0
    megabytes: int = 40960
    bridge: int = 0
    card: str = ""  # That an instance is cut from.
    cpus: int = 0


# By index. On the bus they come as a, b, c, d; by minor as c, a, d, b; and to CUDA as d, c, a, b.
FOUR = (Card("GPU-b", "NVIDIA_A100-40GB", 5, 0x3B, bridge=1),
        Card("GPU-d", "Tesla_T4", 2, 0xD8, 15360, bridge=2),
        Card("GPU-a", "NVIDIA_A100-40GB", 1, 0x1A, bridge=3),
        Card("GPU-c", "NVIDIA_A100-40GB", 0, 0xAF, bridge=1))
ONE = FOUR[:1]
WITH_MIG = (FOUR[0], Card("GPU-m", "NVIDIA_A100-40GB", 3, 0x1A),
            Card("MIG-1", "NVIDIA_A100-40GB_MIG_1g.5gb", 1, megabytes=4864, card="GPU-m"),
            Card("MIG-2", "NVIDIA_A100-40GB_MIG_3g.20gb", 2, megabytes=19968, card="GPU-m"))


class GpuServer:
    """Gives a daemon that has yet to be booted these cards, and everything run against it too."""

    def __init__(self, daemon: Daemon, cards: Sequence[Card] = FOUR) -> None:
        self.daemon = daemon
        self.folder = daemon.scratch / "machine"
        shutil.copytree(BUILD / "tests/gpu_libraries", self.folder)
        self.program = shutil.copy(Path(__file__).with_name("gpu_program.py"), self.folder)
        (self.folder / "procs").mkdir()
        for path in (self.folder, self.folder / "procs"):
            path.chmod(0o777)
        self.write("gpus", "".join(
            f"{it.uuid} {it.name} {it.card or it.uuid} {it.minor} {it.bus} {it.megabytes << 20} "
            f"{it.cpus} {it.bridge}\n" for it in cards))
        self._make_nodes(cards)
        daemon.variables.update(GPU_STAND_IN=str(self.folder), PSCHED_GPU_ROOT=str(self.folder),
                                LD_LIBRARY_PATH=str(self.folder))

    def _make_nodes(self, cards: Sequence[Card]) -> None:
        minors = {card.uuid: card.minor for card in cards}
        listed = ""
        for it in cards:
            if it.card:
                path = f"gpu{minors[it.card]}/gi{it.minor}"
                listed += f"{path}/access {it.minor}0\n{path}/ci0/access {it.minor}1\n"
                self.make_node(f"nvidia-cap{it.minor}", CAPABILITIES, it.minor * 10 + 1)
            else:
                self.make_node(f"nvidia{it.minor}", NVIDIA, it.minor)
        self.make_node("nvidiactl", NVIDIA, 255)
        self.write("proc/driver/nvidia-caps/mig-minors", listed)
        self.write("proc/devices", f"Character devices:\n{CAPABILITIES} nvidia-caps\n")

    def make_node(self, name: str, major: int, minor: int) -> None:
        if os.geteuid() == 0:
            os.mknod(self.folder / name, stat.S_IFCHR, os.makedev(major, minor))
            (self.folder / name).chmod(0o666)

    def write(self, name: str, text: object = "") -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "draft").write_text(str(text))
        (self.folder / "draft").replace(path)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink()

    def gpus(self) -> dict[str, Json]:
        return {gpu["uuid"]: gpu for gpu in self.daemon.view()["gpus"]}

    def wait_state(self, uuid: str, state: str, timeout: float = 10) -> Json:
        def in_state() -> Json | None:
            gpu = self.gpus().get(uuid)
            return gpu if gpu and gpu["state"] == state else None
        return wait_until(in_state, timeout, lambda: f"{uuid} to be {state}: {self.gpus()}")

    def seen(self, *flags: object, **options: Any) -> list[str]:
        """The GPUs that a program finds under an aprun with these flags."""
        return self.daemon.aprun("-q", *flags, self.program, **options).stdout.split()

    def compute(self, *flags: object, arguments: Sequence[object] = (100,), **options: Any) -> Any:
        """An aprun, with `uuid` and `pe` set once its program is on a GPU."""
        return self._started(self.daemon.launch(*flags, self.program, *arguments, **options))

    def bypass(self, index: int, *arguments: object, **options: Any) -> Any:
        """The same without aprun."""
        env = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": index}
        return self._started(self.daemon.start(self.program, 100, *arguments, env=env, **options))

    @staticmethod
    def _started(command: Command) -> Any:
        job: Any = command
        job.uuid, pid = command.wait_output(r"((?:GPU|MIG)-\w+) (\d+)\n").groups()
        job.pe = int(pid)
        return job

    def count(self, pid: int) -> int:
        path = self.folder / f"count.{pid}"
        return int(path.read_text()) if path.exists() else 0

    def wait_progress(self, pid: int, timeout: float = 10) -> None:
        before = self.count(pid)
        wait_until(lambda: self.count(pid) > before + 1, timeout, f"{pid} to compute")
