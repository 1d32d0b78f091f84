"""A checkpoint that fails costs neither the application nor its last image."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from checkpoints import (
    ANN, BOB, boot_with_store, check_detached_hog, detach, images_of, record_of, refusal, store_of,
    wait_stored)
from harness import makes_progress, wait_until

# CRIU itself, once the test lets it go on. A dump's options come when its application is frozen.
GATED_CRIU = """#!/bin/sh
options=$(cat)
if [ -p "$0.gate" ]; then : >"$0.waits"; read -r _ <"$0.gate"; fi
exec /usr/sbin/criu "$@" <<END
$options
END
"""


class GatedCriu:
    def __init__(self, daemon):
        self.path = daemon.stored / "criu"
        self.path.write_text(GATED_CRIU)
        self.path.chmod(0o755)
        self.daemon = boot_with_store(daemon, {"/Checkpoint/Criu": self.path})

    @contextlib.contextmanager
    def holding(self, line):
        """Gives psmgr, while the CRIU that `line` has started is held."""
        gate, waits = (self.path.with_suffix(suffix) for suffix in (".gate", ".waits"))
        os.mkfifo(gate)
        psmgr = self.daemon.start("psmgr", "-c", line)
        wait_until(waits.exists, what=lambda: f"CRIU to start: {psmgr.err}")
        with open(gate, "w"):
            gate.unlink()
            waits.unlink()
            yield psmgr


@pytest.fixture
def gated(make_daemon):
    return GatedCriu(make_daemon(boot=False))


def check_runs_and_keeps_image(daemon, job, image):
    assert makes_progress(daemon.pids(job)[0], 30)
    assert record_of(daemon, job)["number"] == image
    wait_until(lambda: images_of(daemon, job) == [image])


def test_a_full_disk(make_daemon):
    daemon = make_daemon(boot=False)
    store = store_of(daemon)
    store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=14m,mode=700", "store", store], check=True)
    try:
        boot_with_store(daemon, {})
        job, _ = detach(daemon, "hog", "private=6", "spin", uid=ANN)
        daemon.psmgr(f"checkpoint {job}")
        assert "No space left" in refusal(daemon, f"checkpoint {job} stop")
        check_runs_and_keeps_image(daemon, job, 1)
        daemon.lose_power()
        daemon.boot().pids(job, 30)
        check_detached_hog(daemon, job)
    finally:
        subprocess.run(["umount", "--lazy", store], check=True)


def test_each_user_has_a_limit(make_saver):
    daemon = make_saver({"/Checkpoint/PerUserMB": 14})
    first, second, others = (detach(daemon, "hog", "private=6", "spin", uid=uid)[0]
                             for uid in (ANN, ANN, BOB))
    for job in (first, first, others):
        daemon.psmgr(f"checkpoint {job}")
    assert "/Checkpoint/PerUserMB" in refusal(daemon, f"checkpoint {second} stop")
    assert makes_progress(daemon.pids(second)[0], 30) and not images_of(daemon, second)
    check_detached_hog(daemon, first)
    daemon.psmgr(f"checkpoint {second}")
    daemon.run("apkill", second, others)


def test_unsupported_descriptors_are_named(make_saver):
    daemon = make_saver()
    for opening, cause in {"mkfifo pipe; exec 5<>pipe": "named pipe",
                           "exec 5</proc/$$/stat": "/proc/"}.items():
        job, _ = detach(daemon, "sh", "-c", f"{opening}; exec hog spin", uid=ANN)
        assert cause in refusal(daemon, f"checkpoint {job} stop")
        assert makes_progress(daemon.pids(job)[0], 30)
        assert not any(path.is_file() for path in store_of(daemon).rglob("*"))
        check_detached_hog(daemon, job)


def test_others_go_on_during_a_dump_and_a_restore(gated):
    daemon = gated.daemon
    job, _ = detach(daemon, "-L", 0, "-n", 2, "--gang", "yes", "hog", "private=1")
    gangs = [daemon.launch("-L", 0, "-n", 2, "--gang", "yes", "spin") for _ in range(2)]
    for line in (f"checkpoint {job} stop", f"restart {job}"):
        with gated.holding(line) as psmgr:
            assert daemon.aprun("-q", "-L", 0, "echo", "hi").stdout == "hi\n"
            for gang in 2 * gangs:
                assert makes_progress(daemon.pids(gang.apid)[0], 30)
        assert f"application {job}: " in psmgr.finish().stderr
    check_detached_hog(daemon, job)


def test_a_daemon_that_is_killed_midway(gated):
    daemon = gated.daemon
    job, _ = detach(daemon, "hog", "private=2", "spin", uid=ANN)
    daemon.psmgr(f"checkpoint {job}")
    with gated.holding(f"checkpoint {job} stop") as psmgr:
        daemon.kill()
    assert "daemon" in psmgr.finish(check=False).stderr
    wait_until(lambda: not helpers_of(daemon))
    check_runs_and_keeps_image(daemon.boot(), job, 1)

    daemon.psmgr(f"checkpoint {job} stop")
    with gated.holding(f"restart {job}"):
        daemon.stop(signal.SIGKILL)
    daemon.boot().pids(job, 30)
    check_detached_hog(daemon, job)


def helpers_of(daemon):
    found = []
    for pid in daemon.processes():
        with contextlib.suppress(OSError):
            found += [pid] * Path(f"/proc/{pid}/comm").read_text().endswith("criu\n")
    return found


def test_root_restores_nothing_that_a_user_could_have_changed(make_saver):
    daemon = make_saver()
    secret = daemon.stored / "secret"
    secret.touch(0o600)
    job, _ = detach(daemon, "sh", "-c", "exec 5>>log; exec hog private=1", uid=ANN)
    daemon.psmgr(f"checkpoint {job} stop")
    assert daemon.run("ls", store_of(daemon), uid=ANN, check=False).returncode != 0

    inventory = store_of(daemon) / f"{job}/1/inventory.img"
    os.chown(inventory, ANN, ANN)
    assert "inventory.img" in refusal(daemon, f"restart {job}", uid=ANN)
    os.chown(inventory, 0, 0)

    daemon.run("ln", "-sf", secret, "log", uid=ANN)
    assert "owner cannot open" in refusal(daemon, f"restart {job}", uid=ANN)
    assert "restart failed" in wait_stored(daemon, job)["reason"]
    daemon.run("sh", "-c", "rm log; touch log", uid=ANN)
    daemon.psmgr(f"restart {job}", uid=ANN)
    check_detached_hog(daemon, job)


def test_root_runs_nothing_among_mounts_that_are_not_the_machines(make_saver):
    daemon = make_saver()
    for flags, mount, cause in (("-m", "mount --bind /bin/true /usr/sbin/criu", "criu of its own"),
                                ("-Urm", "true", "in a container")):
        job = daemon.start("unshare", flags, "sh", "-c", f"{mount}; exec aprun hog")
        job.wait_output("ready")
        assert cause in refusal(daemon, f"checkpoint {daemon.newest_apid()}")
