"""psched_fit: its answers, its promises and its count."""

import random
import signal

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, described_machine
from harness import wait_until

NOW, LATER, USAGE, NEVER, FAILED = 0, 1, 2, 3, 4


@pytest.fixture
def daemon(make_daemon, tmp_path):
    """Two nodes of four CPUs and 1000 MB, for two applications on each CPU."""
    return make_daemon(settings={**USE_QUEUE_LIMITS, "/Gang/CpuOversubscription": 2},
                       machine=described_machine(tmp_path, 2, 4))


def fit(daemon, resources, *flags, **options):
    return daemon.run("psched_fit", "-l", resources, *flags, check=False, **options)


def wait_for_answer(daemon, resources, status):
    return wait_until(lambda: (answer := fit(daemon, resources)).returncode == status and answer)


def test_it_counts_virtual_processors(daemon):
    assert fit(daemon, "mppe=2").stdout == "fits now\n"
    assert fit(daemon, "mppe=1,mppssp=4").returncode == NOW
    for too_much in ("mppe=3", "mppssp=9", "mppe=2,mppssp=1", "mppwidth=1,mppmem=5gb",
                     "mppwidth=1,mppnodes=7", "mppssp=1000000000"):
        answer = fit(daemon, too_much)
        assert answer.returncode == NEVER and len(answer.stdout.split()) > 3, too_much
    daemon.launch("-n", 8, "sleep", 600)
    assert fit(daemon, "mppssp=8").returncode == NOW
    last = daemon.launch("-n", 8, "sleep", 600)
    assert wait_for_answer(daemon, "mppssp=1", LATER).stdout.startswith("not now: ")
    assert fit(daemon, "mppe=0").returncode == NOW
    last.close()
    wait_for_answer(daemon, "mppssp=8", NOW)


def test_it_counts_memory(daemon):
    daemon.launch("-n", 2, "-N", 1, "-m", 600, "sleep", 600)
    wait_for_answer(daemon, "mppwidth=2,mppnppn=1,mppmem=600mb", LATER)
    assert fit(daemon, "mppwidth=2,mppnppn=1,mppmem=100mb").returncode == NOW


def test_a_backlog_goes_first(daemon):
    for pes in (8, 4, 8):
        last = daemon.launch("-n", pes, "sleep", 600)
    daemon.wait_state(last.apid, "posted")
    wait_for_answer(daemon, "mppssp=1", LATER)
    assert fit(daemon, "mppssp=1", "--hold", "1.sdb").returncode == LATER


@pytest.mark.parametrize("seed", [1, 2])
def test_its_answer_is_what_aprun_then_meets(daemon, seed):
    daemon.psmgr("set /Migrate/Enabled false")
    chance = random.Random(seed)
    job = Session(daemon)
    launched, answers = [], set()
    for _ in range(40):
        resources = (f"mppwidth={chance.randint(1, 6)},mppdepth={chance.choice([1, 1, 2])},"
                     f"mppnppn={chance.choice([0, 0, 1, 2])},mppmem={chance.choice([20, 150])}mb")
        answer = fit(daemon, resources).returncode
        answers.add(answer)
        job.publish("1.sdb", resources)
        if answer == NEVER:
            assert job.run("aprun -B true")[0] == 1, resources
            continue
        apid = job.launch("-B")
        assert (daemon.state(apid) == "posted") == (answer == LATER), resources
        launched.append(apid)
        # Often enough to keep the machine moving, and seldom enough to leave a backlog.
        while answer == LATER and launched and chance.random() < 0.65:
            ended = launched.pop(chance.randrange(len(launched)))
            daemon.run("apkill", "-9", ended)
            daemon.wait_gone(ended)
    assert answers == {NOW, LATER, NEVER}


def test_a_promise_holds_until_the_job_is_published_or_withdrawn(daemon):
    def hold(job):
        return fit(daemon, "mppssp=8", "--hold", job).returncode

    # Asking again for one job replaces its promise.
    assert [hold(job) for job in ("1.sdb", "2.sdb", "2.sdb", "3.sdb")] == [NOW, NOW, NOW, LATER]
    assert fit(daemon, "mppssp=1").returncode == LATER
    job = Session(daemon).publish("1.sdb", "mppssp=8")
    job.output("aprun -n 8 true")
    assert [hold("3.sdb"), hold("4.sdb")] == [NOW, LATER]
    daemon.run("psched_job", "withdraw", "--job", "2.sdb")
    assert hold("4.sdb") == NOW


def test_a_promise_lapses(daemon):
    assert fit(daemon, "mppssp=8", "--hold", "1.sdb").returncode == NOW
    assert fit(daemon, "mppssp=8", "--hold", "2.sdb", "--for", "300ms").returncode == NOW
    wait_for_answer(daemon, "mppssp=8", NOW)


@pytest.mark.root
def test_anyone_may_ask_but_only_administrators_may_hold(daemon):
    assert fit(daemon, "mppssp=8", uid=4001).returncode == NOW
    answer = fit(daemon, "mppssp=8", "--hold", "1.sdb", uid=4001)
    assert answer.returncode == FAILED and "administrator" in answer.stderr


def test_the_count_is_capacity_less_what_is_not_a_jobs(daemon):
    def counts():
        return [daemon.run("psched_fit", "--count", unit).stdout for unit in ("mppssp", "mppe")]

    assert counts() == ["16\n", "4\n"]
    Session(daemon).publish("1.sdb").launch("-n 4")
    daemon.launch("-n", 3, "sleep", 600)
    wait_until(lambda: counts() == ["13\n", "3\n"], what=lambda: f"13 and 3, not {counts()}")


@pytest.mark.parametrize("nodes, status, count", [(1, NEVER, 0), (2, NOW, 4)])
def test_on_nodes_without_an_msp_the_count_agrees(make_daemon, tmp_path, nodes, status, count):
    daemon = make_daemon(settings=USE_QUEUE_LIMITS, machine=described_machine(tmp_path, nodes, 2))
    answer = fit(daemon, "mppe=1")
    assert answer.returncode == status and ("mppssp" in answer.stdout) == (status == NEVER)
    assert daemon.run("psched_fit", "--count", "mppe").stdout == f"{count}\n"
    job = Session(daemon).publish("1.sdb", "mppe=1")
    assert (job.run("aprun -n 4 true")[0] == 0) == (status == NOW)


def test_without_a_daemon_it_says_so_and_starts_none(make_daemon):
    daemon = make_daemon(boot=False)
    assert fit(daemon, "mppssp=1").returncode == FAILED
    for ending in (signal.SIGKILL, signal.SIGTERM):
        daemon.boot().stop(ending)
        answer = fit(daemon, "mppssp=1")
        assert answer.returncode == FAILED and "daemon" in answer.stderr
        assert daemon.run("psched_fit", "--count", "mppe", check=False).stdout == ""
    for flags in ([], ["-l", "mppe=x"], ["--count", "ncpus"], ["-l", "mppe=1", "--for", "5"]):
        assert daemon.run("psched_fit", *flags, check=False).returncode == USAGE
