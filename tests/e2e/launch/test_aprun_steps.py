"""aprun and MPI programs that are started from inside an application."""

import os
import shutil
import signal
import sys

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, described_machine
from harness import alive, makes_progress, wait_until

CPUS = sorted(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")

WHERE = "sh -c 'echo $ALPS_APP_ID $(nproc) $(taskset -cp $$ | cut -d: -f2)'"
ONE_TO_A_CPU = {"/Gang/CpuOversubscription": 1}


def rows(text):
    return sorted(line.split() for line in text.splitlines())


def test_a_step_has_the_apid_and_the_cpus_of_its_application(daemon, backend):
    # PE 0 is bound to one of the two.
    script = f"[ $ALPS_APP_PE = 1 ] || {{ aprun -q -n 2 {WHERE}; aprun -q -d 2 {WHERE}; }}"
    first, second, wide = rows(daemon.aprun("-q", "-n", 2, "sh", "-c", script).stdout)
    assert first[:2] == second[:2] == ["1", "1"] and wide[:2] == ["1", "2"]
    assert first[2].isdigit() and second[2].isdigit() and first != second


def test_a_step_has_its_own_world_and_status(daemon):
    script = "aprun -q -n 2 hello.mpich; aprun -q -n 2 mishap.openmpi abort 7 >/dev/null; echo $?"
    out = daemon.aprun("-q", "-d", 2, "sh", "-c", script).stdout
    assert sorted(out.splitlines()) == ["7", "rank 0 of 2", "rank 1 of 2"]


@pytest.mark.parametrize("settings", [{}, ONE_TO_A_CPU])
def test_steps_spread_out_and_none_waits_for_another(make_daemon, settings):
    daemon = make_daemon(settings={"/Machine/Cpus": f"{CPUS[0]},{CPUS[1]}", **settings})
    job = daemon.launch("-q", "-d", 2, "sh", "-c", "for i in 1 2 3 4; do aprun -q sh -c "
                        "'echo $ALPS_APP_ID $$; exec sleep 600' & done; wait")
    started = rows(job.wait_output(r"(.*\n){4}").group())
    steps = [min(os.sched_getaffinity(int(pid))) for apid, pid in started if int(apid) == job.apid]
    assert sorted(steps) == sorted(CPUS[:2] * (2 if settings else 1))


@pytest.mark.parametrize("limit, words", [("--time 1", "--time of 1"), ("-t 1", "CPU time limit")])
def test_a_step_keeps_to_its_own_limits(daemon, limit, words):
    result = daemon.aprun("-q", "sh", "-c", f"aprun -q {limit} spin; echo $?")
    assert int(result.stdout) > 128 and words in result.stderr


@pytest.mark.parametrize("pes, is_step", [(1, True), (2, False)])
def test_only_a_step_is_frozen_with_its_parent_but_both_die_with_it(daemon, backend, pes, is_step):
    job = daemon.launch("-q", "sh", "-c", f"spin & echo outer $!; aprun -q -n {pes} "
                        "sh -c 'echo pe $ALPS_APP_PE $$; exec spin'; wait")
    outer = int(job.wait_output(r"outer (\d+)").group(1))
    inner = [int(job.wait_output(rf"pe {pe} (\d+)").group(1)) for pe in range(pes)]
    assert len(daemon.apps()) == (1 if is_step else 2)
    daemon.psmgr(f"suspend {job.apid}")
    wait_until(lambda: not makes_progress(outer, 0.1))
    assert makes_progress(inner[0], 0.1 if is_step else 5) != is_step
    assert len(set().union(*map(os.sched_getaffinity, inner))) >= pes
    job.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(alive, inner)) and not daemon.apps())


def test_a_signal_reaches_a_step(daemon):
    job = daemon.launch("-q", "sh", "-c", "trap : USR1; aprun -q sh -c "
                        "'trap \"exit 5\" USR1; echo ready; while :; do :; done'")
    job.wait_output("ready")
    job.send_signal(signal.SIGUSR1)
    assert job.finish(check=False).returncode == 5


def test_a_step_gets_the_terminal(daemon):
    shell = daemon.terminal()
    shell.type("aprun -q aprun -q sh -c 'echo $((6*7)); read a; echo got $a'\n")
    shell.wait_output("42")
    shell.type("it\n")
    shell.wait_output("got it")


@pytest.mark.parametrize("settings, limits, flags, words", [
    (ONE_TO_A_CPU, "", "-n 4", "4 CPUs"),
    ({}, "", "-F exclusive", "-F exclusive"),
    ({}, "", "-n 2 -m 300", "of memory"),
    ({}, "default user_cpus=2", "-n 2", "user_cpus=2"),
    ({}, "default user_running=1", "-n 2", "user_running=1")])
def test_what_could_never_start_beside_its_parent_is_refused(make_daemon, tmp_path, settings,
                                                             limits, flags, words):
    (tmp_path / "limits").write_text(limits + "\n")
    daemon = make_daemon(settings={"/Global/LimitsFile": tmp_path / "limits", **settings},
                         machine=described_machine(tmp_path, 1, 4))
    result = daemon.aprun("-q", "-m", 500, "aprun", *flags.split(), "true", check=False)
    assert result.returncode == 1 and words in result.stderr and "from outside" in result.stderr


def test_an_inner_application_stays_in_the_batch_job(make_daemon, tmp_path):
    daemon = make_daemon(settings=USE_QUEUE_LIMITS, machine=described_machine(tmp_path, 1, 8))
    job = Session(daemon).publish("5.sdb", "mppssp=3")
    job.output("aprun -q setsid -w aprun -q -n 2 true")
    status, out = job.run("aprun -q setsid -w aprun -q -n 3 true")
    assert status == 1 and "the limit of job 5.sdb" in out


@pytest.mark.parametrize("settings, limits", [(ONE_TO_A_CPU, ""), ({}, "default user_cpus=4")])
def test_it_passes_those_who_wait_for_its_parent(make_daemon, tmp_path, settings, limits):
    (tmp_path / "limits").write_text(limits + "\n")
    daemon = make_daemon(settings={"/Global/LimitsFile": tmp_path / "limits", **settings},
                         machine=described_machine(tmp_path, 1, 4))
    os.mkfifo(daemon.scratch / "go")
    driver = daemon.launch("-q", "sh", "-ec",
                           "cat go; for i in $(seq 8); do aprun -q -n 2 true; done")
    whole = daemon.launch("-q", "-n", 4, "true")
    (daemon.scratch / "go").write_text("")
    driver.finish()
    whole.finish()


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_a_driver_runs_mpi_programs_in_every_way(daemon, mpi):
    if not shutil.which(f"mpiexec.{mpi}"):
        pytest.skip(f"mpiexec.{mpi} is not installed")
    driver = f"""if True:
        import subprocess, sys
        lines = ["hello.{mpi}", "hello.{mpi}", "mpiexec.{mpi} -n 2 hello.{mpi}"]
        assert subprocess.call(["mishap.{mpi}", "abort", "3"], stdout=subprocess.DEVNULL) == 3
        runs = [subprocess.Popen(line.split()) for line in lines]
        assert not any(run.wait() for run in runs)
        sys.exit(subprocess.call(["mishap.{mpi}", "abort", "7"], close_fds=False))"""
    env = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    result = daemon.aprun("-q", sys.executable, "-c", driver, env=env, check=False)
    assert result.returncode == 7, result.stderr
    assert sorted(result.stdout.splitlines()) == [
        "rank 0 of 1", "rank 0 of 1", "rank 0 of 2", "rank 1 of 2", "ready"]
