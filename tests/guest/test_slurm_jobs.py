"""What Slurm's jobs need of cgroup v2, of several NUMA nodes and of CRIU."""

from pathlib import Path

from checkpoints import wait_stored
from harness import wait_until
from slurm_commands import Slurm


def test_the_kernel_too_kills_only_the_process_that_outgrows_mem(daemon):
    slurm = Slurm(daemon)
    # With no daemon, whose own look at the memory could come first.
    job = slurm.submit("echo up; read go <fifo; tail /dev/zero; echo status $? >fifo",
                       "-H", "--mem=30")
    daemon.run("mkfifo", "fifo")
    slurm.run("scontrol", "release", job)
    slurm.wait_text(f"slurm-{job}.out", "up")
    daemon.stop()
    assert daemon.run("sh", "-c", "echo >fifo; cat fifo").stdout == "status 137\n"
    daemon.boot()
    slurm.wait_states(job, "OUT_OF_MEMORY")


def test_steps_divide_cpus_that_span_nodes(daemon):
    slurm = Slurm(daemon)
    slurm.submit("srun -n2 nproc; srun -n1 -c5 nproc", "-W", "-n2", "-c3", "-o", "log")
    assert slurm.read("log").split() == ["3", "3", "5"]


def test_a_job_comes_back_with_its_script_its_steps_and_its_signal(make_saver):
    slurm = Slurm(make_saver())
    (slurm.scratch / "job").write_text(
        "#!/bin/bash\n#SBATCH -t 60 --signal=B:USR2@30 -o log\necho $0\n"
        "srun -l sh -c 'echo up; until [ -e go ]; do sleep 0.2; done; echo first' &\n"
        "until grep -q up log; do sleep 0.2; done; srun echo second; wait\n"
        "cmp $0 job && test -x $0\n")
    job = slurm.run("sbatch", "--parsable", "job").stdout.strip()
    slurm.wait_text("log", "step creation temporarily disabled")
    script = Path(slurm.read("log").split()[0])
    slurm.daemon.psmgr(f"checkpoint {job} stop")
    wait_stored(slurm.daemon, int(job))
    wait_until(lambda: not script.exists(), what="the script to go with its runner")
    slurm.daemon.psmgr(f"restart {job}")
    (slurm.scratch / "go").touch()
    slurm.wait_states(job, "COMPLETED")
    assert "0: first\n" in slurm.read("log") and "second\n" in slurm.read("log")
    assert slurm.accounts(job, "State") == ["COMPLETED"] * 4
    wait_until(lambda: not script.parent.exists(), what="the script's folder to go")
