"""Asking for GPUs, being confined to them, and being held to account for them."""

import json
import os
import re

import pytest

from batch_jobs import USE_QUEUE_LIMITS, Session, described_machine
from gangs import CPUS, ONE_CPU, STILL, history, spinner
from gpus import FOUR, ONE, WITH_MIG
from harness import backend_problem, wait_until

pytestmark = pytest.mark.asan

ANN = 61_001
UNSET = ("env", "-u", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER=PCI_BUS_ID")
with_cgroups = pytest.mark.parametrize("kind", [
    pytest.param(kind, marks=pytest.mark.skipif(bool(backend_problem(kind)),
                                                reason=str(backend_problem(kind))))
    for kind in ("cgroup2", "cgroup1")])


def test_each_gets_its_own_by_numbers_that_are_right_under_every_back_end(make_server, backend):
    server = make_server(FOUR, backend)
    first = server.compute("--gpus", 1)
    assert first.uuid == "GPU-a"
    assert server.seen("--gpus", 2, env={"CUDA_VISIBLE_DEVICES": 3}) == ["GPU-b", "GPU-c"]
    assert server.seen("--gpus", "T4:1") == ["GPU-d"]
    assert sorted(server.seen("-n", 2, "--oversubscribe", "--gpus-per-pe", 1)) == ["GPU-b", "GPU-c"]
    assert server.seen() == []
    listed = server.daemon.aprun("-q", "--gpus", 2, "printenv", "CUDA_VISIBLE_DEVICES").stdout
    is_enforced = "nothing enforces" not in " ".join(server.daemon.view()["caveats"])
    assert listed == ("0,1\n" if is_enforced else "1,2\n")
    assert is_enforced == (backend != "signals" and os.geteuid() == 0)
    waiting = server.daemon.launch("--gpus", 4, server.program)
    assert "waiting for 4 GPUs: 3 free, 1 held" in server.daemon.app(waiting.apid)["reason"]
    first.kill()
    assert len(waiting.finish().stdout.split()) == 4


@pytest.mark.root
@with_cgroups
def test_an_application_can_open_only_its_own_from_the_start(make_server, kind):
    server = make_server(FOUR, kind)
    daemon = server.daemon
    for uid in (None, ANN):
        assert server.seen("--gpus", "t4", *UNSET, uid=uid) == ["GPU-d"]
        opened = daemon.aprun("cat", *(server.folder / name for name in ("nvidia0", "nvidiactl")),
                              check=False, uid=uid, env={"LC_ALL": "C"})
        assert re.findall(r"nvidia\w+: (.*)", opened.stderr) == [
            "Operation not permitted", "No such device or address"]
    job = daemon.detach("-q", "--gpus", 2, "--output", "out", *UNSET, server.program, uid=ANN)
    assert daemon.apwait(job) == 0
    assert (daemon.scratch / "out").read_text() == "GPU-b GPU-c\n"
    # A driver that has none starts a task that has one.
    assert server.seen("aprun", "-q", "--gpus", "t4", *UNSET, uid=ANN) == ["GPU-d"]
    daemon.psmgr("set /Gpu/Confine false")
    assert len(server.seen(env={"CUDA_VISIBLE_DEVICES": None})) == 4
    assert server.seen("--gpus", "t4") == ["GPU-d"]


@pytest.mark.root
@with_cgroups
def test_a_mig_instance_cannot_open_its_sibling(make_server, kind):
    server = make_server(WITH_MIG, kind)
    for name, seen in (("MIG-1", ["MIG-1"]), ("MIG-2", []), ("GPU-b", [])):
        assert server.seen("--gpus", "1g.5gb", "-e", f"CUDA_VISIBLE_DEVICES={name}") == seen


def test_a_personal_daemon_assigns_them_and_says_that_it_enforces_nothing(make_server):
    server = make_server(boot=False)
    uid = ANN if os.geteuid() == 0 else None
    env = {"PSCHED_DIR": server.daemon.scratch / "own", "PSCHED_STATE_DIR": server.daemon.scratch}
    try:
        assert server.seen("--gpus", "t4", uid=uid, env=env) == ["GPU-d"]
        shown = server.daemon.run("psview", uid=uid, env=env).stdout
        assert "nothing enforces that" in " ".join(shown.split())
    finally:
        server.daemon.psmgr("shutdown", uid=uid, env=env)


def test_one_without_is_told_at_a_terminal_how_to_ask(server):
    shell = server.daemon.terminal()
    shell.type("aprun true; aprun --gpus 0 true; aprun --gpus 1 true; aprun -q true; echo $?.\n")
    shell.expect(r"\n0\.")
    assert shell.out.count("it has no GPU; --gpus 1 asks for one") == 1
    assert "GPU" not in server.daemon.aprun("true").stderr


def test_parts_share_a_gpu_and_one_that_outgrows_its_part_is_ended(make_server):
    server = make_server(ONE)
    daemon = server.daemon
    modest = server.compute("--gpu-mem", "30G")
    greedy = server.compute("--gpu-mem", "10G", arguments=(11 << 10,))
    ended = greedy.finish(check=False)
    assert ended.returncode == 137 and "past its limit, --gpu-mem 10gb" in ended.stderr
    assert modest.poll() is None and server.gpus()["GPU-b"]["state"] == "shared"
    waiting = daemon.launch("--gpu-mem", "11G", "true")
    assert "waiting for 11 GB of a GPU" in daemon.app(waiting.apid)["reason"]


def test_the_cpus_are_near_the_gpu(make_server, tmp_path):
    cards = [card._replace(cpus=0x0F << 4 * (card.bus > 0x80)) for card in FOUR]
    server = make_server(cards, machine=described_machine(tmp_path, nodes=2, cpus=4))
    for kind, nid in (("t4", 1), ("a100", 0)):
        job = server.compute("-n", 2, "--gpus", kind, "--gang", "no")
        assert {pe["nid"] for pe in server.daemon.app(job.apid)["pes"]} == {nid}


def test_a_holder_is_not_frozen_in_anothers_turn(make_server, backend):
    server = make_server(ONE, backend, {**STILL, **ONE_CPU})
    script = f"{server.program} 100 & exec spin"
    holder = server.daemon.launch("--gpus", 1, "sh", "-c", script)
    pid = int(holder.wait_output(r"GPU-b (\d+)")[1])
    gang = spinner(server.daemon)
    assert server.daemon.app(gang.apid)["pes"][0]["cpus"] == CPUS[:1]
    server.daemon.wait_state(gang.apid, "running")
    server.wait_progress(pid)
    assert server.daemon.state(holder.apid) == "running"


def test_gpu_time_is_limited_recorded_and_exported(make_server, tmp_path):
    (tmp_path / "limits").write_text("default user_gpus=2\n")
    server = make_server(FOUR, "auto", {"/Global/LimitsFile": tmp_path / "limits"})
    daemon = server.daemon
    assert "user_gpus=2" in daemon.aprun("--gpus", 3, "true", check=False).stderr
    job = server.compute("--gpus", 2)
    waiting = daemon.launch("--gpu-mem", "1G", "true")
    assert "user_gpus=2" in daemon.app(waiting.apid)["reason"]
    assert re.search(r"user_gpus +2 +2 +the user", daemon.run("psview", "--limits").stdout)
    wait_until(lambda: re.search(r'psched_user_gpu_seconds_total\S+ [1-9]',
                                 daemon.run("psview", "--metrics").stdout))
    assert 'psched_gpu_holders{gpu="1",uuid="GPU-b"} 1' in daemon.run("psview", "--metrics").stdout
    job.terminate()
    waiting.finish()
    record = wait_until(lambda: history(daemon, job.apid))[0]
    assert record["gpus"] == ["GPU-b", "GPU-c"]
    assert record["gpu_time_s"] == pytest.approx(2 * record["in_slices_s"], abs=0.5)
    total = json.loads(daemon.run("psview", "--usage", "--json").stdout)["total"]
    assert total["gpu_hours"] * 3600 == pytest.approx(record["gpu_time_s"], abs=0.1)
    assert "GPU hours" in daemon.run("psview", "--usage").stdout


def test_an_idle_holder_is_shown_warned_and_ended(make_server):
    server = make_server(ONE, "auto", {"/Gpu/IdleLimit": "3s"})
    busy = server.compute("--gpu-mem", "1G", arguments=(100, 40))
    idle = server.compute("--gpu-mem", "1G", arguments=(100, 0))
    idle.wait_output("has left its GPUs idle for 1s500ms.* at 3s it is ended")
    holders = server.gpus()["GPU-b"]["holders"]
    assert [(it["memory_used_mb"], bool(it["idle_since"])) for it in holders] == [
        (100, False), (100, True)]
    assert "/Gpu/IdleLimit" in idle.finish(check=False).stderr
    assert busy.poll() is None and "idle" not in busy.err


def test_a_pbs_jobs_ngpus_bound_its_applications(make_server):
    server = make_server(FOUR, "auto", USE_QUEUE_LIMITS)
    job = Session(server.daemon).publish("7.pbs", "ngpus=2")
    assert job.output(f"aprun -q {server.program}") == "GPU-b GPU-c"
    assert "job 7.pbs has 2" in job.run("aprun --gpus 3 true")[1]
    apids = [job.launch("--gpus 1") for _ in range(3)]
    assert [bool(server.daemon.app(apid)["gpus"]) for apid in apids] == [True, True, False]
    assert "ngpus=2" in server.daemon.app(apids[2])["reason"]
    without = Session(server.daemon).publish("8.pbs", "mppssp=1")
    assert "job 8.pbs has 0" in without.run("aprun --gpus 1 true")[1]


def test_the_gpus_that_slurm_has_given_a_job_are_the_only_ones_for_it(make_server):
    server = make_server(FOUR, "auto", USE_QUEUE_LIMITS)
    job = Session(server.daemon, env={"SLURM_JOB_ID": 9, "SLURM_JOB_GPUS": "2,3",
                                      "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
                                      "CUDA_VISIBLE_DEVICES": "2,3"}).publish("9", "mppssp=2")
    assert job.output(f"aprun -q {server.program}") == "GPU-c GPU-d"
    assert job.output(f"aprun -q --gpus 1 {server.program}") == "GPU-c"
    assert "its batch job has 1 NVIDIA A100" in job.run("aprun --gpus 3 true")[1]
