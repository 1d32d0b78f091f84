"""psview, apstat, apkill and psmgr against a real daemon."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness import SOURCE, alive, wait_until

FOUR_NODES = SOURCE / "tests/fixtures/four-nodes.xml"
READERS = [("psview",), ("psview", "--json"), ("apstat", "-a"), ("xtprocadmin",)]


@pytest.fixture
def single(make_daemon):
    """A daemon with one CPU, which two applications fill."""
    return make_daemon(settings={"/Machine/Cpus": min(os.sched_getaffinity(0)),
                                 "/Gang/CpuOversubscription": 2, "/Gang/SliceMs": 20})


@pytest.mark.parametrize("command", [*READERS, ("apkill", "1"), ("psmgr", "-c", "list"),
                                     ("psview", "--watch"), ("psview", "--timeline", "t.svg")])
def test_without_a_daemon_it_says_how_to_get_one(make_daemon, command):
    idle = make_daemon(boot=False)
    result = idle.run(*command, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.match(rf"{command[0]}: no psched daemon is running.*aprun starts one", result.stderr)
    assert not list(idle.scratch.iterdir())


def test_a_dead_daemons_status_is_shown_as_stale(daemon):
    daemon.kill()
    for command in READERS:
        result = daemon.run(*command, check=False)
        assert result.returncode == 1 and result.stdout and "stale" in result.stderr
    assert json.loads(daemon.run("psview", "--json", check=False).stdout)["stale"] is True
    assert daemon.run("psview", "--metrics", check=False).stdout.endswith("\npsched_up 0\n")
    daemon.boot()
    assert daemon.view()["stale"] is False


@pytest.mark.parametrize("command, words", [
    (("psview", "--wach"), "did you mean --watch?"),
    (("psview", "--csv"), "need --history"),
    (("psview", "--watch", "--metrics"), "choose one"),
    (("psview", "--history", "--since", "05/02/2007"), "is not a time"),
    (("psview", "--history", "--since", "1h", "--until", "2h"), "after --until"),
    (("apstat", "-a", "seven"), "not an apid"),
    (("apkill",), "name an application"),
    (("apkill", "-BOGUS", "1"), "not a signal"),
    (("apkill", "-9", "-HUP", "1"), "more than once"),
    (("psmgr", "-c", "sett a b"), "did you mean set?"),
    (("psmgr", "-c", ""), "needs a verb"),
    (("cnselect", "numcores.gt."), "needs a value"),
    (("xtprocadmin", "-k", "s", "admindown"), "with -n"),
    (("xtprocadmin", "-k", "s", "sideways", "-n", "0"), "up, admindown"),
    (("xtprocadmin", "-a", "availmem=1", "-n", "0"), "cannot be set"),
])
def test_usage_errors(make_daemon, command, words):
    result = make_daemon(boot=False).run(*command, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"{command[0]}: ") and words in result.stderr


def test_output_that_cannot_be_written_is_a_failure(daemon):
    with open("/dev/full", "w") as full:
        for command in [*READERS, ("apstat", "--help")]:
            result = daemon.run(*command, stdout=full, check=False)
            assert result.returncode == 1 and "cannot write" in result.stderr


def test_every_display_has_both_lists(single):
    first, second, third = (single.launch("--gang", "yes", "spin").apid for _ in range(3))
    pid = single.pids(first)[0]
    reason = single.wait_state(third, "posted")["reason"]

    view = single.view()
    node = view["nodes"][0]
    assert view["schema"] == 1 and node["memory_mb"] > 0 and node["state"] == "up"
    assert sorted(view["parties"]) == [[first], [second]]
    (pe,) = view["launched"][0]["pes"]
    assert (pe["pe"], pe["pid"], pe["nid"], pe["cpus"]) == (0, pid, node["nid"], node["cpus"])

    text = single.run("psview").stdout
    assert sorted(re.findall(r"^party \d\*? +(\w+)$", text, re.M)) == ["AAAA", "BBBB"]
    assert reason and reason in " ".join(text.split())

    placed = [line.split() for line in single.run("apstat", "-a").stdout.splitlines()[1:]]
    assert [(int(row[0]), *row[3:]) for row in placed] == [
        (apid, "1", "1", "0h00m", "run", "spin") for apid in (first, second)]
    assert re.search(rf"^ +{third} .* spin +{re.escape(reason)}$",
                     single.run("apstat", "-p").stdout, re.M)
    assert re.search(r"placed +2\n +exited +0\n", single.run("apstat", "-s").stdout)

    some = single.run("apstat", "--json", second, 404, check=False)
    assert [app["apid"] for app in json.loads(some.stdout)["launched"]] == [second]
    assert some.returncode == 1 and "no application 404" in some.stderr


@pytest.mark.parametrize("spelling, number", [
    ((), signal.SIGTERM), (("-9",), signal.SIGKILL), (("-sigusr1",), signal.SIGUSR1),
    (("-s", "HUP"), signal.SIGHUP)])
def test_apkill_goes_on_after_an_unknown_apid(daemon, spelling, number):
    job = daemon.launch("sleep", 60)
    daemon.pids(job.apid)
    result = daemon.run("apkill", *spelling, 404, job.apid, check=False)
    assert result.returncode == 1 and "404" in result.stderr
    assert job.finish(check=False).returncode == 128 + number


def test_psmgr_sets_gets_and_lists(daemon):
    lines = ("SET /gang/slicems 50", "new int /Global/UseQueueLimits 1", "get /Gang/SliceMs")
    assert daemon.run("psmgr", *(word for line in lines for word in ("-c", line))).stdout == "50\n"
    assert re.search(r"^/Gang/SliceMs +50 +200 +Length", daemon.psmgr("list /Gang"), re.M)
    misspelt = daemon.run("psmgr", "-c", "get /Gang/SlyceMs", check=False)
    assert misspelt.returncode == 1 and "/Gang/SliceMs" in misspelt.stderr
    daemon.psmgr("unset /Gang/SliceMs")
    assert daemon.psmgr("get /Gang/SliceMs") == "200"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_psmgr_reads_lines_as_any_editor_saves_them(daemon, encoding):
    script = "# Short slices\r\n\r\nset\t/Gang/SliceMs 30 # ms\r\nGet /Gang/SliceMs"
    assert daemon.run("psmgr", input=script.encode(encoding)).stdout == "30\n"


def test_a_malformed_line_in_a_script_changes_nothing(daemon):
    script = daemon.scratch / "script"
    script.write_text("set /Gang/SliceMs 30\nsuspend\n")
    with script.open() as lines:
        result = daemon.run("psmgr", stdin=lines, check=False)
    assert result.returncode == 1 and "stdin:2: too few words" in result.stderr
    assert daemon.run("psmgr", "-c", "set /Gang/SliceMs 30", "-c", "oops", check=False).returncode
    assert daemon.psmgr("get /Gang/SliceMs") == "200"


def test_psmgr_answers_a_pipe_line_by_line_and_stops_at_a_failure(daemon):
    psmgr = daemon.start("psmgr", stdin=subprocess.PIPE, bufsize=0)
    psmgr.stdin.write(b"get /Gang/SliceMs\n")
    psmgr.wait_output("^200$")
    result = psmgr.finish(check=False, input="set /Gang/SliceMs 0\nset /Gang/SliceMs 5\n")
    assert result.returncode == 1 and result.stderr.startswith("psmgr: stdin:2: ")
    assert daemon.psmgr("get /Gang/SliceMs") == "200"


def test_the_prompt_completes_remembers_and_survives_mistakes(daemon):
    def prompt():
        terminal = daemon.terminal("psmgr", env={"TERM": "xterm", "HOME": daemon.scratch})
        terminal.expect("psmgr> ")
        return terminal

    terminal = prompt()
    for keys, answer in (("frobnicate\n", "not a verb"), ("set /Gang/SliceMs 5", "SliceMs 5"),
                         ("\x03", "\n"), ("ge\t/gang/sli\t\n", "^200$")):
        terminal.type(keys)
        terminal.expect(answer)
        if not keys.endswith("5"):
            terminal.expect("psmgr> ")
    terminal.type("\x04")
    terminal.finish()

    terminal = prompt()
    terminal.type("\x1b[A\n")
    terminal.expect("^200$")


def test_shutdown_returns_when_the_daemon_has_gone(daemon):
    daemon.psmgr("shutdown")
    assert not alive(daemon.pid)


def test_advance_reservations_are_shown_and_released(make_daemon):
    daemon = make_daemon(machine=FOUR_NODES)
    said = daemon.psmgr("reserve root 1-2 2099-01-01T12:00Z 2h")
    resid = re.match(r"reservation (\d+) ", said)[1]
    assert daemon.view()["bookings"] == [
        {"resid": int(resid), "user": "root", "nodes": [1, 2],
         "start": "2099-01-01T12:00:00.000Z", "end": "2099-01-01T14:00:00.000Z"}]
    assert re.search(rf"{resid} +root 2099-.* 1-2$", daemon.run("apstat", "-r").stdout, re.M)
    daemon.psmgr(f"release {resid}")
    assert daemon.view()["bookings"] == []


def test_history_is_filtered_and_safe_for_a_spreadsheet(daemon):
    def history(*options):
        return json.loads(daemon.run("psview", "--history", "--json", *options).stdout)["history"]

    (daemon.scratch / "=1+1").symlink_to("/bin/true")
    daemon.aprun("./=1+1")
    daemon.aprun("sh", "-c", "exit 3", check=False)
    wait_until(lambda: len(history()) == 2, what="both records")
    first, second = history()
    assert (first["command"], second["status"]) == ("=1+1", 3)
    assert first["posted"] <= first["started"] <= first["ended"] <= second["posted"]

    assert history("--user", first["user"], "--since", "1h") == [first, second]
    assert history("--user", os.getuid()) == [first, second]
    assert history("--user", "nobody-at-all") == history("--until", "1h") == []
    assert history("--since", second["posted"])[-1] == second
    assert history("--until", first["ended"])[0] == first

    rows = list(csv.DictReader(io.StringIO(daemon.run("psview", "--history", "--csv").stdout)))
    assert list(rows[0]) == list(first) and rows[0]["command"] == "'=1+1"
    assert re.search(r"sh +exit 3$", daemon.run("psview", "--history").stdout, re.M)


def test_timeline_and_trace_show_real_slices(single):
    apids = {single.launch("--gang", "yes", "spin").apid for _ in range(2)}
    wait_until(lambda: single.view()["counters"]["switches"] > 6, what="some switches")
    single.run("psview", "--timeline", "t.svg", "--trace", "t.json")

    titles = ElementTree.parse(single.scratch / "t.svg").iter("{http://www.w3.org/2000/svg}title")
    assert {int(title.text.split()[0]) for title in titles} == apids
    events = json.loads((single.scratch / "t.json").read_text())["traceEvents"]
    on_cpu = [event for event in events if event["ph"] == "X" and event["pid"] > 1]
    assert len(on_cpu) > 6 and {event["args"]["apid"] for event in on_cpu} == apids
    assert all(one["ts"] + one["dur"] <= then["ts"] for one, then in zip(on_cpu, on_cpu[1:]))

    refused = single.run("psview", "--timeline", "missing/t.svg", check=False)
    assert refused.returncode == 1 and "missing/t.svg" in refused.stderr


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool (prometheus) is not installed")
def test_promtool_accepts_the_metrics(daemon):
    daemon.launch("sleep", 60)
    daemon.run("promtool", "check", "metrics", input=daemon.run("psview", "--metrics").stdout)


def test_events_follow_a_life(daemon):
    events = daemon.start("psview", "--events")
    wait_until(lambda: daemon.aprun("true") and events.out, what="psview to follow")
    job = daemon.launch("sleep", 60)
    daemon.pids(job.apid)
    daemon.run("psmgr", "-c", f"suspend {job.apid}", "-c", f"resume {job.apid}")
    daemon.run("apkill", job.apid)
    events.wait_output(f"Z {job.apid} ended")
    assert re.findall(rf"Z {job.apid} (\w+)", events.out) == [
        "posted", "launched", "suspended", "resumed", "ended"]


@pytest.mark.parametrize("no_color, key, status", [(None, "q", 0), ("1", "\x03", -signal.SIGINT)])
def test_watch_follows_changes_and_restores_the_terminal(daemon, no_color, key, status):
    watch = daemon.terminal("psview", "--watch", "--interval", "20ms",
                            env={"TERM": "xterm", "NO_COLOR": no_color})
    watch.expect("0 launched")
    daemon.launch("sleep", 60)
    watch.expect("1 launched.*sleep")
    daemon.kill()
    watch.expect("STALE")
    daemon.boot()
    watch.expect(r"\x1b\[1H\x1b\[K[^\x1b]* back end")
    watch.type(key)
    assert watch.finish(check=False).returncode == status
    assert watch.out.endswith("\x1b[?25h\x1b[?1049l")
    assert bool(re.search(r"\x1b\[[\d;]*m", watch.out)) == (no_color is None)


def test_watch_in_a_pipe_is_plain_and_ends_with_its_reader(daemon):
    shown = daemon.run("sh", "-c", "psview --watch --interval 10ms | head -40").stdout
    assert shown.count("back end") > 1 and "\x1b" not in shown
    line = daemon.run("sh", "-c", "psview --watch --json --interval 1h | head -1").stdout
    assert json.loads(line)["schema"] == 1
