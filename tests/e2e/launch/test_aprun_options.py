"""Each of ALPS's options, seen from inside real processes or in a dry run."""

import csv
import json
import os
import resource
import socket
import sys
from pathlib import Path

import pytest

from harness import SOURCE, wait_until

CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")

PUBLIC_LINES = SOURCE.parent / "shared/data/aprun-lines.tsv"


@pytest.fixture
def real(make_daemon):
    return make_daemon(settings={"/Machine/Cpus": ",".join(map(str, CPUS))})


@pytest.fixture
def four_nodes(make_daemon):
    """Node n has CPUs 2n and 2n + 1."""
    return make_daemon(machine=SOURCE / "tests/fixtures/four-nodes.xml")


def inside(daemon, expression, *options, **more):
    """The value of a Python expression in each PE."""
    script = (f"import json, os, resource; value = [int(os.environ['ALPS_APP_PE']), {expression}];"
              "os.write(1, json.dumps(value).encode() + b'\\n')")
    out = daemon.aprun("-q", *options, sys.executable, "-Sc", script, **more).stdout
    return [value for _, value in sorted(map(json.loads, out.splitlines()))]


def dry_run(daemon, line):
    result = daemon.aprun("--dry-run", "--json", *line.split(), check=False)
    verdict = json.loads(result.stdout)
    assert result.returncode == (0 if verdict["fits"] else 1)
    return verdict


def nids(daemon, options):
    verdict = dry_run(daemon, f"{options} ./app")
    assert verdict["fits"], verdict["reason"]
    return sorted(pe["nid"] for pe in verdict["pes"])


def test_cpu_binding(real):
    def masks(*options):
        return inside(real, "sorted(os.sched_getaffinity(0))", *options)

    low, high = CPUS
    for keyword in ("cpu", "depth", "core"):
        assert sorted(masks("-n", 2, "-cc", keyword)) == [[low], [high]]
    assert masks("-d", 2, "-cc", "depth") == [CPUS]
    assert masks("-n", 2, "-cc", "none") == [CPUS, CPUS]
    assert len(masks("-cc", "none")[0]) == 1
    assert masks("-n", 2, "-cc", f"{high},{low}") == [[high], [low]]
    assert masks("-n", 2, "-cc", f"{high}:{low}") == [[high], [low]]
    assert masks("-d", 2, "-cc", f"{high},{low}") == [CPUS]
    (real.scratch / "cpus").write_text(f"# PE 0\r\n{high}\r\n{low}\r\n")
    assert masks("-n", 2, "-cp", "cpus") == [[high], [low]]
    if len(real.view()["nodes"]) == 1:
        assert masks("-n", 2, "-cc", "numa_node") == [CPUS, CPUS]


@pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="the kernel has no NUMA")
def test_only_strict_containment_binds_memory(real):
    policy = "open('/proc/self/numa_maps').read().split()[1]"
    assert inside(real, policy) == ["default"]
    assert inside(real, policy, "-ss")[0].startswith("bind:")


def test_environment_overrides(real):
    values = "[os.environ[name] for name in ('A', 'B', 'OMP_NUM_THREADS')]"
    assert inside(real, values, "-n", 2, "-e", "A=x=1 2", "-eB=", "--env", "OMP_NUM_THREADS=7",
                  env={"A": "old"}) == [["x=1 2", "", "7"]] * 2


def test_working_directory(real):
    work = real.scratch / "work"
    work.mkdir()
    where = "[os.getcwd(), os.environ['PWD']]"
    assert inside(real, where, "--wdir", "work", env={"APRUN_WDIR": "/"}) == [[str(work)] * 2]
    assert inside(real, where, env={"APRUN_WDIR": "/"}) == [["/", "/"]]
    for folder in (real.scratch, work):
        (folder / folder.name).with_suffix(".sh").write_text("pwd\n")
        (folder / folder.name).with_suffix(".sh").chmod(0o755)
    for program in ("./scratch.sh", "scratch.sh", "./work.sh"):
        assert real.aprun("-q", "--wdir", work, program).stdout == f"{work}\n"


def test_each_program_has_its_own_options(four_nodes):
    show = ("sh", "-c", "echo $0 $ALPS_APP_PE $ALPS_APP_DEPTH")
    out = four_nodes.aprun("-q", "-d", 2, *show, "a", ":", *show, "b", ":",
                           "-n", 2, "-d", 1, *show, "c").stdout
    assert sorted(out.splitlines()) == ["a 0 2", "b 1 2", "c 2 1", "c 3 1"]


def test_a_breach_of_the_cpu_time_limit_is_named(real):
    result = real.aprun("-t", 1, "spin", check=False)
    assert result.returncode == 128 + 24
    assert "CPU time limit" in result.stderr and "aprun -t" in result.stderr


def test_a_pe_past_its_memory_ends_the_application(real):
    result = real.aprun("-q", "-m", 30, sys.executable, "-Sc",
                        "import time; held = b'x' * (90 << 20); time.sleep(600)", check=False)
    assert result.returncode == 137 and "-m" in result.stderr


def test_an_application_past_its_time_is_told_and_ended(real):
    result = real.aprun("-q", "--time", "200ms", "spin", check=False)
    assert result.returncode == 143 and "--time" in result.stderr


def test_core_size(real):
    core = "resource.getrlimit(resource.RLIMIT_CORE)[0]"
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    assert inside(real, core, "-c", "core=unlimited") == [hard]
    assert inside(real, core, "-c", "core=4k") == [4096 if hard < 0 else min(hard, 4096)]


def test_huge_pages(real):
    assert inside(real, "os.environ['GLIBC_TUNABLES']", "-m100h") == ["glibc.malloc.hugetlb=1"]
    result = real.aprun("-m", "1000Ghs", "true", check=False)
    assert result.returncode == 1 and "huge pages" in result.stderr


@pytest.mark.parametrize("option", ["-F exclusive", "-m exclusive"])
def test_an_exclusive_application_shares_its_node_with_nobody(make_daemon, option):
    daemon = make_daemon(settings={"/Machine/NodeType": "host"})
    owner = daemon.launch(*option.split(), "sleep", 600)
    other = daemon.launch("true")
    daemon.wait_state(other.apid, "posted")
    verdict = dry_run(daemon, "true")
    assert verdict["fits"] and not verdict["now"] and verdict["reason"]
    owner.terminate()
    other.finish()


def test_options_without_a_meaning_are_accepted(real):
    assert real.aprun("-q", "-b", "-p", "X", "-z", "-Z", 5, "-C", "-R", 0, "echo").stdout == "\n"


def test_debugging_shows_the_places(real):
    assert real.aprun("-qD", 1, "-cc", CPUS[1], "true").stderr.split()[-1] == str(CPUS[1])


def test_node_lists(four_nodes):
    (four_nodes.scratch / "nodes").write_text("nid00003\r\n# not 0\r\n0x1\r\n")
    assert nids(four_nodes, "-n 2 -N 1 -L 01,0x3") == [1, 3]
    assert nids(four_nodes, "-n 2 -N 1 -l nodes") == [1, 3]
    assert nids(four_nodes, "-n 2 -N 1 -E 0-1") == [2, 3]
    assert nids(four_nodes, "-n 2 -N 1 -L 0 -L 2-3") == [2, 3]
    assert nids(four_nodes, f"-n 4 -N 1 -L {socket.gethostname()}") == [0, 1, 2, 3]


def test_numa_options(four_nodes):
    assert nids(four_nodes, "-n 4 -S 1") == [0, 1, 2, 3]
    assert nids(four_nodes, "-n 8 -N 8 -S 2") == [0, 0, 1, 1, 2, 2, 3, 3]
    assert nids(four_nodes, "-n 2 -sl 2") == [2, 2]
    assert not dry_run(four_nodes, "-n 3 -sn 1 ./app")["fits"]
    assert not dry_run(four_nodes, "-n 2 -N 2 -r 1 -L 0 ./app")["fits"]


def test_labels(four_nodes):
    four_nodes.run("xtprocadmin", "-a", "label0=red", "-n", 2)
    assert nids(four_nodes, "-h red") == nids(four_nodes, "-s red") == [2]
    assert not dry_run(four_nodes, "-n 3 -h red ./app")["fits"]
    assert len(nids(four_nodes, "-n 3 -s red")) == 3


def test_a_real_launch_goes_where_the_dry_run_said(four_nodes):
    options = "-n 2 -N 1 -d 2 -L 1-3"
    planned = dry_run(four_nodes, f"{options} ./app")["pes"]
    assert four_nodes.apps() == []
    job = four_nodes.launch(*options.split(), "sleep", 600)
    placed = wait_until(lambda: four_nodes.app(job.apid)["pes"])
    assert [{key: pe[key] for key in planned[0]} for pe in placed] == planned


@pytest.mark.parametrize("options, reason", [
    ("-B", "batch job"), ("-L elsewhere", "elsewhere"), ("-l missing", "missing"),
    ("-n 1024 -N 24", "host")])
def test_a_dry_run_has_parts_even_if_it_cannot_fit(four_nodes, options, reason):
    verdict = dry_run(four_nodes, f"{options} ./app")
    assert len(verdict["parts"]) == 1 and not verdict["fits"] and reason in verdict["reason"]


@pytest.mark.skipif(not PUBLIC_LINES.exists(), reason=f"there is no {PUBLIC_LINES}")
def test_lines_from_public_scripts(real):
    with PUBLIC_LINES.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["pes"] != "-"]
    assert rows
    for row in rows:
        parts = dry_run(real, row["line"])["parts"]
        per_node = ":".join(str(part["pes_per_node"]) for part in parts if part["pes_per_node"])
        assert (str(sum(part["pes"] for part in parts)),
                ":".join(str(part["depth"]) for part in parts),
                per_node or "-") == (row["pes"], row["depth"], row["pes_per_node"]), row["line"]
