"""The stand-in's server and MOM. Its resources and hooks are kept in the file $PBS_STAND_IN.

    server.py qmgr -c COMMAND    as much of qmgr as the set-up script uses
    server.py EVENT JSON         runs the hook that is loaded for EVENT, and prints what came of it
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import pbs

Json = dict[str, Any]
STATE = Path(os.environ["PBS_STAND_IN"])
SERVER_EVENTS = ("queuejob", "runjob")


def qmgr(state: Json, command: str) -> None:
    verb, kind, *words = command.split()
    if kind == "server":
        return
    things, name = state[kind], words[0]
    if (name in things) == (verb == "create"):
        sys.exit(f"qmgr obj={name}: {'duplicate' if verb == 'create' else 'unknown'} {kind}")
    if verb == "list":
        print("".join(f"    {key} = {value}\n" for key, value in things[name].items()))
    elif verb == "delete":
        del things[name]
    elif verb == "import":
        things[name][words[1]] = Path(words[3]).read_text()
    else:
        pairs = [words[1]] if "'" in words[1] else words[1].split(",")
        things.setdefault(name, {}).update(pair.replace("'", "").split("=") for pair in pairs)
    STATE.write_text(json.dumps(state))


def make_job(state: Json, kind: str, given: Json) -> pbs.Job:
    known = list(state["resource"])
    seen = {name: value for name, value in given.pop("resources", {}).items()
            if kind in SERVER_EVENTS or "m" in state["resource"][name]["flag"]}
    used = pbs.Resources(known, given.pop("used", {}))
    return pbs.Job(Resource_List=pbs.Resources(known, seen), resources_used=used, **given)


def run_hook(state: Json, kind: str, event: pbs.Event) -> None:
    (hook,) = (each for each in state["hook"].values()
               if each["enabled"] == "true" and kind in each["event"].split(","))
    pbs.current = event
    for name in ("Event", "Job", "Resources"):  # The real module has no names for them.
        delattr(pbs, name)
    os.umask(0o077)
    with tempfile.NamedTemporaryFile("w") as config:
        print(hook["application/x-config"], file=config, flush=True)
        pbs.hook_config_filename = config.name
        try:
            exec(hook["application/x-python"], {})
        except SystemExit:
            pass


def fate(kind: str, event: pbs.Event) -> str:
    if event.rejection is None:
        return "accepted"
    if kind == "execjob_launch":
        return "queued" if event.job.rerun_asked else "deleted"
    return "queued" if kind == "runjob" else "refused"


def fire(state: Json, kind: str, members: Json) -> None:
    # A hook leads a session of its own, as the child of a process in the job's.
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.setsid()
    if "job" in members:
        members["job"] = make_job(state, kind, members["job"])
    else:
        members["job_list"] = {job["id"]: make_job(state, kind, job) for job in members["job_list"]}
    event = pbs.Event(getattr(pbs, kind.upper()), **members)
    run_hook(state, kind, event)
    used = {name: job.resources_used.values for name, job in members.get("job_list", {}).items()}
    comment = event.job.comment if kind == "execjob_launch" else event.rejection
    print(json.dumps({"fate": fate(kind, event), "comment": comment, "used": used,
                      "log": pbs.logged}))


def main(what: str, *args: str) -> None:
    state = json.loads(STATE.read_text()) if STATE.exists() else {"resource": {}, "hook": {}}
    if what == "qmgr":
        qmgr(state, args[1])
    else:
        fire(state, what, json.loads(args[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
