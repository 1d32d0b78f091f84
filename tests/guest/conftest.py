"""These need what scripts/numa-guest has: four nodes of two CPUs, pure cgroup v2, and swap."""

import importlib.util
import os
import subprocess
import sys

import pytest

from checkpoints import boot_with_store
from harness import SOURCE

# The end-to-end tests' fixtures and hooks serve here too.
_spec = importlib.util.spec_from_file_location("e2e_fixtures", SOURCE / "tests/e2e/conftest.py")
sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[_spec.name])
from e2e_fixtures import (backend, daemon, logins, make_daemon,  # noqa: E402, F401
                          pytest_runtest_makereport)


@pytest.fixture
def no_swap():
    subprocess.run(["/dev/.guest/swapoff", "/dev/vda"], check=True)
    yield
    subprocess.run(["/dev/.guest/swapon", "/dev/vda"], check=True)


def pytest_runtest_setup():
    if not os.path.exists("/dev/.guest"):
        pytest.skip("runs only under scripts/numa-guest: it changes the whole machine's memory")


@pytest.fixture
def make_saver(make_daemon):  # noqa: F811
    """As make_daemon, for one that takes checkpoints."""
    return lambda settings={}: boot_with_store(make_daemon(boot=False), settings)


def pytest_collection_modifyitems(items):
    # Restored programs leave QEMU with code on most pages, which makes a large allocation slow.
    items.sort(key=lambda item: "make_saver" in item.fixturenames)
