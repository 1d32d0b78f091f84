"""Who used the machine, and who did what to whose application."""

import csv
import json
import os
from xml.etree import ElementTree

import pytest

from gangs import history
from harness import program, wait_until
from shares import ANN, BOB

pytestmark = pytest.mark.root

HOSTILE = "=1+<b>x"


def test_the_owner_the_log_and_the_history_say_who_and_why(daemon):
    job = daemon.launch("sleep", 60, uid=ANN)
    daemon.pids(job.apid)
    daemon.psmgr(f"suspend {job.apid} because it swaps")
    daemon.psmgr(f"resume {job.apid}")
    daemon.run("xtprocadmin", "-k", "s", "admindown", "-n", 0, "-r", "bad memory")
    assert "bad memory" in daemon.run("psview").stdout
    daemon.run("apkill", "-r", "the disk is full", job.apid)
    told = job.finish(check=False).stderr
    daemon.run("psmgr", "-r", "a trial", "-c", "set /Gang/SliceMs 50")
    daemon.restart()

    for output in (told, daemon.log(), daemon.run("psview", "--history", job.apid).stdout):
        for words in ("root", "suspended", "it swaps", "resumed", "bad memory", "the disk is full"):
            assert words in output
    assert history(daemon)[0]["ending"].endswith("sent SIGTERM: the disk is full")
    trail = daemon.run("psview", "--audit", "--since", "1w", "--json").stdout
    last = json.loads(trail)["audit"][-1]
    assert (last["action"], last["reason"]) == ("set /Gang/SliceMs to 50", "a trial")
    assert daemon.view()["nodes"][0]["drain"]["reason"] == "bad memory"


def test_one_users_applications_are_listed_and_killed_and_even_q_says_so(daemon):
    anns, bobs = (daemon.launch("-q", "sleep", 60, uid=uid) for uid in (ANN, BOB))
    listed = daemon.run("apstat", "-a", "-u", BOB).stdout
    assert str(BOB) in listed and str(ANN) not in listed
    assert "denied" in daemon.run("apkill", "-u", BOB, uid=ANN, check=False).stderr
    daemon.run("apkill", "-u", ANN)
    assert "sent SIGTERM" in anns.finish(check=False).stderr
    assert bobs.poll() is None


def test_the_usage_report_counts_what_has_ended_and_what_runs(daemon):
    os.symlink(program("spin", ANN), daemon.scratch / HOSTILE)
    daemon.aprun("-t", 1, f"./{HOSTILE}", uid=ANN, check=False)
    running = daemon.launch("spin", uid=BOB)
    wait_until(lambda: any(user["uid"] == BOB and user["cpu_time_s"] > 0.1
                           for user in daemon.view()["users"]))
    report = daemon.run("psview", "--usage", "--by", "user,day", "--since", "1w", "--csv").stdout
    rows = {row["user"]: row for row in csv.DictReader(report.splitlines())}
    assert 0.9 < 3600 * float(rows[str(ANN)]["cpu_hours_used"]) < 1.5
    assert float(rows[str(BOB)]["cpu_hours_used"]) > 0
    assert [rows[str(uid)]["applications"] for uid in (ANN, BOB)] == ["1", "0"]
    assert "<svg" in daemon.run("psview", "--usage", "--html", "-").stdout
    metrics = daemon.run("psview", "--metrics").stdout
    assert f'psched_user_cpu_seconds_total{{user="{ANN}"}}' in metrics
    picture = ElementTree.fromstring(daemon.run("psview", "--timeline", "-").stdout)
    assert any(str(BOB) in text and str(running.apid) in text for text in picture.itertext())
