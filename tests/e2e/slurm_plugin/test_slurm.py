"""Slurm's steps under psched, on two hosts that are emulated on this machine."""

import json
import os
import re
import signal

import pytest

from cluster import cluster_problem, two_hosts
from harness import BACKENDS, alive, backend_problem, cpu_seconds, program, wait_until

pytestmark = pytest.mark.skipif(bool(cluster_problem()), reason=cluster_problem() or "")

SETTINGS = {"/Gang/SliceMs": 50, "/Global/UseQueueLimits": 1}


@pytest.fixture(scope="module")
def shared_cluster():
    with two_hosts(settings=SETTINGS) as made:
        yield made


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.configure_plugin()
    run(shared_cluster, "scancel", "--signal=KILL", "--full", "--partition=gang", check=False)
    for host in shared_cluster.hosts:
        for app in host.apps():
            host.run("apkill", "-9", app["apid"], check=False)
        wait_until(lambda: not host.apps(), 20)
    wait_until(lambda: not run(shared_cluster, "squeue", "-h").stdout, 20)


def start(cluster, *argv):
    return cluster.hosts[0].start(*cluster.command(*argv))


def run(cluster, *argv, check=True):
    return start(cluster, *argv).finish(60, check=check)


def start_step(cluster, *argv, hosts=2):
    """Returns srun, the Slurm job's id, and the task's pid on each host."""
    srun = start(cluster, "srun", f"-N{hosts}", "-w", "n1", "sh", "-c",
                 'echo $SLURM_JOB_ID $SLURMD_NODENAME $$; exec "$@"', "sh", *argv)
    tasks = [srun.wait_output(rf"^(\d+) n{node + 1} (\d+)$", 30) for node in range(hosts)]
    return srun, tasks[0][1], [int(task[2]) for task in tasks]


def all_progress(pids):
    before = {pid: cpu_seconds(pid) for pid in pids}
    wait_until(lambda: all(cpu_seconds(pid) > used + 0.1 for pid, used in before.items()), 30)


@pytest.mark.parametrize("backend_name", BACKENDS)
def test_one_mpi_world_spans_both_hosts(backend_name):
    if problem := backend_problem(backend_name):
        pytest.skip(problem)
    with two_hosts(backend_name, SETTINGS) as own:
        line = ("srun", "-N2", "--mpi=pmi2", program("allreduce.mpich"), 2000, 100)
        for job in [start(own, *line) for _ in range(2)]:
            assert job.finish(90).stdout == "allreduce ok: 2 ranks\n"


def test_each_host_places_its_own_tasks(cluster):
    _, job, pids = start_step(cluster, "spin")
    for host, pid in zip(cluster.hosts, pids):
        app, = host.apps()
        assert host.pids(app["apid"]) == [pid]
        assert os.sched_getaffinity(pid) == {host.settings["/Machine/Cpus"]}
    run(cluster, "scancel", job)
    wait_until(lambda: not any(map(alive, pids)))


def test_a_user_cannot_choose_the_daemon(cluster):
    forged = ("SLURMD_NODENAME=n2", "SLURM_TOPOLOGY_ADDR=n2")
    out = run(cluster, *forged, "srun", "-w", "n1", "printenv", "PSCHED_DIR").stdout
    assert out == f"{cluster.directory}/psched.n1\n"


def test_a_steps_tasks_on_one_host_are_one_apteam(cluster, make_daemon):
    wide = make_daemon()
    cluster.configure_plugin(f"dir={wide.directory}")
    srun = start(cluster, "srun", "-N1", "-n2", "sh", "-c",
                 "echo $ALPS_APP_ID $(grep Cpus_allowed_list /proc/self/status | cut -f2)")
    (apid, cpu), (other_apid, other_cpu) = map(str.split, srun.finish().stdout.splitlines())
    assert apid == other_apid and int(cpu) != int(other_cpu)


def test_slurm_still_has_the_exit_code_and_the_record(cluster):
    result = run(cluster, "srun", "-N2", "sh", "-c",
                 "echo $SLURM_JOB_ID; exit $((SLURM_PROCID * 5))", check=False)
    assert result.returncode == 5
    record = run(cluster, "scontrol", "show", "job", result.stdout.split()[0]).stdout
    assert "ExitCode=5:0" in record


def test_scancel_ends_a_step_that_is_frozen(cluster):
    srun, job, pids = start_step(cluster, "spin")
    for host in cluster.hosts:
        host.psmgr(f"suspend {host.newest_apid()}")
    run(cluster, "scancel", job)
    assert srun.finish(60, check=False).returncode in (128 + signal.SIGTERM, 128 + signal.SIGKILL)
    wait_until(lambda: not any(map(alive, pids)))


def test_a_step_that_cannot_fit_fails_with_the_reason(cluster):
    result = run(cluster, "srun", "-N1", "-n2", "echo", "ran", check=False)
    assert result.returncode != 0 and "ran" not in result.stdout
    assert re.search(r"psched: .*CPU", result.stderr)


def test_a_bad_plugin_line_fails_the_step_and_drains_no_node(cluster):
    cluster.configure_plugin("limits=pmppt=soon")
    result = run(cluster, "srun", "-N1", "true", check=False)
    assert result.returncode != 0 and "pmppt" in result.stderr
    assert "drain" not in run(cluster, "sinfo", "-h", "-o", "%T").stdout


def test_a_jobs_limits_are_published_and_withdrawn(cluster):
    cluster.configure_plugin("limits=mppfile=77kb")
    host = cluster.hosts[0]
    log = host.scratch / "batch.out"
    job = run(cluster, "sbatch", "--parsable", "-w", "n1", "-n1", "-o", log, "--wrap",
              "psched_job query --json --job $SLURM_JOB_ID; aprun -q sh -c 'ulimit -Sf'; "
              "srun sh -c 'ulimit -Sf'; echo end").stdout.strip()
    wait_until(lambda: log.exists() and "end\n" in log.read_text(), 30)
    report, rest = json.JSONDecoder().raw_decode(log.read_text())
    assert "mppssp" in json.dumps(report)
    assert log.read_text()[rest:].split() == ["154", "154", "end"]  # In blocks of 512 bytes.
    wait_until(lambda: "not published" in host.run(
        "psched_job", "query", "--job", job, check=False).stderr, 20)


def test_the_parts_of_a_job_run_at_the_same_moments(cluster):
    jobs = [start_step(cluster, "spin")[2] for _ in range(2)]
    all_progress([*jobs[0], *jobs[1]])
    verdicts = []

    def sample():
        """Whether the job that runs on one host is the one that runs on the other."""
        before = [[cpu_seconds(pid) for pid in job] for job in jobs]
        wait_until(lambda: cpu_seconds(jobs[0][0]) + cpu_seconds(jobs[1][0])
                   > before[0][0] + before[1][0] + 0.005)
        ran = [[cpu_seconds(pid) > used for pid, used in zip(*each)] for each in zip(jobs, before)]
        if ran[0][0] != ran[1][0] and ran[0][1] != ran[1][1]:
            verdicts.append(ran[0][0] == ran[0][1])
        return len(verdicts) >= 30

    wait_until(sample, 60)
    assert sum(verdicts) >= 27


def test_partly_overlapping_and_local_applications_all_progress(cluster):
    pids = start_step(cluster, "spin")[2] + start_step(cluster, "spin", hosts=1)[2]
    local = cluster.hosts[1].launch("spin")
    all_progress(pids + cluster.hosts[1].pids(local.apid))


def test_a_step_outlives_its_daemon(cluster):
    srun, _, pids = start_step(cluster, "sh", "-c", "until [ -e over ]; do sleep 0.05; done")
    host = cluster.hosts[0]
    apid = host.newest_apid()
    host.restart()
    assert host.pids(apid) == pids[:1]
    (host.scratch / "over").touch()
    srun.finish()
    host.wait_gone(apid)
