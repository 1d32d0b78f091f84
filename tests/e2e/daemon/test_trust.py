"""What a client says of itself, or a user leaves on disk, earns them nothing."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from gangs import ONE_CPU, history, own_apid, spinner
from harness import SOURCE, alive, cpu_seconds, makes_progress, program, stat_of, wait_until

pytestmark = [pytest.mark.root, pytest.mark.asan]

ANN, BOB = 61_001, 61_002
HOG = "import time; block = b'x' * (300 << 20); time.sleep(60)"
IN_A_CHILD = "import os\nif os.fork() == 0:\n  {}\nos.wait()"


def own_launcher(daemon, shepherd, afterwards="", request=None, uid=ANN):
    source = (SOURCE / "tests/e2e/helpers/own_launcher.py").read_text()
    return daemon.start("/usr/bin/python3", "-c", source, json.dumps(request or {"parts": [{}]}),
                        shepherd, afterwards, uid=uid)


def limited_daemon(make_daemon, limits, backend="auto", **options):
    daemon = make_daemon(backend, boot=False, **options)
    (daemon.scratch / "limits").write_text(limits + "\n")
    daemon.settings["/Global/LimitsFile"] = daemon.scratch / "limits"
    return daemon


@pytest.mark.parametrize("shepherd", [IN_A_CHILD.format(HOG), HOG], ids=["child", "shepherd"])
def test_memory_is_limited_though_no_pe_is_named(make_daemon, backend, shepherd):
    daemon = limited_daemon(make_daemon, "default all pmppmem=50mb", backend).boot()
    own_launcher(daemon, shepherd).wait_output("past its memory limit, pmppmem=50mb")


def test_a_claim_is_kept_though_no_pe_is_named(daemon):
    job = own_launcher(daemon, IN_A_CHILD.format(HOG),
                       request={"parts": [{"memory_per_pe": 50 << 20}]})
    job.wait_output("memory limit, -m 50mb")


def test_naming_other_pes_without_pause_does_not_put_the_measuring_off(make_daemon):
    daemon = limited_daemon(make_daemon, "default all pmppmem=50mb").boot()
    chatter = ("import time\n"
               "while not os.waitid(os.P_PID, shepherd, os.WEXITED | os.WNOHANG | os.WNOWAIT):\n"
               "  time.sleep(0.002)\n"
               "  send('started', pids=[time.time_ns() % 1000 + 2])")
    job = own_launcher(daemon, HOG, chatter, {"parts": [{"pes": 2}], "least_pes": 1})
    job.wait_output("past its memory limit")


def test_cpu_time_is_limited_though_the_launcher_sets_no_limit(make_daemon):
    daemon = limited_daemon(make_daemon, "default all pmppt=1").boot()
    job = own_launcher(daemon, "while True: pass", "os.waitpid(shepherd, 0); print('over')")
    job.wait_output("over", timeout=30)


def test_the_shepherds_hard_limits_are_lowered_for_it(make_daemon):
    # As root, since changing another user's takes a capability that containers drop.
    daemon = limited_daemon(make_daemon, "default all mppfile=1mb core=0").boot()
    job = own_launcher(daemon, "import resource as r\n"
                       "print(r.getrlimit(r.RLIMIT_FSIZE), r.getrlimit(r.RLIMIT_CORE), flush=True)",
                       uid=None)
    job.wait_output(r"\(1048576, 1048576\) \(0, 0\)")


@pytest.mark.parametrize("claimed", [0, 10**12])
def test_the_accounts_hold_what_the_kernel_measured(daemon, backend, claimed):
    job = own_launcher(
        daemon, "import time\nwhile time.process_time() < 0.15: pass",
        f"os.waitpid(shepherd, 0); send('finished', status=3, ending='killed by root', "
        f"cpu_time={claimed}, peak_memory={claimed}); receive('done'); os._exit(0)")
    job.finish()
    account, = history(daemon)
    assert 0.1 <= account["cpu_time_s"] < 5 and account["peak_memory_bytes"] < 100 << 20
    assert (account["status"], account["ending"]) == (3, "exit 3")


def share_of_first(first, second, seconds=1.5):
    """Of the next so much CPU time that the two processes use."""
    before = [cpu_seconds(first), cpu_seconds(second)]

    def used():
        return [cpu_seconds(pid) - old for pid, old in zip((first, second), before)]
    wait_until(lambda: sum(used()) >= seconds, 60)
    ours, theirs = used()
    return ours / (ours + theirs)


def stubborn_spinner(daemon, uid=ANN):
    job = daemon.launch("--gang", "yes", "sh", "-c", "trap '' TERM USR1; echo set; exec spin",
                        uid=uid)
    job.wait_output("set")
    job.pe = daemon.pids(job.apid)[0]
    return job


PESTERING = {
    "URG": "apkill -URG {apid}", "TERM": "apkill {apid}", "aprun": "kill -USR1 {pid}",
    "resume": "psmgr -c 'suspend {apid}'; psmgr -c 'resume {apid}'",
    "TERM while suspended":
        "psmgr -c 'suspend {apid}'; apkill {apid}; psmgr -c 'resume {apid}'"}


def pester(daemon, job, how, times=20):
    """Returns once any allowance is used up, and goes on for ever."""
    step = PESTERING[how].format(apid=job.apid, pid=job.pid)
    daemon.start("bash", "-c", f"for ((n = 0; ; ++n)); do {step}; ((n == {times})) && echo enough; "
                 "sleep 0.02; done", uid=ANN).wait_output("enough", 30)


@pytest.mark.parametrize("how", PESTERING)
@pytest.mark.parametrize("favoured", ["prime", "preempting"])
def test_pestering_takes_nothing_from_a_favoured_application(make_daemon, favoured, how):
    slots = 4 if favoured == "prime" else 1
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/CpuOversubscription": slots})
    mine = stubborn_spinner(daemon)
    theirs = spinner(daemon, "--priority", 0 if favoured == "prime" else 3)
    if favoured == "prime":
        daemon.psmgr(f"prime {theirs.apid}")
    pester(daemon, mine, how)
    assert share_of_first(mine.pe, theirs.pe, 0.6) == 0


def test_signalling_oneself_wins_no_more_than_ones_share(make_daemon):
    daemon = make_daemon(settings={**ONE_CPU, "/Gang/SliceMs": 50})
    mine, theirs = stubborn_spinner(daemon), stubborn_spinner(daemon, BOB)
    pester(daemon, mine, "URG")
    assert share_of_first(mine.pe, theirs.pe, 2.5) < 0.58  # It would be two thirds.


def test_a_signal_still_ends_an_application_beneath_a_prime_one(make_daemon):
    daemon = make_daemon(settings=ONE_CPU)
    mine = daemon.launch("spin", uid=ANN)
    daemon.pids(mine.apid)
    daemon.psmgr(f"prime {spinner(daemon).apid}")
    daemon.run("apkill", mine.apid, uid=ANN)
    assert mine.finish(check=False).returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)


def slow_directory(daemon):
    """Boots the daemon with a directory that hangs over ANN until the returned file is removed."""
    hanging = daemon.scratch / "hanging"
    hanging.touch()
    daemon.prefix = ["env", f"LD_PRELOAD={program('slow_directory.so')}", f"SLOW_WHILE={hanging}"]
    daemon.boot()
    return hanging


@pytest.mark.tsan
def test_a_lookup_that_hangs_holds_up_only_those_whose_limits_need_it(make_daemon):
    daemon = limited_daemon(make_daemon, "user ann all pmppt=77")
    hanging = slow_directory(daemon)
    ann = daemon.start("aprun", "-q", "sh", "-c", "ulimit -t", uid=ANN)
    wait_until(lambda: "names" in daemon.run("ps", "-L", "-o", "comm=", daemon.pid).stdout.split())
    assert daemon.aprun("-q", "echo", "in", uid=BOB).stdout == "in\n"
    assert ann.poll() is None
    hanging.unlink()
    assert ann.finish().stdout == "77\n"


def test_without_limits_a_user_who_cannot_be_looked_up_runs_under_their_number(make_daemon):
    daemon = make_daemon(boot=False)
    hanging = slow_directory(daemon)
    daemon.aprun("true", uid=ANN)
    assert history(daemon)[0]["user"] == str(ANN)
    hanging.unlink()
    wait_until(lambda: daemon.aprun("true", uid=ANN) and history(daemon)[-1]["user"] == "ann")


def refusal_to_start(daemon, directory):
    result = daemon.run("psched", check=False, env={"PSCHED_DIR": directory})
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("mode", [0o1777, 0o777, 0o775])
def test_a_run_directory_that_others_can_write_is_refused_and_left_alone(make_daemon, mode):
    daemon = make_daemon(boot=False)
    daemon.directory.chmod(mode)
    assert "can be written by others" in refusal_to_start(daemon, daemon.directory)
    assert "can be written by others" in daemon.aprun("true", check=False).stderr
    assert daemon.directory.stat().st_mode & 0o7777 == mode and not os.listdir(daemon.directory)


def test_a_run_directory_that_others_can_replace_is_refused(make_daemon):
    daemon = make_daemon(boot=False)
    daemon.run("sh", "-c", f"mkdir home; ln -s {daemon.directory} link", uid=ANN)
    daemon.run("sh", "-c", "mkdir home/run; mkdir -m 777 open; mkdir open/run; ln -s open/run via")
    for name, complaint in [("home/run", f"home belongs to user {ANN}"),
                            ("link", f"link belongs to user {ANN}"),
                            ("open/run", "open can be written"), ("via", "open can be written")]:
        assert complaint in refusal_to_start(daemon, daemon.scratch / name)


@pytest.mark.parametrize("name", ["apteams", "psched.conf", "psched.db", "daemon.lock"])
def test_what_a_user_left_in_the_run_directory_is_refused(make_daemon, name):
    daemon = make_daemon(boot=False)
    (daemon.directory / name).touch()
    os.chown(daemon.directory / name, ANN, ANN)
    assert f"{name}, since it belongs to user {ANN}" in refusal_to_start(daemon, daemon.directory)


def test_a_limits_file_that_anyone_can_write_is_refused(make_daemon):
    daemon = limited_daemon(make_daemon, "default all core=0").boot()
    (daemon.scratch / "limits").chmod(0o666)
    assert "anyone may write" in daemon.run("psmgr", "-c", "reload", check=False).stderr


def order_to_kill(victim):
    started = stat_of(victim.pid).started
    return json.dumps({
        "edition": 1, "boot": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "posting": {"apid": 7, "request": {"parts": [{}]}}, "programs": ["x"], "verdict": "planted",
        "team": {"kind": "signals", "roots": [{"pid": victim.pid, "started": started}],
                 "shepherd": False},
        "places": [{"cpus": [0]}], "pids": [victim.pid]})


@pytest.mark.parametrize("where, owner, mode, obeyed", [
    ("run", 0, 0o700, True), ("spare", 0, 0o700, True),  # So the others could have been.
    ("run", ANN, 0o700, False), ("spare", ANN, 0o700, False), ("spare", 0, 0o777, False)])
def test_only_roots_own_records_are_acted_on(make_daemon, where, owner, mode, obeyed):
    daemon = make_daemon(boot=False)
    victim = daemon.start("spin")
    folder = (daemon.directory / "apteams" if where == "run"
              else Path("/dev/shm", daemon.cgroup_name))
    folder.mkdir()
    try:
        folder.chmod(mode)
        (folder / "7").write_text(order_to_kill(victim))
        os.chown(folder / "7", owner, owner)
        daemon.boot()
        if obeyed:
            wait_until(lambda: not alive(victim.pid) and history(daemon))
        else:
            own_apid(daemon)
            daemon.restart()
            assert len(history(daemon)) == 1 and makes_progress(victim.pid, within=5)
        daemon.stop()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
