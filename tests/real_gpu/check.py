"""psched on a real GPU; scripts/gpu-check is the way in. Each check's docstring is its claim."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import Command, Daemon, Json, wait_until

WORK = (sys.executable, Path(__file__).with_name("work.py"))
COUNT = (sys.executable, "-c", "import torch; print(torch.cuda.device_count())")
USE = (sys.executable, "-c", "import torch; print(int(torch.ones(4, device='cuda').sum()))")
PATIENCE = 120


class NotTried(Exception):
    pass


def ready(job: Command) -> int:
    return int(job.wait_output(r"ready (\d+)", PATIENCE)[1])


def gpu_of(daemon: Daemon, job: Command) -> Json:
    app = daemon.app(job.apid)
    assert app, f"it has ended: {job.err}"
    gpu: Json = daemon.view()["gpus"][app["gpus"][0]]
    return gpu


def all_but_one_held(daemon: Daemon) -> None:
    if others := len(daemon.view()["gpus"]) - 1:
        daemon.launch("--gpus", others, "sleep", "infinity")


def discovery(daemon: Daemon) -> str:
    """NVML gives each GPU's UUID, name and memory"""
    gpus = daemon.view()["gpus"]
    assert all(gpu["uuid"][:4] in ("GPU-", "MIG-") and gpu["memory_mb"] for gpu in gpus), gpus
    return ", ".join(f"{gpu['name']} ({gpu['memory_mb']} MB)" for gpu in gpus)


def variables(daemon: Daemon) -> None:
    """PyTorch computes on the GPU that it is given, and sees none unless it asks"""
    assert daemon.aprun("-q", "--gpus", 1, *USE, timeout=PATIENCE).stdout == "4\n"
    assert daemon.aprun("-q", "--gpus", 1, *COUNT, timeout=PATIENCE).stdout == "1\n"
    assert daemon.aprun("-q", *COUNT, timeout=PATIENCE).stdout == "0\n"


def confinement(daemon: Daemon) -> None:
    """One that has not asked cannot use a GPU by unsetting the variable"""
    if caveats := [text for text in daemon.view()["caveats"] if "nothing enforces" in text]:
        raise NotTried(caveats[0])
    unset = ("env", "-u", "CUDA_VISIBLE_DEVICES", *USE)
    assert daemon.aprun("-q", "--gpus", 1, *unset, timeout=PATIENCE).stdout == "4\n"
    assert daemon.aprun("-q", *unset, timeout=PATIENCE, check=False).returncode != 0


def measurement(daemon: Daemon) -> None:
    """A holder's memory and use are seen"""
    job = daemon.launch("--gpus", 1, *WORK, 1000, "busy")
    ready(job)

    def is_seen() -> bool:
        gpu = gpu_of(daemon, job)
        return bool(gpu["percent_busy"] and (gpu["holders"][0]["memory_used_mb"] or 0) >= 1000)
    wait_until(is_seen, what=lambda: f"its use to show in {gpu_of(daemon, job)}")


def parts(daemon: Daemon) -> None:
    """Two parts share a GPU, and the one that outgrows its part is ended"""
    modest = daemon.launch("--gpu-mem", "2G", *WORK, 200, "busy")
    ready(modest)
    greedy = daemon.aprun("--gpu-mem", "1G", *WORK, 1500, "idle", check=False, timeout=PATIENCE)
    assert "--gpu-mem" in greedy.stderr and modest.poll() is None, greedy.stderr


def outsiders(daemon: Daemon) -> None:
    """A process that bypasses aprun is named, and its GPU is not given out"""
    ready(daemon.start(*WORK, 100, "idle"))
    wait_until(lambda: any(gpu["outside"] for gpu in daemon.view()["gpus"]))
    job = daemon.launch("--gpus", len(daemon.view()["gpus"]), "true")
    assert daemon.state(job.apid) == "posted"


def idleness(daemon: Daemon) -> None:
    """An idle holder is warned and ended, and a busy one is not"""
    busy = daemon.launch("--gpu-mem", "2G", *WORK, 100, "busy")
    idle = daemon.launch("--gpu-mem", "2G", *WORK, 100, "idle")
    ready(busy)
    ready(idle)
    busy.wait_output("checked")
    wait_until(lambda: not gpu_of(daemon, busy)["holders"][0]["idle_since"])
    daemon.psmgr("set /Gpu/IdleLimit 10s")
    assert "/Gpu/IdleLimit" in idle.finish(check=False).stderr and busy.poll() is None


def parking(daemon: Daemon) -> str:
    """A long one is parked for a short one, and comes back with its memory whole"""
    all_but_one_held(daemon)
    lender = daemon.launch("--gpus", 1, "--parkable", *WORK, 2000, "busy")
    ready(lender)
    borrower = daemon.launch("--gpus", 1, "--time", PATIENCE, *USE)
    said = lender.wait_output("is (not )?parked.*", PATIENCE)
    assert not said[1], said[0]
    assert borrower.finish(PATIENCE).stdout == "4\n"
    began = time.monotonic()
    lender.wait_output("has its GPU back", PATIENCE)
    took = time.monotonic() - began
    checks = lender.out.count("checked")
    wait_until(lambda: lender.out.count("checked") > checks + 1, what=lambda: lender.err)
    return f"2 GB came back in {took:.1f} s"


CHECKS: tuple[Callable[[Daemon], str | None], ...] = (
    discovery, variables, confinement, measurement, parts, outsiders, idleness, parking)


def main() -> int:
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    with Daemon() as daemon:
        try:
            wait_until(lambda: "does not answer" not in str(daemon.view()["caveats"]), PATIENCE)
            assert daemon.view()["gpus"], "psched finds no GPU"
            daemon.run(*USE, timeout=PATIENCE)
        except AssertionError as error:
            print(f"gpu-check: {error}", *daemon.view()["caveats"], sep="\n", file=sys.stderr)
            return 2
    failures = 0
    for check in CHECKS:
        try:
            with Daemon() as daemon:
                wait_until(lambda: len(daemon.view()["gpus"]) > 0, PATIENCE)
                verdict, detail = "held", check(daemon)
        except NotTried as why:
            verdict, detail = "not tried", str(why)
        except AssertionError as error:
            verdict, detail = "FAILED", str(error)
            failures += 1
        print(f"{verdict:10}{check.__doc__}{f': {detail}' if detail else ''}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
