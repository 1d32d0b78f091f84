"""Parsl with its defaults for Slurm: one task fails, one outgrows the job, and the job goes on."""
# Its imports are only in the environment that the test makes.
# mypy: ignore-errors

import parsl
from parsl.config import Config
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def evaluate(text):
    return eval(text)


provider = SlurmProvider(partition="debug", account="project", mem_per_node=1, max_blocks=1,
                         launcher=SrunLauncher())
with parsl.load(Config([HighThroughputExecutor(address="127.0.0.1", provider=provider)])):
    print("cpus", evaluate("len(__import__('os').sched_getaffinity(0))").result())
    print("failing", type(evaluate("1 / 0").exception()).__name__)
    greedy = evaluate("(b'x' * 1_500_000_000, __import__('time').sleep(60))")
    print("greedy", type(greedy.exception()).__name__)
    print("after", evaluate("42").result())
