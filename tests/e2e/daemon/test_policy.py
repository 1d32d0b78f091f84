"""The limits file's totals, times and weights, as the users of a root daemon meet them."""

import signal

import pytest

from batch_jobs import LAUNCHED, described_machine
from gangs import history
from harness import wait_until
from shares import ANN, BOB, cpu_ratio, set_policy, spinners

pytestmark = pytest.mark.root

LAB = 61100


@pytest.fixture
def wide(make_daemon, tmp_path):
    return make_daemon(machine=described_machine(tmp_path, 2, 4, 8000))


def refusal(daemon, *flags):
    refused = daemon.aprun(*flags, "true", uid=ANN, check=False)
    assert refused.returncode == 1
    return refused.stderr


@pytest.mark.parametrize("total", ["user_cpus=3", "user_mem=3gb", "user_running=1"])
def test_what_exceeds_a_total_waits_with_that_reason_even_over_a_restart(wide, total):
    set_policy(wide, f"default {total}\n")
    flags = ("-n", 2, "-m", "1g")
    first, second = (wide.launch(*flags, "sleep", 60, uid=ANN) for _ in range(2))
    wide.pids(first.apid)
    assert total in wide.aprun("--dry-run", *flags, "true", uid=ANN, check=False).stdout
    wide.aprun(*flags, "true", uid=BOB)
    wide.restart()
    assert f"{total} from default" in wide.wait_state(second.apid, "posted")["reason"]
    first.send_signal(signal.SIGTERM)
    wide.wait_state(second.apid, *LAUNCHED)


def test_a_groups_total_is_over_its_members_and_a_reload_applies_at_once(wide):
    set_policy(wide, f"group {LAB} group_cpus=4 group_posted=1\n")
    wide.pids(wide.launch("-n", 3, "sleep", 60, uid=ANN, groups=[LAB]).apid)
    bobs = wide.launch("-n", 2, "sleep", 60, uid=BOB, groups=[LAB])
    assert f"group {LAB}" in wide.wait_state(bobs.apid, "posted")["reason"]
    assert "group_posted=1" in wide.aprun("true", uid=ANN, groups=[LAB], check=False).stderr
    wide.aprun("-n", 8, "true", uid=BOB)

    set_policy(wide, f"group {LAB} group_cpus=5\n")
    wide.wait_state(bobs.apid, *LAUNCHED)
    late = wide.launch("-n", 2, "sleep", 60, uid=BOB, groups=[LAB])
    set_policy(wide, "default user_cpus=1\n")
    assert "the limits have changed" in late.finish(check=False).stderr
    assert wide.state(bobs.apid) in LAUNCHED


@pytest.mark.parametrize("limit", ["mppe=0 mppssp=2", "user_cpus=2"])
def test_no_option_takes_more_cpus_than_a_limit(wide, limit):
    set_policy(wide, f"default {limit}\n")
    assert "drop -F exclusive" in refusal(wide, "-F", "exclusive")
    assert "fewer CPUs with -cc" in refusal(wide, "-cc", "0-3:4")
    for flags in (["--msp"], ["-n", "1-3"], ["-d", 3], ["true", ":", "-n", 2]):
        assert "from default" in refusal(wide, *flags), flags
    wide.aprun("-n", 2, "true", uid=ANN)


def test_a_large_claim_is_charged_no_more_than_pmppmem_allows(wide):
    set_policy(wide, "default pmppmem=100mb\n")
    wide.pids(wide.launch("-n", 2, "-m", "7g", "sleep", 60, uid=ANN).apid)
    assert sum(node["memory_charged_mb"] for node in wide.view()["nodes"]) == 200


def test_an_ampersand_lifts_no_limit(wide):
    warned = set_policy(wide, "default IA mppe=0 mppssp=1\n").stderr
    assert "limits:1: mppe holds only in IA" in warned
    shell = wide.terminal(uid=ANN)
    shell.type("aprun -n 2 true &\n")
    shell.expect("mppssp=1 from default")


def test_the_longest_and_the_default_time(daemon):
    set_policy(daemon, f"default max_time=1h default_time=1\nuser {BOB} default_time=unlimited\n")
    assert "max_time=1h from default" in refusal(daemon, "--time", "2h")
    bobs = daemon.launch("--time", "unlimited", "sleep", 60, uid=BOB)
    assert daemon.app(bobs.apid)["time_limit_s"] == 3600
    assert "default_time=1s from" in daemon.aprun("sleep", 60, uid=ANN, check=False).stderr
    assert history(daemon)[0]["time_limit_s"] == 1


def test_unknown_names_are_warned_of_by_line(daemon):
    text = "user root weight=2\n\nuser nosuchuser weight=2\ngroup nosuchgroup weight=2\n"
    told = set_policy(daemon, text).stderr
    checked = daemon.run("psched", "--check", "--set",
                         f"/Global/LimitsFile={daemon.scratch}/limits")
    for output in (told, daemon.run("psmgr", "-c", "reload limits").stderr, checked.stderr,
                   daemon.log()):
        assert "limits:3: there is no user 'nosuchuser'" in output
        assert "limits:4: there is no group 'nosuchgroup'" in output
        assert "limits:1" not in output


def test_one_command_shows_a_users_limits_and_their_lines(wide):
    set_policy(wide, f"default user_cpus=4\nuser {ANN} weight=2\ndefault IA,BA pmppt=1m\n")
    wide.pids(wide.launch("-n", 3, "sleep", 60, uid=ANN).apid)
    rows = wide.run("psview", "--limits", uid=ANN).stdout.splitlines()
    for words in (("weight", " 2 ", "line 2"), ("user_cpus", " 4 ", " 3 ", "line 1"),
                  ("pmppt", "1m", "line 3")):
        assert any(all(word in row for word in words) for row in rows), rows
    assert "no user" in wide.run("psview", "--limits", "-u", "nosuchuser", check=False).stderr


@pytest.mark.parametrize("gang", ["yes", "no"])
def test_cpu_time_follows_the_weights_and_not_the_widths(make_daemon, gang):
    """Equal turns would give 4 to 1. The benchmark `shares` holds it to 5%."""
    daemon = make_daemon(settings={"/Gang/HalfLife": 0, "/Gang/SliceMs": 30})
    set_policy(daemon, f"user {ANN} weight=2\n")
    cpus = len(daemon.view()["nodes"][0]["cpus"])
    anns, bobs = spinners(daemon, ANN, [cpus], gang), spinners(daemon, BOB, [-(-cpus // 2)], gang)
    cpu_ratio(anns, bobs, over=cpus * 0.75)
    assert 1.5 < cpu_ratio(anns, bobs, over=cpus) < 2.7


def test_past_use_outlives_the_daemon_and_is_not_counted_twice(daemon):
    def past():
        users = daemon.view()["users"]
        return next((user["past_use_s"] for user in users if user["uid"] == ANN), 0)

    job = daemon.launch("spin", uid=ANN)
    wait_until(lambda: past() > 1)
    daemon.psmgr(f"suspend {job.apid}")
    before = past()
    daemon.restart(signal.SIGTERM)
    wait_until(lambda: daemon.app(job.apid)["resident_mb"] or daemon.app(job.apid)["treatment"])
    daemon.run("apkill", "-9", job.apid)
    daemon.wait_gone(job.apid)
    assert before * 0.99 <= past() < before + 0.6
