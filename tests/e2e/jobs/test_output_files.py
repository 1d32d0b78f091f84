"""No job's output replaces another's."""

import shutil

import pytest

from harness import wait_until
from slurm_commands import Slurm

pytestmark = pytest.mark.asan


def outputs(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.out")}


def say(daemon, word, *options, **where):
    job = daemon.detach(*options, "echo", word, **where)
    assert daemon.apwait(job) == 0
    return job


def test_a_users_daemons_share_their_ids(make_daemon):
    one, other = make_daemon(), make_daemon(boot=False)
    other.stored, other.scratch = one.stored, one.scratch
    other.boot()
    held = one.detach("--hold", "--array", "1-5", "true")
    ids = [say(daemon, "word") for daemon in (other, one, other)]
    assert held + 5 < ids[0] < ids[1] < ids[2]
    assert outputs(one.scratch) == {f"psched-{job}.out": "word\n" for job in ids}


def test_ids_go_on_after_a_reboot_when_every_job_is_forgotten(daemon):
    first = say(daemon, "first")
    daemon.lose_power()
    for file in daemon.stored.glob("*/jobs.db*"):
        file.unlink()
    assert say(daemon.boot(), "second") > first


@pytest.mark.parametrize("options, name, earlier", [
    ((), "psched-1.out", "psched-1.earlier-{}.out"),
    (("--array", "4"), "psched-1_4.out", "psched-1_4.earlier-{}.out"),
    (("--output", "%j/log.out", "--error", "./%A/log.out"), "1/log.out", "1/log.earlier-{}.out")])
def test_output_is_set_aside_when_an_id_comes_again(daemon, options, name, earlier):
    for word in ("first", "second", "third"):
        assert say(daemon, word, *options) == 1
        daemon.lose_power()
        for kept in daemon.stored.iterdir():
            shutil.rmtree(kept) if kept.is_dir() else kept.unlink()
        daemon.boot()
    assert outputs(daemon.scratch) == {
        earlier.format(1): "first\n", earlier.format(2): "second\n", name: "third\n"}


def test_batch_jobs_with_one_id_on_two_hosts_keep_their_output_apart(make_daemon):
    hosts = make_daemon(), make_daemon()
    home = hosts[0].scratch
    for count, host in enumerate(hosts, 1):
        Slurm(host).run("sbatch", "--wrap",
                        f"until [ -e go ]; do sleep 0.02; done; echo {count}", cwd=home)
        wait_until(lambda: len(outputs(home)) == count)
    (home / "go").touch()
    assert [host.apwait(1) for host in hosts] == [0, 0]
    assert outputs(home) == {"slurm-1.earlier-1.out": "1\n", "slurm-1.out": "2\n"}


def test_a_name_without_an_id_is_the_users_to_reuse(daemon):
    for word in ("first", "second"):
        say(daemon, word, "--output", "mine.out")
    assert outputs(daemon.scratch) == {"mine.out": "second\n"}
