"""The portable builds. All these tests are slow, and need micromamba."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import SOURCE


class Built(NamedTuple):
    conda: Path
    rpm: Path
    archive: Path


def pytest_runtest_setup():
    if not os.environ.get("PSCHED_SLOW_TESTS"):
        pytest.skip("slow: set PSCHED_SLOW_TESTS=1")
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def built():
    printed = subprocess.check_output([SOURCE / "scripts/portable", "--packages"], text=True)
    return Built(*map(Path, printed.splitlines()))
