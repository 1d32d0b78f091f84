"""Short tasks run many to an application, and each is still its own."""

import collections
import random
import time

import pytest

from gangs import history
from harness import wait_until

pytestmark = pytest.mark.asan

ANN = 61_001
# A task that comes late enough to be in a slot.
LATE = 150


def sweep(daemon, script, *options, tasks=300, **how):
    return daemon.detach("--array", f"1-{tasks}", "--output", "%a.out", *options, "sh", "-c",
                         f"i=$PSCHED_ARRAY_INDEX; {script}", **how)


def late(script):
    return f"if [ $i = {LATE} ]; then echo $ALPS_APP_ID >slot; {script}; fi"


def tasks_of(daemon, job):
    return {task["index"]: task for task in daemon.job(f"{job}_*")["tasks"]}


def assert_late_one_shared_its_application(tasks):
    assert sum(task["apid"] == tasks[LATE]["apid"] for task in tasks.values()) > 1


def await_late(daemon):
    wait_until((daemon.scratch / "slot").exists, 30)


def test_each_task_has_its_own_output_status_and_peak(daemon, backend):
    big = "exec dd if=/dev/zero of=/dev/null bs=40M count=1 iflag=fullblock status=none"
    job = sweep(daemon, f"cat; echo $i; {late(big)}; exit $((i % 7 == 0))", "-q", input="in\n")
    assert daemon.apwait(job) == 1
    tasks = tasks_of(daemon, job)
    assert_late_one_shared_its_application(tasks)
    for index, task in tasks.items():
        assert (daemon.scratch / f"{index}.out").read_text() == f"in\n{index}\n"
        assert (task["status"], task["runs"]) == (index % 7 == 0, 1)
        assert task["started"] <= task["ended"]
        assert (task["peak_memory_mb"] >= 40) == (index == LATE)
    assert len(history(daemon)) < 150


@pytest.mark.root
def test_a_task_has_its_owner_and_their_limits(daemon):
    daemon.scratch.chmod(0o777)
    script = "set -- /proc/self/fd/*; echo $(id -u) $(ulimit -n) $#"
    submit = 'ulimit -n 200; aprun --detach --array 1-200 --output out sh -c "$0"'
    job = daemon.run("bash", "-c", submit, script, uid=ANN).stdout
    assert daemon.apwait(job.strip()) == 0
    lines = (daemon.scratch / "out").read_text().splitlines()
    assert len(lines) == 200 and len(set(lines)) == 1 and lines[0].startswith(f"{ANN} 200 ")


def test_a_long_task_holds_up_no_other_and_is_cancelled_alone(daemon):
    job = sweep(daemon, late("exec sleep 100"))
    wait_until(lambda: daemon.job(job)["counts"]["completed"] == 299, 30)
    daemon.run("apkill", f"{job}_{LATE}")
    assert daemon.apwait(job) == 143
    tasks = tasks_of(daemon, job)
    assert tasks[LATE]["state"] == "cancelled"
    assert_late_one_shared_its_application(tasks)


def test_the_time_limit_is_for_each_task(daemon):
    job = sweep(daemon, f"sleep 0.04; {late('exec sleep 100')}", "--time", "3s", "--throttle", 2)
    assert daemon.apwait(job, timeout=60) != 0
    tasks = tasks_of(daemon, job)
    assert {index: task["state"] for index, task in tasks.items()
            if task["state"] != "completed"} == {LATE: "timed_out"}
    assert_late_one_shared_its_application(tasks)


def test_a_task_leaves_no_process_for_the_next(daemon):
    others = "[ ! -e stray ] || ! kill -0 $(cat stray) 2>/dev/null"
    stray = "setsid sleep 100 & echo $! >stray; exit"
    job = sweep(daemon, f"{late(stray)}; {others}", "--throttle", 1)
    assert daemon.apwait(job, timeout=60) == 0
    assert_late_one_shared_its_application(tasks_of(daemon, job))


def test_a_signal_is_told_of_and_retries_run_again(daemon):
    job = sweep(daemon, late("[ -e again ] || { : >again; kill -SEGV $$; }"), "--retries", 1)
    assert daemon.apwait(job) == 0
    assert "killed by signal 11" in (daemon.scratch / f"{LATE}.out").read_text()
    assert {index for index, task in tasks_of(daemon, job).items() if task["runs"] != 1} == {LATE}


def test_a_program_that_goes_missing_fails_its_tasks(daemon):
    program = daemon.scratch / "work"
    program.write_text(f"#!/bin/sh\n[ $PSCHED_ARRAY_INDEX != {LATE} ] || rm $0\n")
    program.chmod(0o755)
    job = daemon.detach("--array", "1-200%1", "--output", "%a.out", "./work")
    assert daemon.apwait(job, timeout=60) == 1
    assert daemon.job(job)["counts"]["failed"] == 200 - LATE
    assert "cannot run ./work" in (daemon.scratch / f"{LATE + 1}.out").read_text()


def test_a_slot_is_given_back_for_one_that_needs_the_machine(daemon):
    job = sweep(daemon, late(":"), tasks=500_000)
    await_late(daemon)
    assert daemon.aprun("-q", "-F", "exclusive", "echo", "alone").stdout == "alone\n"
    daemon.run("apkill", job)
    assert daemon.apwait(job) == 143
    assert daemon.job(job)["counts"]["failed"] == 0


@pytest.mark.parametrize("signal", ["-TERM", "-KILL"])
def test_a_cancel_spares_the_tasks_of_a_lease_that_have_ended(daemon, signal):
    job = sweep(daemon, f"[ $i != {LATE} ] || {{ apkill {signal} $PSCHED_JOB_ID; sleep 100; }}",
                "--throttle", 1, tasks=2000)
    daemon.apwait(job)
    tasks = tasks_of(daemon, job)
    assert [index for index, task in tasks.items() if task["state"] != "cancelled"] == list(
        range(1, LATE))
    assert_late_one_shared_its_application(tasks)


@pytest.mark.parametrize("crash", ["kill", "lose_power"])
def test_no_crash_makes_a_task_run_twice(daemon, crash):
    seed = random.randrange(2**32)
    print(f"seed {seed}")
    moments = random.Random(seed)
    job = daemon.detach("-q", "--array", "1-4000", "--output", "/dev/null", "sh", "-c",
                        "echo $PSCHED_ARRAY_INDEX >>ran; exit $((PSCHED_ARRAY_INDEX % 3))")
    for _ in range(8):
        time.sleep(moments.uniform(0, 0.3))  # The moment of the crash, not a wait.
        getattr(daemon, crash)()
        daemon.boot()
    daemon.apwait(job, timeout=120)
    ran = collections.Counter(map(int, (daemon.scratch / "ran").read_text().split()))
    assert set(ran.values()) == {1}
    tasks = tasks_of(daemon, job)
    for index, task in tasks.items():
        may_be_lost = crash == "lose_power" and task["state"] == "interrupted"
        assert may_be_lost or (ran[index], task["status"]) == (1, index % 3), task
    assert len({task["apid"] for task in tasks.values()}) < 2000
    wait_until(lambda: not list(daemon.stored.glob("*/*.lease")))
