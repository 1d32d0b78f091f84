"""A full or read-only disk, or its submitter's ulimit, fails no waiting task."""

import contextlib
import sqlite3
import subprocess

import pytest

from gangs import history
from harness import wait_until
from slurm_commands import Slurm

ANN = 61_001
RECORD = ("sh", "-c", "echo $PSCHED_ARRAY_INDEX")


@contextlib.contextmanager
def small_disk(folder):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m,mode=755", "psched", folder]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small file system")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def full(folder):
    with contextlib.suppress(OSError):
        (folder / "filler").write_bytes(bytes(2 << 20))
    yield "No space left"
    (folder / "filler").unlink()


@contextlib.contextmanager
def read_only(folder):
    subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
    yield "Read-only"
    subprocess.run(["mount", "-o", "remount,rw", folder], check=True)


@pytest.mark.root
@pytest.mark.parametrize("trouble", [full, read_only])
@pytest.mark.parametrize("disk", ["stored", "scratch"])
def test_tasks_wait_until_the_disk_can_be_written(make_daemon, disk, trouble):
    daemon = make_daemon(boot=False)
    folder = getattr(daemon, disk)
    with small_disk(folder):
        job = daemon.boot().detach("--hold", "--array", "1-6", *RECORD)
        with trouble(folder) as cause:
            daemon.psmgr(f"release {job}")
            wait_until(lambda: cause in daemon.job(job)["reason"], what=lambda: daemon.job(job))
        assert daemon.apwait(job) == 0
        assert {file.name: file.read_text() for file in daemon.scratch.iterdir()} == {
            f"psched-{job}_{index}.out": f"{index}\n" for index in range(1, 7)}
        assert len(history(daemon)) == 6
        daemon.stop()


@pytest.mark.root
def test_a_task_that_ends_on_a_full_disk_without_a_daemon_keeps_its_status(make_daemon):
    daemon = make_daemon(boot=False)
    with small_disk(daemon.stored):
        script = ": >ran; until [ -e go ]; do sleep 0.02; done; exit 4"
        job = daemon.boot().detach("sh", "-c", script)
        wait_until((daemon.scratch / "ran").exists)
        # So that the next note begins a new page.
        with open(daemon.directory / "queue" / f"{job}.notes", "a") as notes:
            notes.write("\n" * (4096 - notes.tell()))
        with full(daemon.stored):
            daemon.kill()
            (daemon.scratch / "go").touch()
            wait_until(lambda: not daemon.processes(), what="the job and the guardian to end")
        assert daemon.boot().apwait(job) == 4
        daemon.stop()


@pytest.mark.parametrize("option, value", [
    ("-f", 1), ("-n", 10), ("-v", 30_000), ("-d", 4000), ("-s", 256), ("-t", 1),
    pytest.param("-u", 1, marks=pytest.mark.root)])
def test_a_ulimit_holds_for_the_program_and_not_for_its_runner(daemon, option, value):
    submit = f"ulimit {option} {value}; exec aprun --detach --array 1-20 bash -c 'ulimit {option}'"
    job = int(daemon.run("bash", "-c", submit, uid=ANN if option == "-u" else None).stdout)
    assert daemon.apwait(job) == 0, daemon.job(job)
    assert [file.read_text() for file in daemon.scratch.glob("*.out")] == [f"{value}\n"] * 20


def test_a_batch_script_needs_no_room_within_the_ulimits(daemon):
    submit = "ulimit -n 20 -f 1; sbatch --parsable --wrap \"ulimit -n #$(printf %02000d 0)\""
    job = int(Slurm(daemon).run("bash", "-c", submit).stdout)
    assert daemon.apwait(job) == 0
    assert (daemon.scratch / f"slurm-{job}.out").read_text() == "20\n"


@pytest.mark.root
def test_a_personal_daemon_runs_an_array_within_the_file_size_that_it_has_inherited(make_daemon):
    daemon = make_daemon(boot=False, uid=ANN)
    submit = "ulimit -f 64; aprun --detach --array 1-400 -m 20 --output /dev/null true"
    job = int(daemon.run("bash", "-c", submit, uid=ANN).stdout)
    assert daemon.apwait(job, uid=ANN) == 0
    daemon.psmgr("shutdown", uid=ANN)
    wait_until(lambda: not daemon.processes())
    assert daemon.job(job, uid=ANN)["counts"]["completed"] == 400
    assert not list(daemon.stored.glob("*/*.notes*"))


def test_the_journal_stays_small_while_the_database_is_locked(daemon):
    with contextlib.closing(sqlite3.connect(daemon.directory / "psched.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        # With -m each task is an application.
        job = daemon.detach("--array", "1-1200", "-m", 20, "--output", "/dev/null", "true")
        assert daemon.apwait(job, timeout=180) == 0
        assert len(list((daemon.directory / "apteams").iterdir())) < 1100
    wait_until(lambda: not list((daemon.directory / "apteams").glob("[0-9]*")), 30)
    assert len(history(daemon)) == 1200
