"""qhold and qrls, as the stand-in for OpenPBS runs the lines that docs/pbs.md gives for MOM."""

import json
import re
import sys

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session
from checkpoints import ANN, images_of, refusal, wait_stored, wait_written
from harness import BUILD, SOURCE, alive, wait_until

SERVER = [sys.executable, "-B", SOURCE / "tests/e2e/helpers/pbs_stand_in/server.py"]


class RunningJob:
    def __init__(self, daemon):
        self.daemon = daemon
        self.mark = daemon.stored / "1.sdb.CK"
        self.script = Session(daemon, uid=ANN).publish("1.sdb", "mppssp=2,pmppt=1000")
        program = "sh -c 'echo ready; until [ -e end ]; do sleep 0.2; done; ulimit -t; exit 7'"
        self.apid = self.script.launch(program=program, ending=">out; touch next_line")
        wait_written(daemon.scratch / "out", "ready")

    def hold(self):
        self.act("checkpoint_abort").finish()
        self.daemon.run("psched_job", "withdraw", "--job", "1.sdb")

    def act(self, action):
        line = re.search(rf"\$action {action} .*", (SOURCE / "docs/pbs.md").read_text())[0]
        line = line.replace("/usr/share/psched/pbs", str(SOURCE / "pbsif/hooks"))
        task = {"jobid": "1.sdb", "sid": self.script.id, "path": str(self.mark)}
        return self.daemon.start(*SERVER, "action", f"{line} {BUILD}/bin {self.daemon.directory}",
                                 json.dumps(task))


@pytest.fixture
def job(make_saver):
    return RunningJob(make_saver({**USE_QUEUE_LIMITS, "/Kernel/WatchdogSeconds": 20}))


def test_a_held_job_is_released(job):
    daemon = job.daemon
    job.act("checkpoint").finish()
    job.hold()
    assert "batch job is released" in wait_stored(daemon, job.apid)["reason"]
    wait_until(lambda: not alive(job.script.id))
    assert "permission denied" in refusal(daemon, f"restart {job.apid}", uid=ANN)

    task = job.act("restart")
    task.wait_output("runs again", 30)
    assert task.poll() is None
    (daemon.scratch / "end").touch()
    assert task.finish(check=False).returncode == 7
    assert 990 <= int(wait_written(daemon.scratch / "out", r"^\d+$")[0]) <= 1000
    assert not (daemon.scratch / "next_line").exists()


@pytest.mark.parametrize("released", [False, True])
def test_a_deleted_job_ends_and_loses_its_images(job, released):
    job.hold()
    if released:
        job.act("restart").wait_output("runs again", 30)
        job.daemon.run("psched_job", "withdraw", "--job", "1.sdb")
    else:
        job.mark.unlink()
    job.daemon.wait_gone(job.apid)
    wait_until(lambda: not images_of(job.daemon, job.apid))


def test_a_job_that_cannot_be_saved_whole_goes_on(job):
    task = Session(job.daemon, uid=ANN).publish("1.sdb", "mppssp=2,pmppt=1000")
    job.daemon.pids(task.launch(program="sh -c 'exec 5<>/dev/ptmx; echo ready; exec sleep 600'"))
    task.shell.wait_output("ready")
    assert job.act("checkpoint_abort").finish(check=False).returncode == 1
    (job.daemon.scratch / "end").touch()
    wait_until((job.daemon.scratch / "next_line").exists)
