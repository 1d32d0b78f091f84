"""psched's OpenPBS hook, for every event. `setup`, beside this file, loads it.

No failure of psched's has a job deleted. PBS runs it in a Python of its own, which may be as old as
3.6.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from typing import TYPE_CHECKING, Any, Dict, List, NamedTuple, Optional

import pbs

if TYPE_CHECKING:  # Only the tests' stand-in has names for these.
    from pbs import Event, Job

RESOURCES = ("mppe", "mppssp", "mppfile", "pmppt", "pmppmem", "pmppvmem", "mppwidth", "mppdepth",
             "mppnppn", "mppmem", "mppnodes", "mpplabels", "mpparch", "mpptime", "ngpus")

DEFAULTS: Dict[str, Any] = {
    "bin": "",  # Where psched's commands are, if not in PATH.
    "psched_dir": "",  # $PSCHED_DIR, for a daemon other than the system's.
    "batch_domain_limits": False,
    "psched_fit": True,
    "hold_seconds": 60,
    "limit_ncpus": False,
}

# Well short of the 30 s after which PBS ends a hook.
PATIENCE_SECONDS = 8

USAGE_ERROR = 2


class Refusal(Exception):
    """The event must not go ahead; the text says why."""


class BadResource(Refusal):
    """One of the job's resources cannot be read, so the job must not run at all."""


class Answer(NamedTuple):
    status: int
    out: str
    err: str


def log(text: str) -> None:
    pbs.logmsg(pbs.LOG_WARNING, text)


def load_settings() -> Dict[str, Any]:
    path = getattr(pbs, "hook_config_filename", None) or os.environ.get("PBS_HOOK_CONFIG_FILE")
    if not path:
        return DEFAULTS
    with open(path, encoding="utf-8-sig") as file:
        given = json.load(file)
    for name, value in given.items():
        if name not in DEFAULTS or not isinstance(value, type(DEFAULTS[name])):
            raise Refusal(f"psched: the hook's configuration has a bad setting: {name}={value!r}")
    return {**DEFAULTS, **given}


def search_path() -> str:
    usual = os.environ.get("PATH", os.defpath) + ":/usr/local/bin:/usr/bin"
    return load_settings()["bin"] or usual


def host_has_psched() -> bool:
    """The commands alone may come from a shared file system."""
    directory = load_settings()["psched_dir"] or "/run/psched"
    return bool(shutil.which("psched_job", path=search_path())) and os.path.isdir(directory)


def goes_elsewhere(job: "Job") -> bool:
    """Whether the scheduler has given the job only vnodes of other hosts."""
    def short(name: str) -> str:
        return re.split(r"[.\[:]", name.strip("()"))[0].lower()

    local = {"localhost", socket.gethostname(), getattr(pbs, "get_local_nodename", str)()}
    chunks = str(getattr(job, "exec_vnode", None) or "localhost").split("+")
    return set(map(short, local)).isdisjoint(map(short, chunks))


def call(*argv: str) -> Answer:
    settings = load_settings()
    env = {**os.environ, "PATH": search_path()}
    if settings["psched_dir"]:
        env["PSCHED_DIR"] = settings["psched_dir"]
    try:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, encoding="utf-8", errors="replace",
                              timeout=PATIENCE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(-1, "", f"psched: cannot run {argv[0]}: {error}")
    return Answer(done.returncode, done.stdout.strip(), done.stderr.strip())


def check_resources(answer: Answer) -> None:
    if answer.status == USAGE_ERROR:
        raise BadResource(answer.err.splitlines()[0])


def insist(*argv: str) -> str:
    answer = call(*argv)
    check_resources(answer)
    if answer.status != 0:
        raise Refusal(answer.err or f"{argv[0]}: {answer.out or 'failed'}")
    if answer.err:
        log(answer.err)
    return answer.out


def value_of(resources: Any, name: str) -> Optional[Any]:
    try:
        return resources[name]
    except (AttributeError, KeyError):  # The site never created it.
        return None


def resource_options(job: "Job") -> List[str]:
    given = []
    for name in RESOURCES:
        value = value_of(job.Resource_List, name)
        if value is not None:
            # PBS keeps the quotes that a comma list needs in some events, and drops them in others.
            bare = str(value).replace('"', "").replace("'", "")
            given.append(f'{name}="{bare}"')
    return ["-l", ",".join(given)]


def owner_options(job: "Job") -> List[str]:
    user = getattr(job, "euser", None)
    return ["--user", str(user)] if user else []


def publish(job: "Job", session: int) -> None:
    flags = ["--interactive"] if job.interactive else []
    if load_settings()["batch_domain_limits"]:
        flags.append("--batch-domain-limits")
    ncpus = value_of(job.Resource_List, "ncpus")
    if load_settings()["limit_ncpus"] and ncpus:
        flags += ["--ncpus", str(ncpus)]
    insist("psched_job", "publish", "--job", job.id, "--session", str(session), *flags,
           *owner_options(job), *resource_options(job))


def on_run(event: "Event") -> None:
    settings = load_settings()
    if settings["psched_fit"] and not goes_elsewhere(event.job):
        insist("psched_fit", "--hold", event.job.id, "--for", str(settings["hold_seconds"]),
               *owner_options(event.job), *resource_options(event.job))
    else:
        # Times and lists are mere strings to PBS, which has let any of them through.
        check_resources(call("psched_fit", *resource_options(event.job)))


def can_go_back(event: "Event") -> bool:
    """Whether refusing this launch requeues the job with nothing lost."""
    first_task = str(getattr(event, "env", {}).get("PBS_TASKNUM", "1")) == "1"
    rerunable = getattr(event.job, "Rerunable", None)
    return first_task and not event.job.interactive and (rerunable is None or bool(rerunable))


def on_launch(event: "Event") -> None:
    if can_go_back(event):
        # Publishing needs no daemon, but every aprun of the job would fail without one.
        insist("psched_fit", "--count", "mppssp")
    # The hook leads a session of its own, and job.session_id names only the first task's.
    publish(event.job, os.getsid(os.getppid()))


def on_attach(event: "Event") -> None:
    publish(event.job, os.getsid(event.pid))


def on_suspend(event: "Event") -> None:
    insist("psched_job", "suspend", "--job", event.job.id)


def on_resume(event: "Event") -> None:
    insist("psched_job", "resume", "--job", event.job.id)


def on_end(event: "Event") -> None:
    insist("psched_job", "withdraw", "--job", event.job.id)


def own_age() -> float:
    """Seconds since MOM forked this process, which is when it listed its jobs."""
    with open("/proc/self/stat") as stat:
        started = int(stat.read().rsplit(")", 1)[1].split()[19]) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", 7)) - started


def report_use(job: "Job") -> None:
    answer = call("psched_job", "query", "--job", job.id, "--json")
    if answer.status != 0:  # As it is while /Global/UseQueueLimits is 0.
        return
    report = json.loads(answer.out)
    used = report["used"]
    for name in ("mppe", "mppssp"):
        # Accounting keeps the last figure, so this is the peak. MOM kills a job for one above its
        # request, which psched can reach only when it adopts applications under changed settings.
        peak = max(used[name], int(job.resources_used[name] or 0))
        limit = job.Resource_List[name]
        job.resources_used[name] = peak if limit is None else min(peak, int(limit))
    # MOM begins this one at the request, which is no measurement. Any other figure is an earlier
    # peak, which a restarted daemon has forgotten.
    earlier = value_of(job.resources_used, "ncpus")
    if report["peak_load"] and earlier is not None:
        measured = earlier != value_of(job.Resource_List, "ncpus")
        job.resources_used["ncpus"] = max(report["peak_load"], int(earlier) if measured else 0)


def on_tick(event: "Event") -> None:
    rows = {row["job"]: row for row in json.loads(insist("psched_job", "list", "--json"))}
    listed_ago = own_age()
    for name, row in rows.items():
        may_be_new = row["live_sessions"] and row["age_s"] < listed_ago
        if name not in event.job_list and not may_be_new:
            insist("psched_job", "withdraw", "--job", name)
    for name, job in event.job_list.items():
        try:
            if name not in rows and job.session_id:
                publish(job, int(job.session_id))
            if name in rows and rows[name]["pending"] != "nothing":
                insist("psched_job", rows[name]["pending"], "--job", name)
            report_use(job)
        except Refusal as refusal:
            log(f"job {name}: {refusal}")


def requeue(event: "Event", why: str) -> None:
    event.job.rerun()  # Without this, a refused launch deletes the job.
    try:
        event.job.comment = why
    except Exception as error:
        log(f"cannot set the job's comment: {error}")
    event.reject(why)


def main() -> None:
    event = pbs.event()
    handlers = {
        "RUNJOB": on_run, "EXECJOB_LAUNCH": on_launch,
        "EXECJOB_ATTACH": on_attach, "EXECJOB_POSTSUSPEND": on_suspend,
        "EXECJOB_PRERESUME": on_resume, "EXECJOB_END": on_end, "EXECJOB_ABORT": on_end,
        "EXECHOST_PERIODIC": on_tick}
    kind = next((name for name in handlers if getattr(pbs, name, None) == event.type), None)
    try:
        if kind and (kind == "RUNJOB" or host_has_psched()):
            handlers[kind](event)
    except Exception as error:  # accept() and reject() raise SystemExit, which this lets through.
        why = str(error) if isinstance(error, Refusal) else f"psched: the hook failed: {error!r}"
        why = " ".join(why.split())
        if kind == "EXECJOB_LAUNCH" and can_go_back(event):
            requeue(event, why)
        if kind == "EXECJOB_LAUNCH" and isinstance(error, BadResource):
            event.reject(why)  # To start it would be to drop its limits.
        # These leave the job as it is. PBS would try a refused resumption again many times a
        # second, so that goes ahead, and the periodic hook tells the daemon later.
        if kind in ("RUNJOB", "EXECJOB_ATTACH"):
            event.reject(why)
        log(why)
    event.accept()


main()
