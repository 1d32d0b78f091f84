"""A stand-in for the `pbs` module that OpenPBS gives its hooks, since Debian has no OpenPBS.

It keeps the ways of the real one that a hook can trip over: accept() and reject() end the script,
a MOM reads None for a resource without flag m, and an unset attribute is None. server.py runs it.
"""

from __future__ import annotations

from typing import Any, NoReturn

QUEUEJOB, RUNJOB, EXECJOB_LAUNCH, EXECJOB_ATTACH, EXECJOB_POSTSUSPEND = 1, 2, 4, 8, 16
EXECJOB_PRERESUME, EXECJOB_END, EXECJOB_ABORT, EXECHOST_PERIODIC = 32, 64, 128, 256
LOG_WARNING = 4

hook_config_filename: str | None = None
logged: list[str] = []
current: Event


class Resources:
    def __init__(self, known: list[str], values: dict[str, Any]) -> None:
        self.known = known
        self.values = values

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            raise AttributeError(name)
        return self.values.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self.values[name] = value


class Job:
    def __init__(self, id: str, Resource_List: Resources, resources_used: Resources,
                 interactive: int | None = None, session_id: int | None = None,
                 euser: str | None = None, Rerunable: bool = True,
                 exec_vnode: str | None = None) -> None:
        self.id = id
        self.Resource_List = Resource_List
        self.resources_used = resources_used
        self.interactive = interactive  # 1, or a port number.
        self.session_id = session_id
        self.euser = euser
        self.Rerunable = Rerunable
        self.exec_vnode = exec_vnode
        self.comment: str | None = None
        self.rerun_asked = False

    def rerun(self) -> None:
        self.rerun_asked = True


class Event:
    job: Job
    job_list: dict[str, Job]
    pid: int
    env: dict[str, str]

    def __init__(self, type: int, **members: Any) -> None:
        self.type = type
        self.rejection: str | None = None
        vars(self).update(members)

    def accept(self) -> NoReturn:
        raise SystemExit

    def reject(self, message: str = "") -> NoReturn:
        self.rejection = message
        raise SystemExit


def event() -> Event:
    return current


def get_local_nodename() -> str:
    return "sdb"


def logmsg(level: int, text: str) -> None:
    logged.append(text)
