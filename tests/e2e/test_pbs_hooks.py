"""The set-up script and the hooks, loaded into a stand-in for OpenPBS, against the real daemon."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, described_machine, published, query
from harness import SOURCE

SERVER = [sys.executable, "-B", str(Path(__file__).parent / "pbs_stand_in" / "server.py")]


class Pbs:
    def __init__(self, daemon):
        self.daemon = daemon
        self.state = daemon.scratch / "pbs.json"
        qmgr = daemon.scratch / "qmgr"
        qmgr.write_text(f'#!/bin/sh\nexec {shlex.join(SERVER)} qmgr "$@"\n')
        qmgr.chmod(0o755)
        self.env = {"PBS_STAND_IN": self.state,
                    "PATH": f"{daemon.scratch}:{daemon.environment()['PATH']}"}

    def set_up(self, *flags):
        self.daemon.run(SOURCE / "pbsif/hooks/setup", *flags, env=self.env)
        return json.loads(self.state.read_text())

    def configure(self, **settings):
        state = json.loads(self.state.read_text())
        for hook in state["hook"].values():
            config = json.loads(hook["application/x-config"])
            hook["application/x-config"] = json.dumps({**config, **settings})
        self.state.write_text(json.dumps(state))

    def fire(self, kind, session=None, **members):
        """As under PBS, the hook gets nothing from the environment."""
        argv = ["env", "-i", f"PBS_STAND_IN={self.state}", *SERVER, kind, json.dumps(members)]
        out = session.output(shlex.join(argv)) if session else self.daemon.run(*argv).stdout
        return json.loads(out)


@pytest.fixture(scope="module")
def loaded():
    """What the set-up script left in the server; it is slow enough to be worth keeping."""
    return {}


@pytest.fixture
def pbs(make_daemon, tmp_path, loaded):
    pbs = Pbs(make_daemon(settings={**USE_QUEUE_LIMITS, "/Gang/CpuOversubscription": 1},
                          machine=described_machine(tmp_path, 2, 4)))
    loaded.update(loaded or pbs.set_up())
    pbs.state.write_text(json.dumps(loaded))
    pbs.configure(psched_dir=str(pbs.daemon.directory))
    return pbs


def test_set_up_can_be_run_again_and_undone(pbs, loaded):
    assert loaded["resource"]["mppe"] == {"type": "long", "flag": "qm"}
    assert loaded["resource"]["pmppt"] == {"type": "string", "flag": "m"}
    pbs.daemon.run("qmgr", "-c", "set resource mppssp flag=q", env=pbs.env)
    assert pbs.set_up("--batch-domain-limits")["resource"] == loaded["resource"]
    pbs.fire("execjob_launch", Session(pbs.daemon), job={"id": "1.sdb", "interactive": 1})
    assert query(pbs.daemon, "1.sdb")["domain"] == "BC"
    assert pbs.set_up("--remove")["hook"] == {}


def test_a_jobs_life(pbs):
    daemon = pbs.daemon
    job = {"id": "1.sdb", "resources": {"mppe": 1, "mppssp": 1, "pmppt": "1:00", "mppfile": "2mw",
                                        "mppnodes": '"0,1"'}}
    assert pbs.fire("runjob", job=job)["fate"] == "accepted"
    script, task, attached = (Session(daemon) for _ in range(3))
    assert pbs.fire("execjob_launch", script, job=job)["fate"] == "accepted"
    job["session_id"] = script.id
    pbs.fire("execjob_launch", task, job=job, env={"PBS_TASKNUM": "2"})
    pbs.fire("execjob_attach", job=job, pid=int(attached.output("sleep 600 & echo $!")))
    report = query(daemon, "1.sdb")
    assert report["sessions"] == [script.id, task.id, attached.id]
    assert report["limits"] == {"mppe": 1, "mppssp": 1, "pmppt": 60, "mppfile": 16 << 20}
    assert (report["domain"], report["resources"]["mppnodes"]) == ("BC", "0,1")
    assert "from job 1.sdb" in attached.run("aprun -n 6 true")[1]

    apid = task.launch("-n 3")
    daemon.pids(apid)
    used = pbs.fire("exechost_periodic", job_list=[job])["used"]["1.sdb"]
    assert used == {"mppe": 1, "mppssp": 1}
    pbs.fire("execjob_postsuspend", job=job)
    assert daemon.state(apid) == "suspended"
    assert pbs.fire("execjob_preresume", job=job)["fate"] == "accepted"
    daemon.wait_state(apid, "running")
    daemon.run("apkill", apid)
    daemon.wait_gone(apid)
    assert pbs.fire("exechost_periodic", job_list=[{**job, "used": used}])["used"]["1.sdb"] == used

    pbs.fire("execjob_end", job=job)
    assert published(daemon) == []


def test_an_interactive_job_is_known_by_its_port(pbs):
    shell = Session(pbs.daemon, terminal=True)
    pbs.fire("execjob_launch", shell, job={"id": "1.sdb", "interactive": 40123})
    report = query(pbs.daemon, "1.sdb")
    assert (report["sessions"], report["domain"]) == ([shell.id], "IC")


def test_one_cycle_is_not_promised_the_same_processors_twice(pbs):
    def run(name, **resources):
        return pbs.fire("runjob", job={"id": name, "resources": resources})

    assert run("1.sdb", mppe=2)["fate"] == "accepted"
    for answer, said in ((run("2.sdb", mppe=2), "not now: "), (run("3.sdb", mppe=3), "never: ")):
        assert answer["fate"] == "queued" and said in answer["comment"]
    assert run("4.sdb")["fate"] == "accepted"
    pbs.fire("execjob_abort", job={"id": "1.sdb"})
    assert run("2.sdb", mppe=2)["fate"] == "accepted"


def test_qsub_refuses_a_time_that_cannot_be_read(pbs):
    answer = pbs.fire("queuejob", job={"id": "", "resources": {"pmppt": "soon"}})
    assert answer["fate"] == "refused" and "'soon' is not a time" in answer["comment"]
    assert pbs.fire("queuejob", job={"id": "", "resources": {"mppe": 99}})["fate"] == "accepted"


@pytest.mark.parametrize("trouble", ["no daemon", "no commands", "bad configuration"])
def test_trouble_leaves_a_job_queued_and_never_deletes_one(pbs, trouble):
    if trouble == "no daemon":
        pbs.daemon.stop()
    else:
        pbs.configure(**{"bin": "/nowhere"} if trouble == "no commands" else {"hold_seconds": "x"})
    job = {"id": "1.sdb", "resources": {"mppe": 1}}
    session = Session(pbs.daemon)
    for answer in (pbs.fire("runjob", job=job), pbs.fire("execjob_launch", session, job=job)):
        assert answer["fate"] == "queued" and "psched" in answer["comment"]
    # PBS cannot put these back in the queue.
    for members in ({"job": {**job, "interactive": 1}}, {"job": {**job, "Rerunable": False}},
                    {"job": job, "env": {"PBS_TASKNUM": "2"}}):
        answer = pbs.fire("execjob_launch", session, **members)
        assert answer["fate"] == "accepted" and answer["log"]
    for kind in ("queuejob", "execjob_postsuspend", "execjob_end"):
        assert pbs.fire(kind, job=job)["fate"] == "accepted"


def test_the_periodic_hook_brings_the_table_in_line_with_mom(pbs):
    daemon = pbs.daemon
    Session(daemon).publish("ended.sdb").shell.close()
    Session(daemon).publish("lingering.sdb")
    known = {"id": "known.sdb", "session_id": Session(daemon).publish("known.sdb").id}
    missed = {"id": "missed.sdb", "session_id": Session(daemon).id, "resources": {"mppe": 1}}
    answer = pbs.fire("exechost_periodic", job_list=[known, missed, {"id": "starting.sdb"}])
    assert answer["log"] == []
    assert published(daemon) == ["known.sdb", "missed.sdb"]
    assert query(daemon, "missed.sdb")["limits"] == {"mppe": 1}
