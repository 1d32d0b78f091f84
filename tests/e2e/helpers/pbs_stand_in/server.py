"""The stand-in's server and MOM. Its resources and hooks are kept in the file $PBS_STAND_IN.

    server.py qmgr -c COMMAND    as much of qmgr as the set-up script uses
    server.py EVENT JSON         runs the hook that is loaded for EVENT, and prints what came of it
    server.py qsub JSON          checks a job's resources, and prints those that it keeps
    server.py resume JSON        the scheduler's tries to resume a job
    server.py task NCPUS ARGV    becomes a task of a job, with the environment that MOM gives it
    server.py qsig SID SIGNAL    signals a job as MOM does: every process of its session
    server.py action LINE JSON   runs the script of an $action line of MOM's for one task

Its faults are those of OpenPBS 23.06.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pbs

Json = dict[str, Any]
STATE = Path(os.environ.get("PBS_STAND_IN", "pbs.json"))
SERVER_EVENTS = ("queuejob", "runjob")
BUILT_IN = {"ncpus": {"type": "long", "flag": "hnmq"}}
SPELLINGS = {"long": r"-?\d+", "size": r"(?i)\d+[kmgtp]?[bw]?", "string": ".*"}
TRIES_A_SECOND = 9


def qmgr(state: Json, command: str) -> None:
    verb, kind, *words = command.split()
    if kind == "server":
        return
    if kind == "queue":
        name, value = words[1].removeprefix("resources_default.").split("=")
        state.setdefault("defaults", {})[name] = value
        STATE.write_text(json.dumps(state))
        return
    things, name = state[kind], words[0]
    if (name in things) == (verb == "create"):
        sys.exit(f"qmgr obj={name}: {'duplicate' if verb == 'create' else 'unknown'} {kind}")
    if verb == "list":
        print("".join(f"    {key} = {value}\n" for key, value in things[name].items()))
    elif verb == "delete":
        if things.pop(name).get("timer"):
            sys.exit("pbs_server hangs: it has a timer for the hook that was deleted")
    elif verb == "import":
        things[name][words[1]] = Path(words[3]).read_text()
    else:
        pairs = [words[1]] if "'" in words[1] else words[1].split(",")
        things.setdefault(name, {}).update(pair.replace("'", "").split("=") for pair in pairs)
        # Not even disabling the hook clears it.
        if words[1].startswith("freq=") and things[name]["enabled"] == "true":
            things[name]["timer"] = True
    STATE.write_text(json.dumps(state))


def hook_for(state: Json, kind: str) -> Json | None:
    return next((each for each in state["hook"].values()
                 if each["enabled"] == "true" and kind in each["event"].split(",")), None)


def qsub(state: Json, asked: Json) -> None:
    defined = {**BUILT_IN, **state["resource"]}
    kept = {name: value for name, value in asked.items()
            if re.fullmatch(SPELLINGS[defined[name]["type"]], str(value))}
    # A queuejob hook is shown only what could be read, and the job goes on with that.
    if kept != asked and not hook_for(state, "queuejob"):
        sys.exit("qsub: Illegal attribute or resource value")
    print(json.dumps({"ncpus": 1, **state.get("defaults", {}), **kept}))


def start_task(ncpus: str, *argv: str) -> None:
    os.execvpe(argv[0], argv, {**os.environ, "PBS_JOBID": "1.sdb", "PBS_ENVIRONMENT": "PBS_BATCH",
                               "NCPUS": ncpus, "OMP_NUM_THREADS": ncpus})


def signal_session(session: int, number: int) -> None:
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == session:
                os.kill(pid, number)


def run_action(line: str, task: Json) -> None:
    """As with $restart_transmogrify, the restart script becomes the task."""
    _, action, _, script, *words = line.split()
    argv = [script.removeprefix("!"), *(str(task[w[1:]]) if w[0] == "%" else w for w in words)]
    if action != "restart":
        os.closerange(0, 3)
    os.execve(argv[0], argv, {"PBS_JOBID": task["jobid"], "HOME": "/nonexistent"})


def resume(members: str) -> None:
    """A refusal starts another scheduling cycle at once. This gives up after a second's worth."""
    argv = [sys.executable, "-B", __file__, "execjob_preresume", members]
    for tries in range(1, TRIES_A_SECOND + 1):
        answer = json.loads(subprocess.check_output(argv))
        if answer["fate"] == "accepted":
            break
    print(json.dumps({**answer, "tries": tries}))


def make_job(state: Json, kind: str, given: Json) -> pbs.Job:
    defined = {**BUILT_IN, **state["resource"]}
    seen = {name: value for name, value in given.pop("resources", {}).items()
            if kind in SERVER_EVENTS or "m" in defined[name]["flag"]}
    # MOM takes a job to use the ncpus that it asked for, until a hook says otherwise.
    used = pbs.Resources(list(defined), {"ncpus": seen.get("ncpus", 0), **given.pop("used", {})})
    return pbs.Job(Resource_List=pbs.Resources(list(defined), seen), resources_used=used, **given)


def run_hook(state: Json, kind: str, event: pbs.Event) -> None:
    hook = hook_for(state, kind)
    assert hook, f"no hook is loaded for {kind}"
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
    elif what == "qsub":
        qsub(state, json.loads(args[0]))
    elif what == "resume":
        resume(args[0])
    elif what == "task":
        start_task(*args)
    elif what == "action":
        run_action(args[0], json.loads(args[1]))
    elif what == "qsig":
        signal_session(int(args[0]), int(args[1]))
    else:
        fire(state, what, json.loads(args[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
