"""psched's OpenPBS hook, for every event. `setup`, beside this file, loads it.

Whatever goes wrong, it never has a job deleted. PBS runs it in a Python of its own, which may be as
old as 3.6.
"""

import json
import os
import subprocess
import time
from typing import TYPE_CHECKING, Any, Dict, List, NamedTuple

import pbs

if TYPE_CHECKING:  # Only the tests' stand-in has names for these.
    from pbs import Event, Job

RESOURCES = ("mppe", "mppssp", "mppfile", "pmppt", "pmppmem", "pmppvmem", "mppwidth", "mppdepth",
             "mppnppn", "mppmem", "mppnodes", "mpplabels", "mpparch", "mpptime")

DEFAULTS: Dict[str, Any] = {
    "bin": "",  # Where psched's commands are, if not in PATH.
    "psched_dir": "",  # $PSCHED_DIR, for a daemon other than the system's.
    "batch_domain_limits": False,
    "psched_fit": True,
    "hold_seconds": 60,
}

# Well short of the 30 s after which PBS ends a hook.
PATIENCE_SECONDS = 8

USAGE_ERROR = 2


class Refusal(Exception):
    """The event must not go ahead; the text says why."""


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


def call(*argv: str) -> Answer:
    settings = load_settings()
    env = dict(os.environ)
    env["PATH"] = settings["bin"] or env.get("PATH", os.defpath) + ":/usr/local/bin:/usr/bin"
    if settings["psched_dir"]:
        env["PSCHED_DIR"] = settings["psched_dir"]
    try:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, encoding="utf-8", errors="replace",
                              timeout=PATIENCE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(-1, "", f"psched: cannot run {argv[0]}: {error}")
    return Answer(done.returncode, done.stdout.strip(), done.stderr.strip())


def insist(*argv: str) -> str:
    answer = call(*argv)
    if answer.status != 0:
        raise Refusal(answer.err or f"{argv[0]}: {answer.out or 'failed'}")
    if answer.err:
        log(answer.err)
    return answer.out


def resource_options(job: "Job") -> List[str]:
    given = []
    for name in RESOURCES:
        try:
            value = job.Resource_List[name]
        except (AttributeError, KeyError):  # The site never created it.
            continue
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
    insist("psched_job", "publish", "--job", job.id, "--session", str(session), *flags,
           *owner_options(job), *resource_options(job))


def on_queue(event: "Event") -> None:
    """Times and lists are mere strings to PBS, so a bad one would show only when the job is run."""
    answer = call("psched_fit", *resource_options(event.job))
    if answer.status == USAGE_ERROR:
        event.reject(answer.err.splitlines()[0])


def on_run(event: "Event") -> None:
    settings = load_settings()
    if settings["psched_fit"]:
        insist("psched_fit", "--hold", event.job.id, "--for", str(settings["hold_seconds"]),
               *owner_options(event.job), *resource_options(event.job))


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
    used = json.loads(answer.out)["used"]
    for name in ("mppe", "mppssp"):
        # Accounting keeps the last figure, so this is the peak. MOM kills a job for one above its
        # request, which psched can reach only when it adopts applications under changed settings.
        peak = max(used[name], int(job.resources_used[name] or 0))
        limit = job.Resource_List[name]
        job.resources_used[name] = peak if limit is None else min(peak, int(limit))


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
        "QUEUEJOB": on_queue, "RUNJOB": on_run, "EXECJOB_LAUNCH": on_launch,
        "EXECJOB_ATTACH": on_attach, "EXECJOB_POSTSUSPEND": on_suspend,
        "EXECJOB_PRERESUME": on_resume, "EXECJOB_END": on_end, "EXECJOB_ABORT": on_end,
        "EXECHOST_PERIODIC": on_tick}
    kind = next((name for name in handlers if getattr(pbs, name, None) == event.type), None)
    try:
        if kind:
            handlers[kind](event)
    except Exception as error:  # accept() and reject() raise SystemExit, which this lets through.
        why = str(error) if isinstance(error, Refusal) else f"psched: the hook failed: {error!r}"
        why = " ".join(why.split())
        if kind == "EXECJOB_LAUNCH" and can_go_back(event):
            requeue(event, why)
        # These leave the job as it is, to be tried again.
        if kind in ("RUNJOB", "EXECJOB_ATTACH", "EXECJOB_PRERESUME"):
            event.reject(why)
        log(why)
    event.accept()


main()
