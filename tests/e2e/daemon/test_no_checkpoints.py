"""Where CRIU is missing or does not work. tests/guest has the checkpoints that succeed."""

import pytest

from harness import backend_problem, makes_progress

BROKEN_CRIU = """#!/bin/sh
echo "Error (criu/vdso.c:381): Unexpected rt vDSO area bounds" >&2
exit 1
"""

# It passes its own check, and brings nothing back.
IDLE_CRIU = """#!/bin/sh
echo "Version: {}"
"""

pytestmark = pytest.mark.root


@pytest.fixture
def unbooted(make_daemon):
    if problem := backend_problem("cgroup2"):
        pytest.skip(problem)
    daemon = make_daemon(boot=False)
    daemon.settings["/Checkpoint/Criu"] = daemon.stored / "criu"
    return daemon


def check_all_say(daemon, words):
    settings = [f"--set={path}={value}" for path, value in daemon.settings.items()]
    assert words in daemon.run("psched", "--check", *settings, uid=daemon.uid).stdout
    job = daemon.boot().launch("spin", uid=daemon.uid)
    pe, = daemon.pids(job.apid)
    refused = daemon.run("psmgr", "-c", f"checkpoint {job.apid} stop", check=False)
    assert refused.returncode == 1 and words in refused.stderr
    assert makes_progress(pe, 10)


def test_a_missing_criu(unbooted):
    check_all_say(unbooted, "is not there; install it")
    assert "is not there" in unbooted.aprun("--checkpoint", "1h", "true", check=False).stderr


@pytest.mark.parametrize("mode, words",
                         [(0o755, "does not work on Linux"), (0o777, "will not run")])
def test_a_criu_that_is_broken_or_anyones(unbooted, mode, words):
    criu = unbooted.settings["/Checkpoint/Criu"]
    criu.write_text(BROKEN_CRIU)
    criu.chmod(mode)
    check_all_say(unbooted, words)


@pytest.mark.parametrize("release, words", [("3.16.1", "is CRIU 3.16.1; install 3.17 or later"),
                                            ("3.9", "is CRIU 3.9"),
                                            ("4.0", "cannot restore a trial process")])
def test_a_criu_that_would_lose_the_application(unbooted, release, words):
    criu = unbooted.settings["/Checkpoint/Criu"]
    criu.write_text(IDLE_CRIU.format(release))
    criu.chmod(0o755)
    check_all_say(unbooted, words)


def test_a_daemon_that_is_not_roots(make_daemon):
    check_all_say(make_daemon(boot=False, uid=61001), "runs as root")
