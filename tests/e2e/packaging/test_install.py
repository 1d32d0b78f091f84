"""What `cmake --install` and the package hold works outside the checkout."""

import os
import shutil
import subprocess

import pytest

from harness import BUILD

COMMANDS = {"psched", "aprun", "apstat", "apkill", "psview", "psmgr", "psched_job", "psched_fit",
            "apbasil", "cnselect", "xtprocadmin", "psched_sim", "psched_mpiexec", "apwait",
            "psched_slurm"}


def install(into):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", into / "usr"], check=True,
                   capture_output=True)


def unpack_package(into):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", into,
                    "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip"], check=True, capture_output=True)
    package, = into.glob("psched_*.deb")
    subprocess.run(["dpkg", "--extract", package, into], check=True)
    assert (into / "etc/psched.conf").exists()
    conffiles = subprocess.check_output(["dpkg", "--info", package, "conffiles"], text=True).split()
    assert "/etc/needrestart/conf.d/psched.conf" in conffiles
    assert all((into / path[1:]).is_file() for path in conffiles)
    needs = subprocess.check_output(["dpkg", "--field", package, "Depends"], text=True)
    assert "libhwloc" in needs and "libpmix" in needs
    assert "slurm" not in needs and "qemu" not in needs


@pytest.mark.parametrize("lay_out", [install, unpack_package])
def test_an_installed_copy_runs_an_mpi_job(make_daemon, lay_out):
    daemon = make_daemon(boot=False)
    lay_out(daemon.scratch)
    prefix = daemon.scratch / "usr"
    assert COMMANDS <= set(os.listdir(prefix / "bin"))
    assert (prefix / "lib/systemd/system/psched.service").exists()

    installed = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    for mpi in ("mpich", "openmpi"):
        hello = shutil.copy(BUILD / f"tests/bin/hello.{mpi}", daemon.scratch)
        assert "rank 1 of 2" in daemon.aprun("-n", 2, hello, env=installed).stdout
    for name in ("mpiexec", "mpirun"):
        link = prefix / "libexec/psched/mpi/bin" / name
        assert link.resolve() == prefix / "bin/psched_mpiexec"
        assert not (prefix / "bin" / name).exists()
        assert "rank 1 of 2" in daemon.run(link, "-n", 2, hello, env=installed).stdout
    for name in ("sbatch", "srun", "squeue", "scancel", "sacct", "sinfo", "scontrol"):
        assert (prefix / "libexec/psched/slurm/bin" / name).resolve() == prefix / "bin/psched_slurm"
        assert not (prefix / "bin" / name).exists()
    srun = prefix / "libexec/psched/slurm/bin/srun"
    assert daemon.run(srun, "-l", "echo", "hi", env=installed).stdout == "0: hi\n"
    running = os.readlink(f"/proc/{daemon.view()['daemon_pid']}/exe")
    assert running == str(prefix / "bin/psched")
    daemon.psmgr("shutdown", env=installed)
