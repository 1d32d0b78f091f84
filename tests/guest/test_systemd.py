"""The shipped units, under a real systemd."""

from pathlib import Path

import pytest

from systemd import SYSTEMD, run_as_unit


def test_systemctl_restart_loses_nothing(tmp_path):
    if not Path(SYSTEMD).exists():
        pytest.skip("systemd is not installed")
    (tmp_path / "lib").mkdir()
    out = run_as_unit(tmp_path, tmp_path / "lib", "under_systemd.sh")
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
