"""Each script here, on an emulated server that has the package, systemd and ssh logins.

One machine runs all that are selected, as in `pytest tests/host -k limits`.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, program
from memory_loads import SHAPES

HERE = Path(__file__).parent
# The last leaves a unit that checkpoints whenever the applications' slice is stopped.
SCRIPTS = ("sharing", "logins", "strays", "found", "restarts", "memory", "limits", "shutdown")
# The loads of memory.sh: without swap, under signals, and with swap.
ALL_SHAPES = ",".join(map(str, range(len(SHAPES))))
SEEDS = " ".join([ALL_SHAPES] * 3) if os.environ.get("PSCHED_SLOW_TESTS") else "1 2 3"


@pytest.fixture(scope="module")
def booted(request, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("needs root, since the guest runs from this machine's own files")
    chosen = [item.callspec.params["script"] for item in request.session.items
              if item.module is request.module]
    seeds = tmp_path_factory.mktemp("host") / "seeds"
    seeds.write_text(SEEDS + "\n")
    programs = (HERE / "helpers.sh", SOURCE / "tests/e2e/helpers/memory_loads.py", seeds,
                program("hog"), program("barriers"), program("grow"))
    return subprocess.run(
        [SOURCE / "scripts/booted-host", "--timeout", "3600" if "," in SEEDS else "900",
         *(word for file in programs for word in ("--program", file)),
         *(HERE / f"{script}.sh" for script in chosen)],
        capture_output=True, text=True, errors="replace", check=False)


@pytest.mark.parametrize("script", SCRIPTS)
def test_script(booted, script):
    assert re.search(rf"booted-host: {script}\.sh: status 0,", booted.stderr), (
        booted.stdout + booted.stderr)
