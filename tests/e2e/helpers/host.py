"""What this machine lets psched do, found without asking psched.

A test skips only for a reason from here. Where there is none and psched fails, so does the test.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

_UNIFIED = ""  # How /proc/self/cgroup names the v2 hierarchy.


def _own_group(controller: str) -> Path | None:
    """Our cgroup in a v1 controller's hierarchy or in the unified one, if that is mounted."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next((Path(path) for _, names, path in rows if controller in names.split(",")), None)
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, point, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        wanted = (kind == "cgroup2" if controller == _UNIFIED
                  else kind == "cgroup" and controller in options)
        if wanted and own and own.is_relative_to(root):
            return point / own.relative_to(root)
    return None


def own_unified_group() -> Path | None:
    return _own_group(_UNIFIED)


def own_legacy_group(controller: str) -> Path | None:
    return _own_group(controller)


def _hierarchy_problem(controller: str) -> str | None:
    group = _own_group(controller)
    if group is None:
        return f"the v1 {controller} is not mounted" if controller else "cgroup v2 is not mounted"
    if not all(os.access(path, os.W_OK) for path in (group, group / "cgroup.procs")):
        return f"this user cannot write to {group}"
    return None


def backend_problem(backend: str) -> str | None:
    """What this machine lacks for a back end, if anything."""
    if backend == "signals":
        return None
    release = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    if backend == "cgroup2" and release < [5, 2]:
        return "the v2 freezer needs Linux 5.2"
    return _hierarchy_problem({"cgroup2": _UNIFIED, "cgroup1": "freezer"}[backend])


def controller_problem(backend: str, controller: str) -> str | None:
    """Why a back end that works here cannot use that controller, if it cannot."""
    if backend == "signals":
        return "the signals back end uses no cgroups"
    group = _own_group(_UNIFIED) if backend == "cgroup2" else None
    if group and controller in (group / "cgroup.controllers").read_text().split():
        # Only the root group, which has no type, can both hold the tests and delegate.
        is_root = not (group / "cgroup.type").exists()
        return None if is_root else f"{group} has members, so it cannot delegate {controller}"
    return _hierarchy_problem(controller)
