"""Two boots of the emulated machine, which share nothing but a disk."""

import shutil
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE


def boot(disk, which):
    return subprocess.run(
        ["scripts/numa-guest", "--nodes", "1", "--disk", disk, "--", "env", f"PSCHED_BUILD={BUILD}",
         "PYTHONPATH=tests/e2e/helpers", sys.executable, "tests/guest/systemd.py",
         "across_boots.sh", which],
        cwd=SOURCE, check=True, stdout=subprocess.PIPE, text=True).stdout.strip().splitlines()


def test_the_units_carry_applications_across_a_reboot(tmp_path):
    for tool in ("qemu-system-x86_64", "/usr/sbin/criu", "/sbin/mkfs.ext4", "systemctl"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    disk = tmp_path / "disk"
    subprocess.run(["/sbin/mkfs.ext4", "-q", "-E", "root_owner=0:0", disk, "64M"], check=True)
    assert boot(disk, "first") == ["left: 0"]
    assert boot(disk, "second") == ["status of 1: 0", "status of 2: 0", "starts: 2"]
