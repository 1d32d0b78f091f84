"""Runs a script as a unit of a real systemd, which is PID 1 of a namespace in the guest.

    systemd.py SCRIPT [WORD]    with the guest's disk as /var/lib; prints what the script does
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SOURCE, program, wait_until

SYSTEMD = "/lib/systemd/systemd"
GROUP = Path("/sys/fs/cgroup/psched.host")
PROGRAMS = ("psched", "psched_criu", "aprun", "apkill", "apwait", "psview", "psmgr", "hog")
UNIT = """[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/usr/local/bin/{command}
StandardOutput=file:{out}
"""
BOOT = f"""
mount --bind "$1/local" /usr/local; mount -t tmpfs -o mode=755 run /run; mount --bind "$2" /var/lib
umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkfifo -m 666 /run/bell
exec env -i container=test SYSTEMD_UNIT_PATH="$1/units" {SYSTEMD} --unit=trial.service
"""


def run_as_unit(folder: Path, var_lib: Path, script: str, word: str = "") -> str:
    """With psched installed. Returns the script's output."""
    programs, units = folder / "local/bin", folder / "units"
    programs.mkdir(parents=True)
    for path in (*map(program, PROGRAMS), f"{SOURCE}/tests/guest/{script}"):
        shutil.copy(path, programs)
    shutil.copytree(SOURCE / "packaging/systemd", units)
    (units / "session-.scope.d").mkdir()
    shutil.copy(units / "session-order.conf", units / "session-.scope.d")
    trial = UNIT.format(command=f"{script} {word}", out=folder / "out")
    (units / "trial.service").write_text(trial)
    # Nothing of the host's own set-up is to be started.
    for target in ("sysinit", "basic", "shutdown"):
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")

    (GROUP.parent / "cgroup.subtree_control").write_text("+cpuset +memory +pids")
    GROUP.mkdir()
    try:
        # Only systemd itself may be in the group, or it could not delegate any controller.
        subprocess.run(["unshare", "--pid", "--kill-child", "--mount-proc",
                        "sh", "-c", f'echo 0 > {GROUP}/cgroup.procs && exec "$@"', "sh",
                        "unshare", "--cgroup", "sh", "-ec", BOOT, "sh", folder, var_lib],
                       timeout=200, check=False)
    finally:
        wait_until(lambda: "populated 0" in (GROUP / "cgroup.events").read_text())
        subprocess.run(["find", GROUP, "-depth", "-type", "d", "-delete"], check=True)
    return (folder / "out").read_text()


if __name__ == "__main__":
    print(run_as_unit(Path(tempfile.mkdtemp()), Path("/mnt"), *sys.argv[1:]))
