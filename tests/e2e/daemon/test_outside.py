"""Work that bypasses aprun. Only processes and cgroups that the test has made are controlled."""

import json
import signal

import pytest

from harness import makes_progress, program, wait_until
from shares import ANN, BOB, cpu_ratio, spinners

pytestmark = pytest.mark.root


def test_it_is_named_and_counted_but_by_default_left_alone(logins, make_daemon):
    daemon = make_daemon("cgroup2", {"/Outside/Cgroup": logins.top})
    outsider = logins.start(BOB)
    spinners(daemon, ANN, [1], "no")
    named = wait_until(lambda: [each for each in daemon.view()["outside"] if each["uid"] != 0])
    assert [(each["pid"], each["user"], each["command"]) for each in named] == [
        (outsider.pid, str(BOB), "spin")]
    assert str(outsider.pid) in daemon.run("psview").stdout
    rows = json.loads(daemon.run("psview", "--usage", "--json").stdout)["usage"]
    outside = {row["user"]: row["cpu_hours_outside"] for row in rows}
    assert outside[str(BOB)] > 0 and outside[str(ANN)] == 0
    assert not logins.controlled()


@pytest.mark.asan
@pytest.mark.parametrize("ending", ["option", "kill", "stop"])
def test_heavy_work_takes_turns_until_that_is_undone(logins, make_daemon, ending):
    daemon = make_daemon("cgroup2", logins.settings)
    cpus = len(daemon.view()["nodes"][0]["cpus"])
    heavy = {logins.start(BOB).pid for _ in range(2 * cpus)}
    logins.start(BOB, "sleep", 60)
    logins.start(0)
    daemon.start(program("spin", BOB), uid=BOB)
    spinners(daemon, ANN, [cpus], "yes")
    wait_until(lambda: logins.controlled() == heavy)
    events = next(logins.session.glob("psched.*/cgroup.freeze"))
    for state in "101":
        wait_until(lambda: events.read_text().strip() == state)

    if ending == "option":
        daemon.psmgr("set /Outside/Control false")
    else:
        daemon.stop(signal.SIGKILL if ending == "kill" else signal.SIGTERM)
    wait_until(lambda: not list(logins.session.glob("psched.*")))
    assert heavy <= set(map(int, (logins.session / "cgroup.procs").read_text().split()))
    assert all(makes_progress(pid, within=10) for pid in heavy)


def test_it_is_charged_to_its_users_share_and_let_go_when_idle(logins, make_daemon):
    daemon = make_daemon("cgroup2", logins.settings)
    cpus = len(daemon.view()["nodes"][0]["cpus"])
    heavy = [logins.start(BOB) for _ in range(4 * cpus)]
    gang = spinners(daemon, ANN, [cpus], "yes")
    wait_until(lambda: any(user["uid"] == BOB and user["past_use_s"] > 1
                           for user in daemon.view()["users"]))
    assert 0.6 < cpu_ratio(gang, [each.pid for each in heavy], over=cpus) < 1.7
    for each in heavy:
        each.send_signal(signal.SIGSTOP)
    wait_until(lambda: not list(logins.session.glob("psched.*")))


def test_an_option_that_can_have_no_effect_says_so(make_daemon):
    daemon = make_daemon("signals", {"/Outside/Cgroup": "/psched.absent"})
    assert "cgroup2 back end" in daemon.run("psmgr", "-c", "set /Outside/Control on").stderr
    assert any("has no effect" in caveat for caveat in daemon.view()["caveats"])
