"""The archive, the conda package and the RPM work where there is nothing else of psched's."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, SOURCE, Daemon

ANN = 61001
GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|util)\.so\.\d|ld-linux")


def unpack_archive(built, into):
    subprocess.run(["tar", "-xf", built.archive, "-C", into, "--strip-components=1"], check=True)
    return into


def install_conda_package(built, into):
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", into / "env", "--copy",
                    "--override-channels", "--channel", built.conda.parents[1], "psched"],
                   check=True)
    return into / "env"


def install_rpm(built, into):
    subprocess.run(["rpm", "--root", into, "--install", "--nodeps", "--noscripts", built.rpm],
                   check=True)
    return into / "usr"


def run_the_main_job(daemon, prefix):
    """As an ordinary user, whose first aprun starts the daemon."""
    env = {"PATH": f"{prefix}/bin:{prefix}/libexec/psched/slurm/bin:/usr/bin:/bin",
           "LD_LIBRARY_PATH": None}
    as_ann = {"env": env, "uid": ANN}
    for mpi in ("mpich", "openmpi"):
        hello = shutil.copy(BUILD / f"tests/bin/hello.{mpi}", daemon.scratch)
        result = daemon.aprun("-q", "-n", 2, hello, **as_ann)
        assert "rank 1 of 2" in result.stdout and result.stderr == ""
    assert daemon.apwait(daemon.detach("sh", "-c", "exit 3", **as_ann), **as_ann) == 3
    daemon.run("sbatch", "--wait", "-o", "said", "--wrap", "srun env", **as_ann)
    variables = daemon.aprun("-q", "env", **as_ann).stdout + (daemon.scratch / "said").read_text()
    assert "PSCHED_APID" in variables
    assert not re.search(r"^LD_|/runtime", variables, re.M)
    assert os.readlink(f"/proc/{daemon.view()['daemon_pid']}/exe") == str(prefix / "bin/psched")
    daemon.psmgr("shutdown", **as_ann)


@pytest.fixture
def anns():
    with contextlib.closing(Daemon(uid=ANN)) as unbooted:
        yield unbooted


@pytest.fixture
def unpacked(built, anns):
    folder = anns.scratch / "a folder"
    folder.mkdir()
    return unpack_archive(built, folder)


@pytest.mark.parametrize("install", [unpack_archive, install_conda_package, install_rpm])
def test_it_runs_both_mpis_and_detached_jobs(built, anns, install):
    folder = anns.scratch / "a folder"
    folder.mkdir()
    prefix = install(built, folder)
    run_the_main_job(anns, prefix)
    assert "aprun" in anns.run("man", "-M", prefix / "share/man", "aprun").stdout
    assert (prefix / "share/bash-completion/completions/aprun").exists()


def test_a_clone_builds_it_too(anns, tmp_path):
    subprocess.run(["git", "clone", "--quiet", SOURCE.as_uri(), tmp_path / "clone"], check=True)
    env = {name: value for name, value in os.environ.items() if name != "PSCHED_BUILD"}
    printed = subprocess.check_output([tmp_path / "clone/scripts/portable", "--packages"], env=env,
                                      text=True).splitlines()
    subprocess.run(["tar", "-xf", printed[-1], "-C", anns.scratch], check=True)
    shutil.rmtree(tmp_path / "clone")
    assert [path.rsplit(".", 1)[1] for path in printed] == ["conda", "rpm", "gz"]
    run_the_main_job(anns, *anns.scratch.glob("psched-*"))


def test_it_loads_only_glibc_and_its_own_libraries_whatever_the_path_says(unpacked):
    others = {"LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"}
    listed = subprocess.run(["ldd", *(unpacked / "bin").iterdir(), unpacked / "lib/libpsched.so"],
                            env=others, capture_output=True, text=True).stdout
    loaded = dict(re.findall(r"(\S+) => (.*)", listed))
    assert "libpmix.so.2" in loaded
    assert not [name for name, path in loaded.items()
                if not GLIBC.match(name) and not path.startswith(str(unpacked))]


def test_no_library_looks_in_the_folder_that_it_was_built_in(unpacked):
    files = [path for path in unpacked.rglob("*") if path.is_file()]
    assert not [path for path in files if bytes(BUILD / "portable/libraries/lib")
                in path.read_bytes()]
    assert not [path for path in (unpacked / "lib/psched").rglob("*.so*")
                if bytes(BUILD) in path.read_bytes()]


def test_it_has_the_licences_of_what_it_bundles(unpacked):
    licences = unpacked / "share/doc/psched/licenses"
    rows = [line.split(None, 2) for line in (licences / "PACKAGES").read_text().splitlines()]
    assert {"libhwloc", "libpmix", "libstdcxx", "libboost-headers"} <= {row[0] for row in rows}
    # SQLite is in the public domain.
    assert [name for name, _, _ in rows if not (licences / name).is_dir()] in ([], ["libsqlite"])


def test_the_hosts_compiler_can_use_the_client_library(unpacked, anns):
    example = unpacked / "share/doc/psched/examples/client"
    build = anns.scratch / "example"
    subprocess.run(["cmake", "-S", example, "-B", build, f"-DCMAKE_PREFIX_PATH={unpacked}"],
                   check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    # Its exceptions have to cross from one C++ library to another.
    result = anns.run(build / "clear_node", 0, "root", check=False)
    assert result.returncode == 1 and "clear_node: the psched daemon" in result.stderr


def test_psmgrs_prompt_knows_the_usual_terminal(unpacked, anns):
    terminal = anns.terminal(unpacked / "bin/psmgr", env={"TERM": "xterm"})
    terminal.expect("psmgr> ")
    assert "terminal" not in terminal.out


# The first two have PMIx 2 and 3, as Red Hat 8 and 9 do.
@pytest.mark.parametrize("release", ["3.1.4", "4.1.1", "5"])
def test_another_open_mpi_is_one_world(unpacked, anns, release):
    mpi = anns.scratch / "mpi"
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", mpi,
                    "--override-channels", "--channel", "conda-forge", f"openmpi={release}"],
                   check=True)
    anns.run("cc", SOURCE / "tests/programs/hello.c", "-o", "hello", f"-I{mpi}/include",
             f"-L{mpi}/lib", f"-Wl,-rpath,{mpi}/lib", "-lmpi")
    result = anns.run(unpacked / "bin/aprun", "-q", "-n", 2, "./hello", uid=ANN)
    assert "rank 1 of 2" in result.stdout and result.stderr == ""
