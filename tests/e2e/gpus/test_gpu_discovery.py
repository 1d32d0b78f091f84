"""Which GPUs there are, and what becomes of one that fails, or of a driver that does."""

import json
import shutil
import subprocess

import pytest

from gpus import FOUR, ONE, WITH_MIG
from harness import BUILD, wait_until


def test_gpus_are_listed_in_the_order_of_the_bus(server):
    shown = server.daemon.view()["gpus"]
    assert [(gpu["index"], gpu["uuid"], gpu["bus"]) for gpu in shown] == [
        (0, "GPU-a", "0000:1a:00.0"), (1, "GPU-b", "0000:3b:00.0"), (2, "GPU-c", "0000:af:00.0"),
        (3, "GPU-d", "0000:d8:00.0")]
    assert (shown[3]["name"], shown[3]["memory_mb"]) == ("Tesla T4", 15360)
    refused = server.daemon.aprun("--gpus", "h100:1", "true", check=False)
    assert "has 3 NVIDIA A100-40GB (40 GB), 1 Tesla T4 (15 GB)" in refused.stderr


def test_a_machine_without_gpus_refuses_and_sets_nothing(daemon):
    assert "has no GPU" in daemon.aprun("--gpus", 1, "true", check=False).stderr
    assert "VISIBLE_DEVICES" not in daemon.aprun("env", env={"CUDA_VISIBLE_DEVICES": None}).stdout


def test_what_the_driver_does_not_say_is_unknown(make_server):
    server = make_server(ONE, boot=False)
    for call in ("Memory", "Utilization", "Name", "Affinity", "Processes"):
        server.write(f"fail.{call}", 3)
    server.daemon.boot()
    gpu = server.gpus()["GPU-b"]
    assert (gpu["memory_mb"], gpu["memory_used_mb"], gpu["percent_busy"]) == (None, None, None)
    assert server.daemon.run("psview").stdout.count("unknown") == 4
    assert server.seen("--gpus", 1) == ["GPU-b"]
    assert "unknown memory" in server.daemon.aprun("--gpu-mem", "1G", "true", check=False).stderr


def test_mig_instances_count_as_gpus(make_server):
    server = make_server(WITH_MIG)
    assert list(server.gpus()) == ["MIG-1", "MIG-2", "GPU-b"]
    assert server.seen("--gpus", "3g.20gb") == ["MIG-2"]
    assert server.seen("--gpus", 1) == ["GPU-b"]


def test_amds_come_from_sysfs(make_server):
    server = make_server((), boot=False)
    server.remove("libnvidia-ml.so.1")
    nodes = "sys/class/kfd/kfd/topology/nodes"
    server.write(f"{nodes}/0/gpu_id", 0)
    for node, bus, gigabytes in ((1, 0x05, 1), (2, 0x43, 64), (10, 0x03, 64)):
        server.write(f"{nodes}/{node}/gpu_id", 700 + node)
        server.write(f"{nodes}/{node}/properties", f"gfx_target_version 90010\nunique_id {node}\n"
                     f"location_id {bus << 8}\ndomain 0\ndrm_render_minor {128 + node}\n")
        for name, value in (("vendor", "0x1002"), ("mem_info_vram_total", gigabytes << 30)):
            server.write(f"sys/bus/pci/devices/0000:{bus:02x}:00.0/{name}", value)
    outsider = server.daemon.start("sleep", 600)
    server.write(f"sys/class/kfd/kfd/proc/{outsider.pid}/vram_702", 4096)
    server.daemon.settings["/Gpu/Confine"] = False
    server.daemon.boot()
    assert [(gpu["uuid"], gpu["name"], gpu["state"]) for gpu in server.gpus().values()] == [
        ("GPU-0000000000000002", "AMD gfx90a", "outside"),
        ("GPU-000000000000000a", "AMD gfx90a", "free")]
    shown = server.daemon.aprun("-q", "--gpus", "gfx90a:1", "sh", "-c", "env | grep _VISIBLE_",
                                env={"CUDA_VISIBLE_DEVICES": 0})
    assert shown.stdout == "ROCR_VISIBLE_DEVICES=2\n"


@pytest.mark.asan
def test_a_lost_or_faulty_gpu_is_drained_with_the_reason_until_it_is_brought_up(server):
    daemon = server.daemon
    job = server.compute("--gpus", "t4")
    server.write("fail.GPU-d", 15)
    server.write("xid", "GPU-a 48")
    assert "GPU is lost" in server.wait_state("GPU-d", "drained")["drain"]["reason"]
    assert "Xid 48" in server.wait_state("GPU-a", "drained")["drain"]["reason"]
    job.wait_output("its GPU 3 is drained")
    assert "still faulty" in daemon.run("xtprocadmin", "-g", 3, "-k", "s", "up", check=False).stderr
    server.write("xid", "GPU-b 13")
    wait_until(lambda: not (server.folder / "xid").exists())
    daemon.restart(15)
    assert server.seen("--gpus", 2) == ["GPU-b", "GPU-c"]
    assert server.gpus()["GPU-a"]["state"] == "drained"
    daemon.run("xtprocadmin", "-g", "GPU-a", "-k", "s", "up")
    assert len(server.seen("--gpus", 3)) == 3


def test_a_drain_and_a_holder_follow_the_uuid_when_the_numbers_change(make_server):
    server = make_server(FOUR[:2])
    daemon = server.daemon
    job = server.compute("--gpus", "t4")
    shown = daemon.run("xtprocadmin", "--gpu", 0, "-k", "s", "admindown", "-r", "its fan").stdout
    assert "drained by root" in shown or "its fan" in shown
    lines = (server.folder / "gpus").read_text()
    server.write("gpus", f"GPU-new Tesla_T4 GPU-new 9 1 {1 << 30} 0 0\n{lines}")
    daemon.restart()
    assert [gpu["state"] for gpu in daemon.view()["gpus"]] == ["free", "drained", "held"]
    assert daemon.app(job.apid)["gpus"] == [2]
    assert "there is no GPU '7'" in daemon.run("xtprocadmin", "-g", 7, check=False).stderr


def test_a_hung_driver_stalls_only_those_that_need_it(make_server):
    server = make_server(ONE, boot=False)
    server.write("hang")
    daemon = server.daemon.boot()
    job = daemon.launch("--gpus", 1, server.program)
    assert "has not answered" in daemon.app(job.apid)["reason"]
    assert server.seen() == []
    server.remove("hang")
    assert job.finish().stdout == "GPU-b\n"
    server.write("hang")
    server.wait_state("GPU-b", "unseen")
    assert "does not answer" in daemon.run("psview").stdout
    server.remove("hang")
    assert server.seen("--gpus", 1) == ["GPU-b"]


def test_queued_jobs_outlast_a_driver_that_does_not_work(make_server):
    server = make_server(ONE)
    daemon = server.daemon
    job = daemon.detach("--hold", "--gpus", 1, "--output", "out", server.program)
    server.write("fail.Init", 18)
    daemon.restart()
    daemon.psmgr(f"release {job}")
    assert "version mismatch" in daemon.aprun("--gpus", 1, "true", check=False).stderr
    assert daemon.job(job)["state"] == "waiting"
    server.remove("fail.Init")
    assert daemon.apwait(job) == 0
    assert (daemon.scratch / "out").read_text().startswith("GPU-b\n")


@pytest.mark.asan
def test_a_gpu_that_a_colleague_computes_on_is_not_given_out(make_server):
    server = make_server(FOUR[:2])
    daemon = server.daemon
    server.bypass(1, 5, "name=Xorg")
    colleague = server.bypass(0, 50, "name=train")
    assert server.wait_state("GPU-b", "outside")["outside"][0]["pid"] == colleague.pe
    assert f"process {colleague.pe} (train) of" in daemon.run("psview").stdout
    assert server.seen("--gpus", 1) == ["GPU-d"]
    job = daemon.launch("--gpus", "a100", server.program)
    assert "1 used outside psched" in daemon.app(job.apid)["reason"]
    colleague.kill()
    assert job.finish().stdout == "GPU-b\n"
    server.write("procs/999999999", "GPU-b 1 1 0")
    assert server.wait_state("GPU-b", "outside")["outside"][0]["user"] == ""


PYNVML = """
import json, sys, pynvml as nv
nv.nvmlInit()
gpu, other = (nv.nvmlDeviceGetHandleByIndex(index) for index in (0, 1))
instance = nv.nvmlDeviceGetMigDeviceHandleByIndex(other, 3)
memory = nv.nvmlDeviceGetMemoryInfo(gpu, nv.nvmlMemory_v2)
event = nv.nvmlEventSetWait_v2(nv.nvmlEventSetCreate(), 0)
print(json.dumps([
    nv.nvmlDeviceGetCount(), nv.nvmlDeviceGetUUID(gpu), nv.nvmlDeviceGetMinorNumber(gpu),
    nv.nvmlDeviceGetPciInfo(gpu).busId, (memory.total - memory.reserved) >> 20, memory.used >> 20,
    nv.nvmlDeviceGetUtilizationRates(gpu).gpu, nv.nvmlDeviceGetUUID(instance), event.eventData,
    [(it.pid, it.usedGpuMemory >> 20) for it in nv.nvmlDeviceGetComputeRunningProcesses(gpu)],
    [(it.pid, it.smUtil) for it in nv.nvmlDeviceGetProcessUtilization(gpu, 0)]]))
"""


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_nvidias_own_client_reads_the_stand_in_as_psched_does(make_server):
    prefix = BUILD / "conda/pynvml"
    if not any(prefix.rglob("pynvml.py")):
        made = subprocess.run(["micromamba", "create", "-yq", "-p", prefix, "--override-channels",
                               "-c", "conda-forge", "nvidia-ml-py"], capture_output=True, text=True)
        if made.returncode != 0:
            pytest.skip(f"micromamba cannot install nvidia-ml-py: {made.stderr[-300:]}")
    server = make_server(WITH_MIG, boot=False)
    pids = sorted(server.bypass(1, 30).pe for _ in range(2))
    server.write("xid", "GPU-b 79")
    said = server.daemon.run(prefix / "bin/python", "-c", PYNVML).stdout
    assert json.loads(said) == [2, "GPU-b", 5, "00000000:3B:00.0", 40960, 200, 60, "MIG-2", 79,
                                [[pid, 100] for pid in pids], [[pid, 30] for pid in pids]]
