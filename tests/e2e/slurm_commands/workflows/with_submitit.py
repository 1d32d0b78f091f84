"""With submitit: an array, two tasks, and jobs that fail, are cancelled, and near their limit."""
# Its imports are only in the environment that the test makes.
# mypy: ignore-errors

import time
from pathlib import Path

import submitit


class Resumable:
    def __call__(self, resumed=False):
        if not resumed:
            time.sleep(600)
        return "resumed"

    def checkpoint(self, resumed=False):
        return submitit.helpers.DelayedSubmission(self, resumed=True)


def sleep_in_sight():
    Path("started").touch()
    time.sleep(600)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def final_state(job):
    wait_until(lambda: job.get_info(mode="force").get("State") not in ("PENDING", "RUNNING"))
    return job.state


def executor(**parameters):
    made = submitit.AutoExecutor(folder="logs/%j")
    assert made.cluster == "slurm"
    made.update_parameters(**{"timeout_min": 5, "slurm_partition": "dev", **parameters})
    return made


array = executor(slurm_array_parallelism=2).map_array(pow, [2, 3, 4], [2, 2, 2])
print("array", [job.result() for job in array], [final_state(job) for job in array])
ranks = executor(tasks_per_node=2).submit(lambda: submitit.JobEnvironment().global_rank)
print("ranks", ranks.results())
failing = executor().submit(lambda: 1 / 0)
print("failing", "ZeroDivisionError" in str(failing.exception()), final_state(failing))
cancelled = executor().submit(sleep_in_sight)
wait_until(Path("started").exists)
cancelled.cancel()
print("cancelled", final_state(cancelled))
resumable = executor(timeout_min=1, slurm_signal_delay_s=45).submit(Resumable())
print("limit", resumable.result(), final_state(resumable))
