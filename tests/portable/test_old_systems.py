"""The archive on stand-ins for Red Hat 8 and Ubuntu 22.04. None of them is the real thing."""

import subprocess
from pathlib import Path

import pytest

from harness import SOURCE

HERE = Path(__file__).parent
# They need a compiler, Debian's packages or a real Slurm, none of which that root has.
LEFT_OUT = ("packaging", "slurm_plugin", "client/test_client_library.py", "daemon/test_releases.py",
            "launch/test_aprun_conda_mpi.py")
# Its Open MPI has PMIx 3, whose clients get no data of another world from a later server.
SPAWNING = "client/test_malleable.py::test_twenty_resizes_do_not_change_the_answer[openmpi-spawn]"


def old_host(*argv):
    return subprocess.run([SOURCE / "scripts/old-host", *argv], capture_output=True, text=True)


def booted_host(built, *argv):
    files = (SOURCE / "tests/host/helpers.sh", built.archive, built.rpm)
    result = subprocess.run([SOURCE / "scripts/booted-host", "--timeout", "900",
                             *(word for file in files for word in ("--program", file)), *argv],
                            capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_it_needs_only_glibc_and_a_shell(built):
    result = old_host("--bare", built.archive, "sh", "-c", (HERE / "bare.sh").read_text())
    assert result.returncode == 0 and "does not run" not in result.stdout, result
    assert result.stdout.count("rank 1 of 2") == 2 and "a detached job\na step\n" in result.stdout
    assert "cgroup1 back end" in result.stdout and "Without pidfds" in result.stdout


def test_the_end_to_end_tests_pass_there(built):
    result = old_host(built.archive, "python3", "-m", "pytest", "-q", "tests/e2e",
                      f"--deselect=e2e/{SPAWNING}",
                      *(f"--ignore=tests/e2e/{path}" for path in LEFT_OUT))
    assert result.returncode == 0, result.stdout[-20000:] + result.stderr


@pytest.mark.parametrize("cgroups", [["--cgroup-v1"], []])
def test_the_service_on_linux_5_10(built, cgroups):
    said = booted_host(built, "--release", "bullseye", *cgroups, HERE / "service.sh")
    assert "Without cpu.idle" in said
    assert ("cgroup1 back end" if cgroups else "Without memory.reclaim") in said


def test_a_personal_daemon_outlasts_logouts_and_reboots(built):
    booted_host(built, HERE / "personal.sh")
