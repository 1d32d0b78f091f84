"""Unmodified MPICH and Open MPI programs under aprun."""

import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness import SOURCE, alive, children, program, wait_until

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@pytest.fixture(params=["mpich", "openmpi"])
def mpi(request):
    return request.param


def variables_of(pid):
    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


def listening_addresses(pids):
    """As /proc/net/tcp spells them."""
    sockets = {os.readlink(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [row.split() for table in Path("/proc/net").glob("tcp*")
            for row in table.read_text().splitlines()]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def hanging(daemon, mpi):
    """An application that is past MPI_Init, and every process beneath its aprun."""
    job = daemon.launch("-q", "-n", 2, f"mishap.{mpi}", "hang", 0)
    job.wait_output("ready")
    return job, [pid for child in children(job.pid) for pid in (child, *children(child))]


def test_the_pes_are_one_world(daemon, backend, mpi):
    out = daemon.aprun("-q", "-n", 2, f"hello.{mpi}").stdout
    assert sorted(out.splitlines()) == ["rank 0 of 2", "rank 1 of 2"]


def test_several_programs_are_one_world(make_daemon, mpi):
    daemon = make_daemon(machine=SOURCE / "tests/fixtures/four-nodes.xml")
    out = daemon.aprun("-q", f"hello.{mpi}", "-v", ":", "-n", 2, f"hello.{mpi}", "-v").stdout
    assert sorted(out.splitlines()) == [
        f"rank {rank} of 3 appnum {appnum} universe 3 local 3"
        for rank, appnum in enumerate((0, 1, 1))]


def test_an_outer_launchers_variables_do_not_mislead(daemon, mpi):
    outer = {"PMI_RANK": 5, "PMI_SIZE": 9, "PMI_FD": 77, "PMI_PORT": "", "PMIX_RANK": 5,
             "PMIX_NAMESPACE": "outer", "SLURM_JOBID": 1, "SLURM_NODELIST": "n1",
             "SLURM_STEP_ID": 0}
    assert "rank 1 of 2" in daemon.aprun("-n", 2, f"hello.{mpi}", env=outer).stdout


def test_more_ranks_than_cpus_run_if_that_is_asked_for(daemon, mpi):
    ranks = len(os.sched_getaffinity(0)) + 1
    line = ("-q", "-n", ranks, f"allreduce.{mpi}", 5, 100)
    assert f"needs {ranks} CPUs" in daemon.aprun(*line, check=False).stderr
    assert daemon.aprun("--oversubscribe", *line).stdout == f"allreduce ok: {ranks} ranks\n"


def test_an_mpis_own_launcher_keeps_to_its_pes_cpus_and_multiplies_no_threads(daemon, mpi):
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    last = str(max(os.sched_getaffinity(0)))
    where = ("sh", "-c", "taskset -cp $$ | cut -d' ' -f6")
    assert daemon.aprun("-q", "-cc", last, f"mpirun.{mpi}", "-n", 1, *where,
                        env=as_root).stdout == last + "\n"
    threads = ("sh", "-c", "echo ${OMP_NUM_THREADS-unset}")
    assert daemon.aprun("-q", "-d", 2, f"mpirun.{mpi}", "-n", 2, *threads,
                        env=as_root).stdout.split() == ["unset"] * 2
    out = daemon.aprun("-q", "-d", 2, f"mpirun.{mpi}", "-n", 2, f"hello.{mpi}", env=as_root).stdout
    assert sorted(out.splitlines()) == ["rank 0 of 2", "rank 1 of 2"]


def test_sliced_jobs_get_the_right_answer(make_daemon, backend):
    daemon = make_daemon(backend, {"/Gang/SliceMs": 10})
    jobs = [daemon.start("aprun", "-q", "-n", 2, f"allreduce.{mpi}", 500, 100)
            for mpi in ("mpich", "openmpi")]
    assert [job.finish(60).stdout for job in jobs] == ["allreduce ok: 2 ranks\n"] * 2


@pytest.mark.parametrize("mishap, code, status, words", [
    ("abort", 7, 7, "PE 1 called MPI_Abort with code 7"),
    ("exit", 3, 3, "PE 1 exited with status 3"),
    ("exit", 0, 1, "PE 1 exited without calling MPI_Finalize")])
def test_a_rank_that_leaves_ends_the_others(daemon, mpi, mishap, code, status, words):
    result = daemon.aprun("-n", 2, f"mishap.{mpi}", mishap, code, check=False)
    assert result.returncode == status and words in result.stderr


def test_a_pe_that_never_joins_does_not_hang_the_others(daemon, mpi):
    result = daemon.aprun("true", ":", f"hello.{mpi}", check=False)
    assert result.returncode == 1 and "PE 0 exited without calling MPI_Init" in result.stderr


def test_only_the_pmix_port_is_open_and_only_on_loopback(daemon, mpi):
    _, processes = hanging(daemon, mpi)
    assert [address[:8] for address in listening_addresses(processes)] == ["0100007F"]


@pytest.mark.root
def test_another_user_is_kept_out_of_the_pmix_port(daemon):
    job, _ = hanging(daemon, "openmpi")
    port = int(variables_of(daemon.pids(job.apid)[0])["PMIX_SERVER_URI41"].rsplit(":", 1)[1])

    def is_let_in(uid):
        os.seteuid(uid)
        try:
            client = socket.socket()
        finally:
            os.seteuid(0)
        with client:
            client.settimeout(10 if uid else 0.3)
            client.connect(("127.0.0.1", port))
            try:
                return client.recv(1) != b""
            except TimeoutError:
                return True

    assert not is_let_in(61234)
    assert is_let_in(0)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_open_mpi_leaves_no_files(daemon, how):
    job, processes = hanging(daemon, "openmpi")
    scratch = Path(variables_of(daemon.pids(job.apid)[0])["OMPI_MCA_btl_vader_backing_directory"])
    assert list(scratch.glob("vader_segment*"))
    job.send_signal(how)
    wait_until(lambda: not any(map(alive, processes)))
    assert not scratch.exists()


@pytest.mark.parametrize("netpipe", ["NPmpich2", "NPopenmpi"])
def test_netpipe(daemon, netpipe):
    if not shutil.which(netpipe):
        pytest.skip(f"{netpipe} is not installed")
    # It refuses to run on fewer than two ranks.
    daemon.aprun("-n", 2, netpipe, "-u", 64, "-n", 20, "-p", 0)
    assert (daemon.scratch / "np.out").read_text().splitlines()[-1].split()[0] == "64"


@pytest.mark.skipif(not shutil.which("hpcc"), reason="hpcc is not installed")
def test_hpcc(daemon):
    # After two lines of title: output, one problem of size 100 in blocks of 20, one grid of 1 by 2,
    # the threshold, one of each algorithmic choice, and no extra problems.
    values = ("HPL.out 8 1 100 1 20 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - "
              "0 100 0 20").split()
    (daemon.scratch / "hpccinf.txt").write_text("\n".join(["psched", "test", *values, ""]))
    daemon.aprun("-n", 2, "hpcc", timeout=180)
    report = (daemon.scratch / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(.*)$", report, re.MULTILINE))
    assert (summary["Success"], summary["CommWorldProcs"], summary["HPL_N"]) == ("1", "2", "100")


@pytest.mark.root
def test_a_host_with_a_fabric_keeps_its_transports_and_opens_no_port(daemon, mpi):
    script = ("mount -t tmpfs none /sys/class && mkdir -p /sys/class/cxi/cxi0 && "
              f"exec aprun -q -n 2 mishap.{mpi} hang 0")
    job = daemon.start("unshare", "--mount", "sh", "-c", script)
    job.wait_output("ready", 30)
    pids = daemon.pids(daemon.newest_apid())
    variables = variables_of(pids[0])
    assert "OMPI_MCA_pml" not in variables and variables["UCX_TLS"] == "^tcp,sysv"
    assert variables["OMPI_MCA_btl"].startswith("^tcp")
    assert not listening_addresses(pids)


def test_a_build_without_pmix_refuses_only_open_mpi(daemon):
    aprun = shutil.copy(program("aprun"), daemon.scratch)
    assert "rank 1 of 2" in daemon.run(aprun, "-n", 2, "hello.mpich").stdout
    refused = daemon.run(aprun, "-n", 2, "hello.openmpi", check=False)
    assert refused.returncode == 1 and "only where PMIx 4.2 or later is installed" in refused.stderr
