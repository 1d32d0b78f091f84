"""The shipped units, under a real systemd that is PID 1 of a namespace in the guest."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, wait_until

SYSTEMD = "/lib/systemd/systemd"
GROUP = Path("/sys/fs/cgroup/psched.host")
UNIT = """[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/usr/local/bin/under_systemd.sh
StandardOutput=file:{out}
"""
BOOT = f"""
mount --bind "$1/local" /usr/local; mount -t tmpfs -o mode=755 run /run; mount -t tmpfs lib /var/lib
umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkfifo -m 666 /run/bell
exec env -i container=test SYSTEMD_UNIT_PATH="$1/units" {SYSTEMD} --unit=trial.service
"""


def test_systemctl_restart_loses_nothing(tmp_path):
    if not Path(SYSTEMD).exists():
        pytest.skip("systemd is not installed")
    programs, units = tmp_path / "local/bin", tmp_path / "units"
    programs.mkdir(parents=True)
    for name in ("psched", "aprun", "apwait", "psview", "psmgr"):
        shutil.copy(BUILD / "bin" / name, programs)
    shutil.copy(SOURCE / "tests/guest/under_systemd.sh", programs)
    shutil.copytree(SOURCE / "packaging/systemd", units)
    (units / "trial.service").write_text(UNIT.format(out=tmp_path / "out"))
    # Nothing of the host's own set-up is to be started.
    for target in ("sysinit", "basic", "shutdown"):
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")

    (GROUP.parent / "cgroup.subtree_control").write_text("+cpuset +memory +pids")
    GROUP.mkdir()
    try:
        # Only systemd itself may be in the group, or it could not delegate any controller.
        subprocess.run(["unshare", "--pid", "--kill-child", "--mount-proc",
                        "sh", "-c", f'echo 0 > {GROUP}/cgroup.procs && exec "$@"', "sh",
                        "unshare", "--cgroup", "sh", "-ec", BOOT, "sh", tmp_path],
                       timeout=300, check=False)
    finally:
        wait_until(lambda: "populated 0" in (GROUP / "cgroup.events").read_text())
        subprocess.run(["find", GROUP, "-depth", "-type", "d", "-delete"], check=True)

    out = (tmp_path / "out").read_text()
    facts = dict(line.split(": ", 1) for line in out.splitlines() if ": " in line)
    assert "/psched.slice/psched-apteams.service/psched." in facts["cgroup"], out
    assert "systemctl start psched" in facts["while stopped"], out
    assert facts["controlled"].startswith("0::/user.slice/login.service/psched."), out
    wanted = {"released": "0::/user.slice/login.service", "after its unit": "0", "caveats": "0",
              "after a restart": "running", "after kill -9": "running",
              "after needrestart": "running", "after an upgrade": "running", "status": "7",
              "history": "1", "detached": "status 9, user 61001, 700 root",
              "after its slice": "inactive"}
    assert {name: facts[name] for name in wanted} == wanted, out
