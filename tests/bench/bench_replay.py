"""300 jobs of a log as real processes under the daemon, against the simulator's prediction.

$PSCHED_TRACES is the folder that has the KTH log.
"""

import contextlib
import json
import time
from dataclasses import dataclass
from datetime import datetime
from statistics import mean, median

from harness import Daemon
from measuring import daemon_for, need_root, two_cpus
from report import Report
from traces import KTH, job_lines, simulate

FIRST, JOBS = 5000, 300  # Past the log's quiet first weeks.
SECONDS = 60  # In which they arrive.
LOAD = 0.8
SHORTEST = 0.02
FIRST_UID = 61000
# Time is compressed, so the policy's one time constant has to be.
YOUNG = {"/Gang/YoungSeconds": 1}


@dataclass
class Job:
    submitted: float
    run: float
    cpus: int
    user: int


def compressed_jobs() -> list[Job]:
    """The wider half takes two CPUs, and the rest one."""
    rows = [[float(field) for field in line.split()] for line in job_lines(KTH)[FIRST:FIRST + JOBS]]
    jobs = [Job(row[1] - rows[0][1], row[3], int(row[4]), int(row[11])) for row in rows]
    span, middle = jobs[-1].submitted, median(job.cpus for job in jobs)
    for job in jobs:
        job.submitted *= SECONDS / span
        job.cpus = 2 if job.cpus > middle else 1
    scale = LOAD * 2 * SECONDS / sum(job.run * job.cpus for job in jobs)
    for job in jobs:
        job.run = max(SHORTEST, job.run * scale)
    return jobs


def real_responses(daemon: Daemon, jobs: list[Job]) -> list[float]:
    with contextlib.ExitStack() as cleanup:
        start = time.perf_counter()
        started = []
        for job in jobs:
            time.sleep(max(0, start + job.submitted - time.perf_counter()))
            command = daemon.start("aprun", "-q", "--gang", "yes", "-n", job.cpus, "spin", job.run,
                                   uid=FIRST_UID + job.user)
            started.append(cleanup.enter_context(contextlib.closing(command)))
        for command in started:
            command.finish(3 * SECONDS)
    history = json.loads(daemon.run("psview", "--history", "--json").stdout)["history"]
    assert len(history) == len(jobs), f"the history has {len(history)} of {len(jobs)} jobs"
    return [(datetime.fromisoformat(each["ended"]) - datetime.fromisoformat(each["posted"]))
            .total_seconds() for each in history]


def run(report: Report) -> None:
    need_root()
    two_cpus()
    jobs = compressed_jobs()
    with daemon_for(settings=YOUNG) as daemon:
        trace = daemon.scratch / "compressed.swf"
        trace.write_text("".join(
            f"{number} {job.submitted} -1 {job.run} {job.cpus} {'-1 ' * 6}{job.user} {'-1 ' * 6}\n"
            for number, job in enumerate(jobs)))
        predicted = simulate(trace, "--cpus", 2, "--policy", "gang",
                             *(f"--set={path}={value}" for path, value in YOUNG.items()))
        real = real_responses(daemon, jobs)
    for key, label, happened in (("mean_response_s", "Mean response", mean(real)),
                                 ("max_response_s", "Longest response", max(real))):
        report.figure(f"real_{key}", f"{label} under the daemon", happened, "s")
        report.figure(f"predicted_{key}", f"{label}, predicted", predicted[key], "s")
        report.figure(f"{key}_ratio", "The first over the second", happened / predicted[key], "x")
