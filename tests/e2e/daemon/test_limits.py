"""A job's limits and the user limits database, as applications meet them."""

import os
import re
import signal
import sys

import pytest

from batch_jobs import LAUNCHED, USE_QUEUE_LIMITS, Session, described_machine, query
from harness import wait_until


@pytest.fixture
def daemon(make_daemon):
    return make_daemon(settings=USE_QUEUE_LIMITS)


@pytest.fixture
def wide(make_daemon, tmp_path):
    return make_daemon(settings=USE_QUEUE_LIMITS, machine=described_machine(tmp_path, 4, 16, 8000))


def with_limits_file(daemon, text):
    path = daemon.scratch / "limits"
    path.write_text(text)
    daemon.psmgr(f"set /Global/LimitsFile {path}")
    return path


@pytest.mark.parametrize("resources, allowed, refused", [
    ("mppe=4,mppssp=0", ["--msp -n 4", "-n 16"], ["--msp -n 5", "-n 17", "-n 9 -d 2"]),
    ("mppe=0,mppssp=16", ["-n 16"], ["-n 17", "--msp -n 1"]),
    ("mppe=4", ["--msp -n 2 -d 2", "-n 16"], ["--msp -n 5", "-n 16 true : -n 1"]),
    ("mppssp=16", ["-n 16", "--msp -n 16"], ["-n 17"]),
    ("", ["-n 33", "--msp -n 16"], []),
    ("mppe=4,mppssp=16", ["--msp -n 4", "-n 32"], ["--msp -n 5", "-n 33"]),
])
def test_what_could_never_fit_the_job_is_refused(wide, resources, allowed, refused):
    job = Session(wide).publish("1.sdb", resources)
    for flags in allowed:
        job.output(f"aprun {flags} true")
    for flags in refused:
        status, out = job.run(f"aprun {flags} true")
        assert status == 1 and f"{resources} from job 1.sdb" in out, flags


def test_use_is_summed_over_the_jobs_sessions_and_the_excess_waits(wide):
    first, second = (Session(wide).publish("1.sdb", "mppe=2,mppssp=2") for _ in range(2))
    msp, ssps = first.launch("--msp -n 1"), second.launch("-n 5")
    wide.wait_state(ssps, *LAUNCHED)
    report = query(wide, "1.sdb")
    assert report["used"] == {"msps": 1, "ssps": 5, "mppe": 2, "mppssp": 2}
    assert report["limits"] == {"mppe": 2, "mppssp": 2}
    assert report["sessions"] == [first.id, second.id]
    first.output("aprun -n 1 true")  # The second MSP has room for one more SSP.

    late = first.launch("-n 2")
    assert "the applications of job 1.sdb" in wide.wait_state(late, "posted")["reason"]
    # It holds up nobody outside its job.
    wide.aprun("-n", 8, "true")
    assert wide.run("psched_fit", "-l", "mppssp=1").returncode == 0
    wide.run("apkill", msp)
    wide.wait_state(late, *LAUNCHED)


def test_a_restarted_daemon_still_counts_what_the_job_runs(daemon):
    job = Session(daemon).publish("1.sdb", "mppssp=1")
    running = job.launch()
    daemon.pids(running)
    daemon.restart(signal.SIGTERM)
    assert query(daemon, "1.sdb")["applications"] == [running]
    late = job.launch()
    assert "mppssp=1" in daemon.wait_state(late, "posted")["reason"]
    daemon.run("apkill", running)
    daemon.wait_state(late, *LAUNCHED)


@pytest.mark.parametrize("limit, program", [
    ("mppfile=1mb", "dd if=/dev/zero of=big bs=1M count=2"),
    ("pmppt=1s", "spin"),
    ("pmppmem=40mb", f"{sys.executable} -c 'import time; x = b\"1\" * 10**8; time.sleep(60)'"),
    ("pmppvmem=200mb", f"{sys.executable} -c 'bytearray(10**9)'"),
], ids=["mppfile", "pmppt", "pmppmem", "pmppvmem"])
def test_a_breach_names_the_limit(daemon, limit, program):
    status, out = Session(daemon).publish("1.sdb", limit).run(f"aprun {program}")
    assert status != 0 and f"{limit} from job 1.sdb" in out, out


def test_resident_memory_is_limited_for_each_process_not_in_sum(daemon):
    program = f"{sys.executable} -c 'import time; x = b\"1\" * (60 << 20); time.sleep(1.5)'"
    Session(daemon).publish("1.sdb", "pmppmem=100mb").output(f"aprun -n 2 {program}")


def test_time_spent_frozen_is_not_cpu_time(daemon):
    job = Session(daemon).publish("1.sdb", "pmppt=1")
    apid = job.launch(program="sh -c 'until [ -e go ]; do sleep 0.05; done; exec spin 0.3'")
    daemon.pids(apid)
    daemon.psmgr(f"suspend {apid}")
    daemon.aprun("sleep", 1.2)
    (daemon.scratch / "go").touch()
    daemon.psmgr(f"resume {apid}")
    job.output("wait $!")


def test_aprun_can_lower_a_limit_but_not_raise_it(daemon):
    with_limits_file(daemon, "default BA core=1mb\n")
    job = Session(daemon).publish("1.sdb", "pmppt=1:40")
    show = "bash -c 'echo $(ulimit -St) $(ulimit -Hc)'"
    assert job.output(f"aprun -q -t 50 -c core=512k {show}") == "50 512"
    assert job.output(f"aprun -q -t 500 -c core=unlimited {show}") == "100 1024"


def test_an_application_gets_the_lesser_limit_and_apstat_names_its_source(daemon):
    path = with_limits_file(daemon, "default BA pmppt=50 mppfile=2gb\n")
    apid = Session(daemon).publish("1.sdb", "pmppt=100,mppfile=1gb").launch("-c core=0")
    limits = open(f"/proc/{daemon.pids(apid)[0]}/limits").read()
    assert re.search(r"cpu time +50 ", limits) and re.search(rf"Max file size +{2**30} ", limits)
    shown = daemon.run("apstat", "-v", apid).stdout
    for line in ("Domain BA", f"pmppt=50s from default in {path}", "mppfile=1gb from job 1.sdb",
                 "core=0b from aprun -c"):
        assert line in shown


@pytest.mark.root
def test_users_and_groups_have_their_own_limits(daemon):
    with_limits_file(daemon, "default BA pmppt=10 mppssp=1\ngroup daemon BA pmppt=20\n"
                             "user bin BA pmppt=30\n")
    for uid, seconds in ((4001, 10), (1, 20), (2, 30)):
        assert daemon.aprun("-q", "sh", "-c", "ulimit -t", uid=uid).stdout == f"{seconds}\n"
    assert "mppssp=1 from default" in daemon.aprun("-n", 2, "true", uid=1, check=False).stderr


def test_a_bad_limits_file_is_named_and_the_old_limits_stay(daemon):
    def cpu_time():
        return int(daemon.aprun("-q", "sh", "-c", "ulimit -t").stdout)

    path = with_limits_file(daemon, "default BA pmppt=50\n")
    path.write_text("default BA pmppt=60\ndefault BA pmppt=soon\n")
    assert f"{path}:2: pmppt" in daemon.run("psmgr", "-c", "reload limits", check=False).stderr
    missing = daemon.run("psmgr", "-c", "set /Global/LimitsFile /no/such/file", check=False)
    assert missing.returncode == 1 and "/no/such/file" in missing.stderr
    assert daemon.psmgr("get /Global/LimitsFile").endswith(str(path))
    assert cpu_time() == 50
    path.write_text("\ufeffDEFAULT\tba\tpmppt=60\r\n")
    daemon.psmgr("reload limits")
    assert cpu_time() == 60


def test_the_limits_file_may_name_a_user_by_number(daemon):
    with_limits_file(daemon, f"default BA pmppt=50\nuser {os.getuid()} BA pmppt=70\n")
    assert int(daemon.aprun("-q", "sh", "-c", "ulimit -t").stdout) == 70


def test_the_limits_file_may_name_a_group_by_number(daemon):
    with_limits_file(daemon, f"default BA pmppt=50\ngroup {os.getgid()} BA pmppt=70\n")
    assert int(daemon.aprun("-q", "sh", "-c", "ulimit -t").stdout) == 70


# Each domain is known by its limit on CPU time.
SECONDS = {"IC": 100, "BC": 200, "IA": 300, "BA": 400}


@pytest.mark.parametrize("method, batch_domain_limits, settings, session, application", [
    ("background", False, (0, 1, 2), None, "BA"),
    ("foreground", False, (0, 1, 2), None, "IA"),
    ("batch", False, (0, 1, 2), "BC", "BA"),
    ("batch", True, (0, 1, 2), "BC", "BA"),
    ("interactive", False, (0, 1), "IC", "IA"),
    ("interactive", False, (2,), "IC", "BA"),
    ("interactive", True, (0, 1), "BC", "IA"),
    ("interactive", True, (2,), "BC", "BA"),
])
def test_the_domain_table(daemon, method, batch_domain_limits, settings, session, application):
    with_limits_file(daemon, "".join(f"default {name} pmppt={n}\n" for name, n in SECONDS.items()))
    shell = Session(daemon, terminal=method != "batch")
    if session:
        flags = {"--interactive": method == "interactive",
                 "--batch-domain-limits": batch_domain_limits}
        shell.publish("1.sdb", "", *(flag for flag, given in flags.items() if given))
        assert query(daemon, "1.sdb")["domain"] == session
    assert shell.output("ulimit -t") == str(SECONDS.get(session, "unlimited"))

    for setting in settings:
        daemon.psmgr(f"set /Global/UseQueueLimits {setting}")
        apid = shell.launch(ending="&" if method == "background" else "")
        limits = open(f"/proc/{daemon.pids(apid)[0]}/limits").read()
        assert daemon.app(apid)["domain"] == application
        assert re.search(rf"cpu time +{SECONDS[application]} ", limits)
        daemon.run("apkill", apid)
        daemon.wait_gone(apid)
        # Until aprun has gone, it would take what is typed.
        wait_until(lambda: not daemon.run("pgrep", "-s", shell.id, "aprun", check=False).stdout)


def test_a_jobs_command_limits_do_not_bind_its_applications(daemon):
    with_limits_file(daemon, "default BC pmppt=100\n")
    job = Session(daemon).publish("1.sdb")
    assert job.output("ulimit -t; aprun -q sh -c 'ulimit -t'").split() == ["100", "unlimited"]


def test_with_queue_limits_off_the_table_is_not_used(daemon):
    job = Session(daemon).publish("1.sdb", "mppssp=0")
    assert job.run("aprun true")[0] == 1
    daemon.psmgr("set /Global/UseQueueLimits 0")
    job.output("aprun true")
    answer = daemon.run("psched_job", "query", "--job", "1.sdb", check=False)
    assert answer.returncode == 1 and "UseQueueLimits is 0" in answer.stderr


def test_aprun_takes_its_shape_from_the_job(wide):
    job = Session(wide).publish(
        "1.sdb", 'mppwidth=2,mppdepth=3,mppnppn=1,mppnodes="1,3",mppmem=100mb,mpptime=1:00:00')
    apid = job.launch("-B")
    limits = open(f"/proc/{wide.pids(apid)[0]}/limits").read()
    assert [(pe["nid"], len(pe["cpus"])) for pe in wide.app(apid)["pes"]] == [(1, 3), (3, 3)]
    assert "memory 100MB" in wide.run("apstat", "-v", apid).stdout
    assert re.search(r"cpu time +3600 ", limits)
    assert "batch job" in wide.aprun("-B", "true", check=False).stderr
