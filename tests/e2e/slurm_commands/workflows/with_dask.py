"""Two workers from dask-jobqueue: a task fails, one worker's job dies, the other's is cancelled."""
# Its imports are only in the environment that the test makes.
# mypy: ignore-errors

import os
import subprocess
import threading
import time

from dask_jobqueue import SLURMCluster
from distributed import Client

with SLURMCluster(
        queue="regular", account="project", cores=1, processes=1, memory="1GB", nanny=False,
        walltime="00:10:00", log_directory="logs", local_directory=".",
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
) as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2, timeout=120)
    print("sum", sum(client.gather(client.map(lambda number: number**2, range(10)))))
    print("error", type(client.submit(lambda: 1 / 0).exception()).__name__)
    jobs = client.run(lambda: os.environ["SLURM_JOB_ID"])
    doomed = min(jobs, key=lambda worker: int(jobs[worker]))
    client.run(lambda: threading.Timer(0.1, os._exit, [3]).start(), workers=[doomed])
    while jobs[doomed] in subprocess.check_output(["squeue", "-ho%i"], text=True).split():
        time.sleep(0.1)
    print("after", client.submit(lambda: 42, workers=list(set(jobs) - {doomed})).result())
    subprocess.run(["scancel", max(jobs.values(), key=int)], check=True)
