"""Each script here, on an emulated server that has the package, systemd and ssh logins.

One machine runs all that are selected, as in `pytest tests/host -k limits`.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, program

HERE = Path(__file__).parent
# The last leaves a unit that checkpoints whenever the applications' slice is stopped.
SCRIPTS = ("sharing", "logins", "strays", "restarts", "limits", "shutdown")


@pytest.fixture(scope="module")
def booted(request):
    if os.geteuid() != 0:
        pytest.skip("needs root, since the guest runs from this machine's own files")
    chosen = [item.callspec.params["script"] for item in request.session.items
              if item.module is request.module]
    return subprocess.run(
        [SOURCE / "scripts/booted-host", "--program", HERE / "helpers.sh",
         "--program", program("hog"), *(HERE / f"{script}.sh" for script in chosen)],
        capture_output=True, text=True, errors="replace", check=False)


@pytest.mark.parametrize("script", SCRIPTS)
def test_script(booted, script):
    assert re.search(rf"booted-host: {script}\.sh: status 0,", booted.stderr), (
        booted.stdout + booted.stderr)
