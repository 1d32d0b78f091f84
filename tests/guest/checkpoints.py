"""What the tests of checkpoints share."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from harness import Daemon, Json, wait_until

ANN, BOB = 61001, 61002


def store_of(daemon: Daemon) -> Path:
    return daemon.stored / "checkpoints"


def boot_with_store(daemon: Daemon, settings: dict[str, object]) -> Daemon:
    """Boots a daemon whose store is store_of()."""
    daemon.settings.update({"/Migrate/Enabled": False, "/Kernel/WatchdogSeconds": 120,
                            "/Checkpoint/Directory": store_of(daemon), **settings})
    # Under emulation the trial of CRIU takes seconds, so only test_checkpoint.py's first has one.
    criu = Path(str(daemon.settings.get("/Checkpoint/Criu", "/usr/sbin/criu")))
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    (daemon.directory / "criu.proved").write_text(f"{boot} {int(criu.stat().st_ctime)} {criu}")
    return daemon.boot()


def images_of(daemon: Daemon, apid: int) -> list[int]:
    folder = store_of(daemon) / str(apid)
    return sorted(int(path.name) for path in folder.glob("[0-9]*"))


def record_of(daemon: Daemon, apid: int) -> Json:
    """What the store says of its last whole image; empty without one."""
    path = store_of(daemon) / str(apid) / "application.json"
    image: Json = json.loads(path.read_text())["application"]["checkpoint"]["image"] \
        if path.exists() else {}
    return image


def refusal(daemon: Daemon, line: str, **options: Any) -> str:
    result = daemon.run("psmgr", "-c", line, check=False, **options)
    assert result.returncode == 1, result
    return result.stderr


def wait_stored(daemon: Daemon, apid: int) -> Json:
    def stored() -> Json | None:
        app = daemon.app(apid)
        return app if app and app.get("reason", "").startswith("checkpointed") else None
    return wait_until(stored, what=lambda: f"it to be stored: {daemon.app(apid)}")


def wait_written(path: Path, pattern: str) -> re.Match[str]:
    def text() -> str:
        return path.read_text() if path.exists() else ""
    return wait_until(lambda: re.search(pattern, text(), re.MULTILINE), 30,
                      lambda: f"{pattern!r} in {text()!r}")


def detach(daemon: Daemon, *args: object, ready: str = "ready", **options: Any) -> tuple[int, Path]:
    """A job that has said it is ready, and its output."""
    job = daemon.detach(*args, **options)
    output = daemon.scratch / f"psched-{job}.out"
    wait_written(output, ready)
    return job, output


def check_detached_hog(daemon: Daemon, job: int) -> None:
    daemon.run("apkill", "-USR1", job)
    assert daemon.apwait(job) == 0
