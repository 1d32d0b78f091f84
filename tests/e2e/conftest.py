"""The fixtures of the end-to-end tests. helpers/harness.py has what they hand out."""

import contextlib
import os

import pytest

from harness import BACKENDS, Daemon, backend_problem
from logins import Logins


def pytest_configure(config):
    config.addinivalue_line("markers", "tsan: scripts/sanitize runs it again under ThreadSanitizer")
    config.addinivalue_line("markers", "asan: CI runs it again under ASan and UBSan")
    config.addinivalue_line("markers", "root: skipped for an ordinary user")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        for daemon in getattr(item, "daemons", ()):
            report.sections.append((f"log of the daemon in {daemon.directory}", daemon.log()))


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Runs the test once for each back end. It skips only one that the machine cannot have."""
    if problem := backend_problem(request.param):
        pytest.skip(problem)
    return request.param


@pytest.fixture
def make_daemon(request):
    """Takes Daemon's arguments, and boots it unless boot=False. It is closed after the test."""
    request.node.daemons = []
    with contextlib.ExitStack() as cleanup:
        def make(*args, boot=True, **options):
            made = Daemon(*args, **options)
            cleanup.callback(made.close)
            request.node.daemons.append(made)
            return made.boot() if boot else made
        yield make


@pytest.fixture
def daemon(request, make_daemon):
    """A daemon with the default settings; one for each back end if the test takes `backend`."""
    wanted = "backend" in request.fixturenames
    return make_daemon(request.getfixturevalue("backend") if wanted else "auto")


@pytest.fixture
def logins():
    if problem := backend_problem("cgroup2"):
        pytest.skip(problem)
    with Logins() as made:
        yield made
