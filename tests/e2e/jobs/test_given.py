"""A detached job gets what it was given: its input, and the bytes of its names and variables."""

import os
import random
import subprocess

import pytest

from slurm_commands import Slurm

# Not UTF-8, a percent sign, a newline and a no-break space.
ODD = os.fsdecode(b"caf\xe9 %j\n\xc2\xa0")


def submit(daemon, script, **options):
    """Runs a shell's line that submits jobs, and waits for them."""
    result = Slurm(daemon).run("bash", "-c", script, **options)
    for job in result.stdout.split():
        daemon.psmgr(f"release {job}")
        assert daemon.apwait(job) == 0
    return result.stderr


DETACH = "aprun --detach --hold --output out"


@pytest.mark.parametrize("line", [
    f"{DETACH} cat <in; rm in",
    f"cat in | {DETACH} cat",
    f"(sleep 1.5; cat in) | {DETACH} cat",
    f"{DETACH} cat < <(cat in)",
    f"cat in | (sleep 0.3; {DETACH} cat; true)",
    "sbatch -H --parsable -o out --wrap cat <in; rm in",
    "cat in | sbatch -H --parsable -o out --wrap 'srun cat'"])
def test_redirected_input_is_kept_for_the_job(daemon, line):
    data = random.Random(1).randbytes(30_000)
    (daemon.scratch / "in").write_bytes(data)
    assert submit(daemon, line) == ""
    assert (daemon.scratch / "out").read_bytes() == data


def test_each_task_reads_a_large_file_from_where_it_was_given(daemon):
    data = random.Random(2).randbytes(3 << 20)
    (daemon.scratch / ODD).write_bytes(data)
    with open(daemon.scratch / ODD, "rb", buffering=0) as file:
        file.seek(100)
        job = daemon.detach("--array", "1-2", "--output", "out.%a", "cat", stdin=file)
    assert daemon.apwait(job) == 0
    assert [(daemon.scratch / f"out.{task}").read_bytes() == data[100:] for task in (1, 2)] == [
        True, True]


@pytest.mark.parametrize("feed", ["{} <list", "cat list | {}"])
def test_a_loop_keeps_the_lines_that_it_has_yet_to_read(daemon, feed):
    (daemon.scratch / "list").write_text("a\nb\nc\n")
    submit(daemon, feed.format("while read x; do aprun --detach --hold touch $x; done"))
    assert all((daemon.scratch / name).exists() for name in "abc")


def test_a_pipe_with_too_much_is_refused(daemon):
    result = daemon.run("sh", "-c", "yes | aprun --detach cat", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "<FILE" in result.stderr


def test_an_input_that_stays_open_and_empty_holds_nothing_up(daemon):
    command = daemon.start("aprun", "--detach", "cat", stdin=subprocess.PIPE)
    assert command.wait(30) == 0 and "the job gets none" in command.err
    assert daemon.apwait(int(command.out)) == 0


def test_odd_bytes_reach_the_job_and_its_files(daemon):
    folder = daemon.scratch / ODD
    folder.mkdir()
    script = 'printf "%s|" "$1" "$ODD" "$PSCHED_JOB_NAME" "${PWD##*/}" >seen; echo fine'
    job = daemon.detach("--hold", "--name", ODD, "--output", "%x.out", "sh", "-c", script, "sh",
                        ODD, cwd=folder, env={"ODD": ODD})
    daemon.restart()
    daemon.psmgr(f"release {job}")
    assert daemon.run("apwait", "-f", job).stdout == "fine\n"
    assert (folder / "seen").read_bytes() == os.fsencode(f"{ODD}|" * 4)
    assert (folder / f"{ODD}.out").read_text() == "fine\n"


def test_a_label_does_not_break_a_long_line(daemon):
    line = Slurm(daemon).run("srun", "-l", "printf", "%0200000d\n", 0)
    assert line.stdout == "0: " + "0" * 200_000 + "\n"
