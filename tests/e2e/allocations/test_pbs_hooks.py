"""The set-up script and the hooks, loaded into a stand-in for OpenPBS, against the real daemon."""

import json
import shlex
import signal
import sys

import pytest

from batch_jobs import LAUNCHED, USE_QUEUE_LIMITS, Session, described_machine, published, query
from harness import SOURCE

SERVER = [sys.executable, "-B", str(SOURCE / "tests/e2e/helpers/pbs_stand_in/server.py")]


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

    def qmgr(self, *commands):
        for command in commands:
            self.daemon.run("qmgr", "-c", command, env=self.env)

    def qsub(self, **resources):
        """The resources of the job, or None if it is refused."""
        answer = self.daemon.run(*SERVER, "qsub", json.dumps(resources), env=self.env, check=False)
        return None if "Illegal" in answer.stderr else json.loads(answer.stdout)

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
    pbs.qmgr("set resource mppssp flag=q")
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
    assert used == {"mppe": 1, "mppssp": 1, "ncpus": 3}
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


def test_qsub_refuses_a_mistyped_size_or_count(pbs):
    assert pbs.qsub(pmppmem="1.5gb") is None and pbs.qsub(mppe="1x") is None
    assert pbs.qsub(pmppmem="1536mb")["pmppmem"] == "1536mb"


@pytest.mark.parametrize("fit", [True, False])
def test_a_job_with_a_time_that_cannot_be_read_never_runs(pbs, fit):
    pbs.configure(psched_fit=fit)
    job = {"id": "1.sdb", "resources": pbs.qsub(pmppt="soon")}
    session = Session(pbs.daemon)
    answers = [pbs.fire("runjob", job=job), pbs.fire("execjob_launch", session, job=job)]
    for answer in answers:
        assert answer["fate"] == "queued" and "'soon' is not a time" in answer["comment"]
    assert pbs.fire("execjob_launch", session, job={**job, "interactive": 1})["fate"] == "deleted"


def test_a_default_of_no_msps_leaves_room_for_a_jobs_shape(pbs):
    pbs.qmgr("set queue workq resources_default.mppe=0")
    job = {"id": "1.sdb", "resources": pbs.qsub(mppwidth=3, mppdepth=2)}
    assert pbs.fire("runjob", job=job)["fate"] == "accepted"
    script = Session(pbs.daemon)
    pbs.fire("execjob_launch", script, job=job)
    script.output("aprun -B true")
    assert "mppe=0,mppssp=6 from job 1.sdb" in script.run("aprun -n 7 true")[1]


def test_ncpus_is_accounted_as_the_jobs_load_in_ssps(pbs):
    daemon, script = pbs.daemon, Session(pbs.daemon)
    job = {"id": "1.sdb", "resources": pbs.qsub(ncpus=7)}
    pbs.fire("execjob_launch", script, job=job)

    def tick():
        job["used"] = pbs.fire("exechost_periodic", job_list=[job])["used"]["1.sdb"]
        return job["used"]["ncpus"]

    assert tick() == 7
    script.output("aprun -n 2 true")  # Over before the hook runs.
    assert tick() == 2
    apids = [script.launch("--msp -n 1"), script.launch("-n 1")]
    assert tick() == 5
    for apid in apids:
        daemon.run("apkill", "-9", apid)
        daemon.wait_gone(apid)
    daemon.restart()
    script.output("aprun true")
    assert tick() == 5
    script.output("aprun -n 8 true")
    assert tick() == 8


def test_a_site_can_have_ncpus_limit_aprun(pbs):
    daemon, script = pbs.daemon, Session(pbs.daemon)
    pbs.set_up("--limit-ncpus")
    pbs.fire("execjob_launch", script, job={"id": "1.sdb", "resources": pbs.qsub(ncpus=5)})
    for flags in ("-n 6", "-n 3 -d 2", "--msp -n 2"):
        status, out = script.run(f"aprun {flags} true")
        assert status == 1 and "ncpus=5 from job 1.sdb" in out, flags
    first = script.launch("--msp -n 1")
    script.output("aprun true")
    daemon.restart()
    late = script.launch("-n 2")
    assert "may together have ncpus=5" in daemon.wait_state(late, "posted")["reason"]
    daemon.run("apkill", first)
    daemon.wait_state(late, *LAUNCHED)


def test_depth_decides_the_threads_though_mom_sets_them_to_ncpus(pbs):
    show = ("printenv", "OMP_NUM_THREADS")
    task = (*SERVER, "task", 6)
    assert pbs.daemon.run(*task, *show, env=pbs.env).stdout == "6\n"
    # GNU nproc answers with the variable, if there is one.
    assert pbs.daemon.run(*task, "aprun", "-q", "-d", 2, "nproc", env=pbs.env).stdout == "2\n"


# Reports each SIGUSR1, and ends at SIGUSR2.
LISTEN = """
import signal
wanted = {signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while signal.sigwait(wanted) == signal.SIGUSR1:
    print("got", flush=True)
"""


def test_a_signal_from_qsig_reaches_a_pe_once(pbs):
    job = pbs.daemon.start(*SERVER, "task", 1, "aprun", "-q", sys.executable, "-c", LISTEN,
                           env=pbs.env)
    job.wait_output("ready")
    pbs.daemon.run(*SERVER, "qsig", job.pid, signal.SIGUSR1.value, env=pbs.env)
    job.wait_output("got")
    # This one goes through aprun, and so comes after any copy that aprun has made of the first.
    job.send_signal(signal.SIGUSR2)
    assert job.finish().stdout.split() == ["ready", "got"]


def test_a_job_resumed_while_the_daemon_is_down_is_asked_for_once(pbs):
    daemon, script = pbs.daemon, Session(pbs.daemon)
    job = {"id": "1.sdb"}
    pbs.fire("execjob_launch", script, job=job)
    apid = script.launch()
    daemon.pids(apid)
    pbs.fire("execjob_postsuspend", job=job)
    daemon.stop()
    answer = pbs.fire("resume", job=job)
    assert (answer["fate"], answer["tries"]) == ("accepted", 1) and "pending" in answer["log"][0]
    daemon.boot()
    daemon.wait_state(apid, *LAUNCHED)
    pbs.fire("exechost_periodic", job_list=[job])

    daemon.stop()
    pbs.fire("execjob_postsuspend", job=job)
    daemon.boot()
    pbs.fire("exechost_periodic", job_list=[job])
    assert daemon.state(apid) == "suspended"
    pbs.fire("resume", job=job)
    pbs.fire("exechost_periodic", job_list=[job])
    assert daemon.state(apid) in LAUNCHED


@pytest.mark.parametrize("missing", ["bin", "psched_dir"])
def test_a_node_without_psched_is_left_alone(pbs, missing):
    nowhere = pbs.daemon.scratch / "nowhere"
    pbs.configure(**{missing: str(nowhere)})
    session = Session(pbs.daemon)
    job = {"id": "1.sdb", "resources": {"mppe": 1}, "session_id": session.id}
    answers = [pbs.fire(f"execjob_{kind}", session, job=job, pid=session.id)
               for kind in ("launch", "attach", "postsuspend", "preresume", "end", "abort")]
    answers.append(pbs.fire("exechost_periodic", job_list=[job]))
    assert [(answer["fate"], answer["log"]) for answer in answers] == [("accepted", [])] * 7
    assert not nowhere.exists()


def test_only_jobs_for_the_servers_host_wait_for_its_daemon(pbs):
    pbs.daemon.stop()
    for vnodes, fate in {"(n7:ncpus=1)+(n8[0]:ncpus=1)": "accepted", "(sdb[1]:ncpus=1)": "queued",
                         "(n7:ncpus=1+sdb.example.org:ncpus=1)": "queued"}.items():
        assert pbs.fire("runjob", job={"id": "1.sdb", "exec_vnode": vnodes})["fate"] == fate, vnodes


@pytest.mark.parametrize("trouble", ["no daemon", "bad configuration"])
def test_trouble_leaves_a_job_queued_and_never_deletes_one(pbs, trouble):
    if trouble == "no daemon":
        pbs.daemon.stop()
    else:
        pbs.configure(hold_seconds="x")
    job = {"id": "1.sdb", "resources": {"mppe": 1}}
    session = Session(pbs.daemon)
    for answer in (pbs.fire("runjob", job=job), pbs.fire("execjob_launch", session, job=job)):
        assert answer["fate"] == "queued" and "psched" in answer["comment"]
    # PBS cannot put these back in the queue.
    for members in ({"job": {**job, "interactive": 1}}, {"job": {**job, "Rerunable": False}},
                    {"job": job, "env": {"PBS_TASKNUM": "2"}}):
        answer = pbs.fire("execjob_launch", session, **members)
        assert answer["fate"] == "accepted" and answer["log"]
    for kind in ("execjob_postsuspend", "execjob_preresume", "execjob_end"):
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
