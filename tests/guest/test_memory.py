"""cgroup v2's cpuset, cpu and memory controllers."""

import contextlib
import re
from pathlib import Path

from harness import wait_until
from numa import MANUAL, check_hog, start_hog

CGROUPS = Path("/sys/fs/cgroup")
MB = 1 << 20


def group_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")


def number(pid, file):
    return int((group_of(pid) / file).read_text())


@contextlib.contextmanager
def cgroup(name, **files):
    """Yields a command prefix that runs in a new group with these settings."""
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu +cpuset +memory +pids")
    group = CGROUPS / name
    group.mkdir()
    try:
        for file, value in files.items():
            (group / file.replace("_", ".")).write_text(str(value))
        yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        group.rmdir()


def test_the_same_group_weighs_and_idles_an_application(make_daemon):
    daemon = make_daemon(settings={"/Machine/Cpus": 0, "/Gang/SliceMs": 500,
                                   "/Gang/RunBesideSleepers": False})
    usual, humble = (daemon.pids(daemon.launch("--priority", priority, "spin").apid)[0]
                     for priority in (0, -1))
    wait_until(lambda: number(usual, "cpu.weight") == 2 * number(humble, "cpu.weight"))
    # One that kept its CPU busy would have them frozen instead.
    gang = daemon.launch("--gang", "yes", "sleep", 600)
    wait_until(lambda: number(usual, "cpu.idle") == 1)
    daemon.run("apkill", gang.apid)
    wait_until(lambda: (number(usual, "cpu.idle"), number(usual, "cpu.weight")) == (0, 100))


def test_one_group_freezes_confines_and_limits(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    assert (daemon.view()["backend"], daemon.view()["caveats"]) == ("cgroup2", [])
    job, (pid,) = start_hog(daemon, "-L 2 -d 2 -m 50", "private=8")
    assert (group_of(pid) / "cpuset.cpus.effective").read_text() == "4-5\n"
    assert 50 * MB <= number(pid, "memory.max") < 100 * MB
    wait_until(lambda: number(pid, "memory.swap.max") == 0)
    check_hog(daemon, job)

    result = daemon.aprun("-m", 20, "hog", "private=300", check=False)
    assert result.returncode != 0 and "-m 20mb" in result.stderr


def test_a_batch_jobs_limits_come_along(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    with cgroup("psched.job", memory_max=200 * MB, pids_max=50, cpuset_cpus="2-3") as inside:
        jobs = [daemon.start(*inside, "aprun", "-q", "sh", "-c", "echo $$; exec hog")
                for _ in range(2)]
        pids = [int(job.wait_output(r"^(\d+)\nready")[1]) for job in jobs]
        shared, = {group_of(pid).parent for pid in pids}
        # Less what the job's own processes, the two apruns, have.
        wait_until(lambda: (shared / "pids.max").read_text() == "48\n")
        assert 180 * MB < int((shared / "memory.max").read_text()) < 200 * MB
        assert {app["pes"][0]["nid"] for app in daemon.apps()} == {1}
        assert daemon.run(*inside, "aprun", "-n", 3, "true", check=False).returncode == 1
        for job in jobs:
            job.terminate()
            job.finish(check=False)
        assert not shared.exists()


def test_the_submitters_memory_nodes_come_along(daemon):
    show = ("grep", "_allowed_list", "/proc/self/status")
    with cgroup("psched.job", cpuset_mems="2-3") as inside:
        assert "Mems_allowed_list:\t2-3" in daemon.run(*inside, "aprun", "-q", *show).stdout
        strict = daemon.run(*inside, "aprun", "-q", "-ss", *show)
        assert re.fullmatch(r"Cpus\S+\t[4-7]\nMems\S+\t[23]\n", strict.stdout) and not strict.stderr
        job = daemon.run(*inside, "aprun", "-q", "--detach", "--hold", "--output", "out", *show)
    daemon.psmgr(f"release {job.stdout.strip()}")
    assert daemon.apwait(job.stdout.strip()) == 0
    assert "Mems_allowed_list:\t2-3" in (daemon.scratch / "out").read_text()


def test_a_daemon_without_controllers_takes_nobody_out_of_their_limits(make_daemon):
    with cgroup("psched.login") as login, cgroup("psched.job", memory_max=200 * MB) as inside:
        daemon = make_daemon(boot=False, prefix=login)
        daemon.start(*login, "sleep", 600)
        wait_until(lambda: (CGROUPS / "psched.login/cgroup.procs").read_text())
        daemon.boot()
        assert daemon.view()["backend"] == "cgroup2"
        assert daemon.run(*inside, "aprun", "-q", "cat", "/proc/self/cgroup").stdout == (
            "0::/psched.job\n")
        refused = daemon.run(*inside, "aprun", "--detach", "true", check=False)
        assert refused.returncode == 1 and "would shed the limit memory.max" in refused.stderr
        daemon.close()


def test_a_daemon_alone_in_its_group_gets_the_controllers(make_daemon):
    with cgroup("psched.service") as inside:
        daemon = make_daemon(settings=MANUAL, prefix=inside)
        assert daemon.view()["caveats"] == []
        assert "/psched.service/" in daemon.aprun("-q", "cat", "/proc/self/cgroup").stdout
        daemon.stop()


def test_a_waiting_gang_is_paged_out_only_when_the_room_is_needed(make_daemon):
    daemon = make_daemon(settings={
        **MANUAL, "/Gang/SliceMs": 600_000, "/Gang/MemoryOversubscription": 4,
        "/Gang/RunBesideSleepers": False, "/Machine/NodeType": "host", "/Machine/Cpus": 0})
    first, (waiting,) = start_hog(daemon, "-m 100", "private=16")
    daemon.psmgr(f"suspend {first.apid}")
    second, (running,) = start_hog(daemon, "-m 100", "private=16")
    wait_until(lambda: (group_of(waiting) / "memory.swap.max").read_text() == "max\n")
    assert number(running, "memory.swap.max") == 0
    assert number(waiting, "memory.swap.current") == 0

    # It claims more than is free.
    third, _ = start_hog(daemon, "-m 1900 -L 0", "private=1")
    wait_until(lambda: number(waiting, "memory.swap.current") > 8 * MB)
    daemon.psmgr("set /Gang/SliceMs 100")
    daemon.psmgr(f"resume {first.apid}")
    for job in (third, second, first):
        check_hog(daemon, job)


def test_the_kernel_keeps_the_systems_memory_from_the_applications(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    job, (pid,) = start_hog(daemon, "", "private=8")
    line = group_of(pid).parent / "memory.high"
    usual = int(line.read_text())
    assert 1400 * MB < usual < 2000 * MB
    daemon.psmgr("set /Place/ReserveMb 1000")
    wait_until(lambda: usual - 1000 * MB < int(line.read_text()) < usual - 850 * MB)
    check_hog(daemon, job)


def test_without_swap_memory_cannot_be_oversubscribed(no_swap, make_daemon):
    result = make_daemon(settings=MANUAL).run(
        "psmgr", "-c", "set /Gang/MemoryOversubscription 1.5", check=False)
    assert result.returncode == 1 and "swap" in result.stderr


def test_hs_takes_memory_from_the_reserved_huge_pages(make_daemon):
    daemon = make_daemon(settings=MANUAL)
    pool = Path("/proc/sys/vm/nr_hugepages")
    line = ["-q", "-m", "16hs", "grep", "HugetlbPages", "/proc/self/status"]
    assert "nr_hugepages" in daemon.aprun(*line, check=False).stderr
    try:
        pool.write_text("16")
        assert int(daemon.aprun(*line).stdout.split()[1]) >= 2048
    finally:
        pool.write_text("0")
