"""Parallel jobs that are started without aprun, in cgroups that the test has made."""

import json
import os
import signal
import sys

import pytest

from gangs import pins
from harness import makes_progress, program, wait_until
from logins import HASHERS, barriers, found
from shares import ANN, BOB, cpu_ratio, set_policy

pytestmark = [pytest.mark.root,
              pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]

CPUS = sorted(os.sched_getaffinity(0))[:2]
ON_TWO = ["taskset", "-c", ",".join(map(str, CPUS))]


@pytest.fixture
def controller(logins, make_daemon):
    return make_daemon("cgroup2", {**logins.settings, "/Machine/Cpus": ON_TWO[2]})


def start_ranks(logins, uid):
    """Returns the launcher and its two ranks."""
    launcher = logins.start(uid, *ON_TWO, "mpiexec.mpich", "-n", 2, "sh", "-c",
                            f"echo $$; exec {program('allreduce.mpich', uid)} 1000000000 100")
    wait_until(lambda: len(launcher.out.split()) == 2)
    return launcher, sorted(map(int, launcher.out.split()))


def ending(daemon, apid):
    return wait_until(lambda: json.loads(
        daemon.run("psview", "--history", "--json", apid, check=False).stdout or "{}"
    ).get("history"))[0]


def is_frozen(logins, apid):
    return "frozen 1" in next(logins.top.glob(f"*/psched.*.app{apid}/cgroup.events")).read_text()


@pytest.mark.asan
def test_ranks_and_threads_become_applications_that_take_turns_by_share(logins, controller):
    set_policy(controller, f"user {ANN} weight=2\n")
    launcher, ranks = start_ranks(logins, ANN)
    threads = logins.start(BOB, *ON_TWO, *barriers(BOB))
    mpi, openmp = found(controller, ranks[0]), found(controller, threads.pid)
    assert [(pe["pid"], len(pe["cpus"])) for pe in mpi["pes"]] == [(rank, 1) for rank in ranks]
    assert (openmp["command"], openmp["uid"], len(openmp["pes"][0]["cpus"])) == ("barriers", BOB, 2)
    wait_until(lambda: len(controller.view()["parties"]) == 2)
    wait_until(lambda: sorted(pins(rank)[0].pop() for rank in ranks) == CPUS)
    cpu_ratio(ranks, [threads.pid], over=2)
    assert 1.4 < cpu_ratio(ranks, [threads.pid], over=6) < 2.8
    assert logins.controlled() == {*ranks, threads.pid}
    assert f"as {mpi['apid']}" in controller.run("psview").stdout

    controller.run("apkill", "-KILL", mpi["apid"])
    assert launcher.finish(check=False).returncode != 0
    record = ending(controller, mpi["apid"])
    assert (record["user"], record["pes"], record["status"]) == (str(ANN), 2, None)
    assert record["cpu_time_s"] > 3
    assert not list(logins.session.glob(f"*.app{mpi['apid']}"))


@pytest.mark.asan
@pytest.mark.parametrize("how", ["option", "kill", "stop", "idle"])
def test_everything_is_put_back(logins, controller, how):
    _, ranks = start_ranks(logins, ANN)
    pinned = logins.start(BOB, "env", f"GOMP_CPU_AFFINITY={CPUS[1]} {CPUS[0]}", *barriers(BOB))
    apids = [found(controller, pid)["apid"] for pid in (ranks[0], pinned.pid)]
    wait_until(lambda: len(pins(ranks[0])[0]) == 1)
    if how == "idle":
        for pid in (*ranks, pinned.pid):
            os.kill(pid, signal.SIGSTOP)
    elif how == "option":
        controller.psmgr("set /Outside/Control false")
    else:
        controller.psmgr(f"suspend {apids[0]}")
        controller.stop(signal.SIGKILL if how == "kill" else signal.SIGTERM)
    wait_until(lambda: not list(logins.session.glob("psched.*")), 20)
    assert all(mask == set(CPUS) for rank in ranks for mask in pins(rank))
    assert pins(pinned.pid) == [{CPUS[1]}, {CPUS[0]}]
    if how in ("kill", "stop"):
        controller.boot()
    assert all(ending(controller, apid)["ending"].startswith("let go: ") for apid in apids)
    assert makes_progress(ranks[0], 0.3 if how == "idle" else 10) == (how != "idle")


def test_the_shell_sees_no_turns_and_its_keys_work_even_on_a_suspended_job(logins, controller):
    shell = controller.terminal(*logins.command(ANN, "env", "PS1=$?>", "bash", "--norc", "-i"))
    shell.type(f"OMP_WAIT_POLICY=active {' '.join(map(str, ON_TWO + barriers(ANN)))}\n")
    logins.start(BOB, *ON_TWO, *barriers(BOB))

    def suspend_it():
        app = wait_until(lambda: [app for app in controller.apps() if app["uid"] == ANN], 20)[0]
        controller.psmgr(f"suspend {app['apid']}")
        wait_until(lambda: is_frozen(logins, app["apid"]))
        return app["apid"]

    apid = suspend_it()
    assert "Stopped" not in shell.out
    shell.type("\x1a")
    shell.expect(r"Stopped[\s\S]*148>")
    controller.psmgr(f"resume {apid}")
    controller.wait_gone(apid)
    shell.type("fg\n")
    suspend_it()
    shell.type("\x03")
    shell.expect("130>")


def test_services_containers_debuggers_terminals_and_root_are_left_alone(logins, controller):
    keep_a_terminal = "import os, sys; os.set_inheritable(os.openpty()[0], True); "
    spared = [
        logins.start(0, *barriers(0)),
        logins.start(BOB, *barriers(BOB), unit="solver.service"),
        controller.start("unshare", "--pid", "--kill-child", *logins.command(BOB, *barriers(BOB))),
        logins.start(BOB, "gdb", "-batch", "-ex", "run", "--args", *barriers(BOB)),
        logins.start(BOB, sys.executable, "-c",
                     keep_a_terminal + "os.execv(sys.argv[1], sys.argv[1:])", *barriers(BOB))]
    wait_until(lambda: sum(each["command"] == "barriers"
                           for each in controller.view()["outside"]) == len(spared), 30)
    # Whatever finds this one has seen the others.
    witness = logins.start(ANN, *barriers(ANN))
    found(controller, witness.pid)
    assert len(controller.apps()) == 1 and logins.controlled() == {witness.pid}


def test_work_that_needs_no_turns_gets_none_and_keeps_its_cpus(logins, controller):
    jobs = [logins.start(uid, *ON_TWO, program("duty", uid), 10**6, 2, 1, 2) for uid in (ANN, BOB)]
    apids = [found(controller, job.pid)["apid"] for job in jobs]
    wait_until(lambda: all(controller.app(apid)["treatment"]["mode"] == "shared" for apid in apids))
    assert len(controller.view()["parties"]) == 1
    assert pins(jobs[0].pid) == [set(CPUS)] * 2


def test_an_aprun_that_a_found_job_starts_is_an_application_of_its_own(logins, controller):
    script = HASHERS + """
while ".app" not in open("/proc/self/cgroup").read():
    time.sleep(0.05)
sys.exit(subprocess.call(["aprun", "-q", "-n", "2", "printenv", "ALPS_APP_ID"]))"""
    driver = controller.start(*logins.command(ANN, sys.executable, "-c", script),
                              env=controller.environment(ANN))
    apid = int(driver.finish(timeout=30).stdout.split()[0])
    assert ending(controller, apid)["command"] == "printenv"
    assert ending(controller, apid - 1)["command"].startswith("python")


def test_without_the_option_psview_names_those_that_spin_against_each_other(logins, make_daemon):
    daemon = make_daemon("cgroup2", {"/Outside/Cgroup": logins.top})
    jobs = [logins.start(uid, *ON_TWO, *barriers(uid)) for uid in (ANN, BOB)]
    note = wait_until(lambda: [each for each in daemon.view()["caveats"] if "spin" in each], 20)[0]
    assert all(f"barriers (pid {job.pid}," in note for job in jobs) and "/Outside/Control" in note
    assert not daemon.apps() and not logins.controlled()
    jobs[0].kill()
    wait_until(lambda: not any("spin" in each for each in daemon.view()["caveats"]), 20)
