"""The files that psched hands to apt, systemd and needrestart do there what they are meant to."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, backend_problem

PACKAGING = SOURCE / "packaging"
FREEZER = Path("/sys/fs/cgroup/freezer")


def need(command):
    if not shutil.which(command):
        pytest.skip(f"{command} is not installed")


def test_the_recipe_for_installing_brings_in_neither_slurm_nor_qemu():
    need("apt-cache")
    purposes = re.search(r"^    scripts/install-packages ([\w ]+)$",
                         (SOURCE / "docs/admin.md").read_text(), re.M)[1].split()
    # Where it finds no apt-get, the script only names the packages.
    script = 'command() { [[ $2 != apt-get ]]; }; export -f command; "$0" "$@"'
    said = subprocess.run(["bash", "-c", script, SOURCE / "scripts/install-packages", *purposes],
                          check=True, capture_output=True, text=True).stderr
    packages = said.split("equivalents of ")[1].split()
    assert {"g++", "dpkg-dev"} <= set(packages)
    others = ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")
    closure = subprocess.check_output(
        ["apt-cache", "depends", "--recurse", *(f"--no-{kind}" for kind in others), *packages],
        text=True)
    assert "libc6" in closure and not re.findall(r"\S*(?:slurm|qemu)\S*", closure)


def test_needrestart_passes_over_the_applications_unit_alone():
    need("perl")
    # The snippet is Perl, and needrestart leaves out each unit that matches the list.
    script = r"""our %nrconf = (blacklist_rc => []); do shift or die $@ || $!;
                 for my $unit (@ARGV) {
                   print "$unit\n" unless grep { $unit =~ /$_/ } @{$nrconf{blacklist_rc}} }"""
    restarted = subprocess.check_output(
        ["perl", "-e", script, PACKAGING / "needrestart.conf", "psched.service",
         "psched-apteams.service"], text=True)
    assert restarted == "psched.service\n"


def test_tmpfiles_does_not_age_a_personal_daemons_directory(tmp_path):
    need("systemd-tmpfiles")
    root = tmp_path / "root"
    kept, aged = (root / "tmp" / name / "record" for name in ("psched-1000-0a1b2c3d", "other"))
    for path in (kept, aged):
        path.parent.mkdir(parents=True)
        path.touch()
        os.utime(path, (1, 1))
    site = tmp_path / "tmp.conf"
    site.write_text("d /tmp - - - m:1d\n")
    subprocess.run(["systemd-tmpfiles", "--clean", f"--root={root}", site,
                    PACKAGING / "systemd/tmpfiles.conf"], check=True)
    assert kept.exists() and not aged.exists()


def unit_command(unit, key, top):
    """With the group `top` in place of the freezer's whole hierarchy."""
    line = re.search(rf"^{key}=-?(.*)$", (PACKAGING / "systemd" / unit).read_text(), re.M)[1]
    for old, new in ((str(FREEZER), str(top)), ("Root=", f"Root={top}"), ("%n", unit),
                     ("--system", "--check --set /Kernel/Backend=cgroup1")):
        line = line.replace(old, new)
    return shlex.split(line)


@pytest.mark.root
def test_the_services_command_line_can_have_the_cgroup1_back_end(make_daemon):
    if problem := backend_problem("cgroup1"):
        pytest.skip(problem)
    own = re.search(r":freezer:/(.*)", Path("/proc/self/cgroup").read_text())
    if not own or not FREEZER.is_dir():
        pytest.skip(f"the v1 freezer is not alone at {FREEZER}")
    daemon = make_daemon(boot=False)
    top = FREEZER / own[1] / f"psched.test{os.getpid()}"
    top.mkdir()
    try:
        daemon.run(*unit_command("psched.service", "ExecStartPre", top))
        check = daemon.run(*unit_command("psched.service", "ExecStart", top))
        assert "cgroup1 back end" in check.stdout
        daemon.run(*unit_command("psched-apteams.service", "ExecStopPost", top))
        assert not (top / "psched.slice").exists()
    finally:
        subprocess.run(["find", top, "-depth", "-type", "d", "-delete"], check=True)


@pytest.mark.parametrize("script", ["quickstart", "test"])
def test_on_another_system_the_readmes_commands_say_what_to_run(tmp_path, script):
    release = tmp_path / "os-release"
    release.write_text('ID="rocky"\nPRETTY_NAME="Rocky Linux 8.10"\n')
    result = subprocess.run([SOURCE / "scripts" / script], capture_output=True, text=True,
                            env={**os.environ, "PSCHED_OS_RELEASE": str(release)}, timeout=30)
    assert result.returncode == 1
    assert "runs Rocky Linux 8.10" in result.stderr and "scripts/portable" in result.stderr
