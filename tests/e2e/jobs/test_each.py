"""aprun --each, its progress bar, and what a job tells its owner."""

import os
import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.asan

NAMES = ["a b.txt", "$(touch hit);'x", "dir/ü%j.tar.gz", "-n", " {} "]


def listed(daemon, content):
    (daemon.scratch / "list").write_bytes(content)
    return "--each", "list"


@pytest.mark.parametrize("content", [
    "\n".join(NAMES).encode(),
    ("\r\n".join(NAMES) + "\r\n\r\n").encode("utf-8-sig"),
    ("\n \n" + "\r".join(NAMES)).encode(),
    "\r\n".join(NAMES).encode("utf-16")], ids=["plain", "windows", "mac", "utf-16"])
def test_a_line_is_one_argument_however_the_list_was_saved(daemon, content):
    done = daemon.aprun(*listed(daemon, content), "printf", r"<%s>\n")
    assert (done.stdout, done.stderr) == ("".join(f"<{name}>\n" for name in NAMES), "")
    assert not (daemon.scratch / "hit").exists()


def test_names_may_end_in_nul_and_have_any_bytes(daemon):
    daemon.aprun("--each", "-", "-0", "touch", "{}", input=b"a\nb\0\xff\0")
    assert sorted(os.listdir(bytes(daemon.scratch))) == [b"a\nb", b"\xff"]


def test_placeholders_stand_in_arguments_and_output_names(daemon):
    job = daemon.detach("--each", "-", "--output", "out/{/.}.log", "echo", "{#}", "{.}", "x{/}",
                        "{//}", "${}", input="in.d/a.fa\nb%j\n")
    assert daemon.apwait(job) == 0
    assert {file.name: file.read_text() for file in (daemon.scratch / "out").iterdir()} == {
        "a.log": "1 in.d/a xa.fa in.d ${}\n", "b%j.log": "2 b%j xb%j . ${}\n"}


def test_a_long_list_comes_back_whole_and_in_order(daemon):
    lines = [f"{number}{'x' * 1000}" for number in range(1500)]
    done = daemon.aprun("--each", "-", "sh", "-c", 'echo "$1"; echo "$1"', "sh", "{}",
                        input="\n".join(lines), timeout=90, env={"TMPDIR": str(daemon.scratch)})
    assert done.stdout.split() == [line for line in lines for _ in range(2)]
    assert not list(daemon.scratch.iterdir())


def test_outputs_of_one_name_are_all_kept(daemon):
    daemon.aprun("--each", "-", "--output", "{/}.log", "echo", input="a/x\nb/x\n")
    assert sorted((daemon.scratch / "x.log").read_text().split()) == ["a/x", "b/x"]


@pytest.mark.parametrize("words, text, said", [
    (("sh", "-ec", "echo {}"), "a", "make it an argument"),
    (("env", "bash", "-c", "echo {/}"), "a", "make it an argument"),
    (("--output", "{.}.txt", "cat"), "a.txt", "would write its output over"),
    (("echo",), "a\0b", "give --null"),
    (("echo",), "x" * 70_000, "has over 64"),
    (("--detach", "echo"), "\n", "has no lines"),
    (("--array", "1-2", "echo"), "a", "cannot go together"),
    (("--notify", "true", "--mail-type", "often", "echo"), "a", "'often' is not")],
    ids=range(8))
def test_what_would_go_wrong_is_refused(daemon, words, text, said):
    refused = daemon.aprun(*listed(daemon, text.encode()), *words, check=False)
    assert refused.returncode == 1 and said in refused.stderr


def test_the_last_line_counts_the_endings_and_names_the_first_failures(daemon):
    done = daemon.aprun("--each", "-", "test", "{}", "-lt", "5", input="\n".join("123456789"),
                        check=False)
    assert done.returncode == 1
    assert done.stderr == ("aprun: job 1 failed with status 1; 4 completed, 5 failed: "
                           "1_5 (5), 1_6 (6), 1_7 (7), ...\n")


def test_a_terminal_gets_a_bar_and_ctrl_c_ends_the_job(daemon):
    listed(daemon, b"0.1\n" * 1000)
    shell = daemon.terminal("aprun", "--each", "list", "--throttle", 2, "sleep",
                            env={"TMPDIR": str(daemon.scratch)})
    shell.expect(r"\[\.{16}\] \d+/1000 done, [12] running; ends in \S+, at \d\d:\d\d")
    shell.type("\x03")
    assert shell.finish(check=False).returncode == -signal.SIGINT
    assert daemon.job(1)["state"] == "cancelled"
    assert os.listdir(daemon.scratch) == ["list"]


def test_apwait_has_the_same_bar(daemon):
    job = daemon.detach("--hold", "--array", "1-3", "true")
    shell = daemon.terminal("apwait", job)
    shell.expect("0/3 done; it is held")
    daemon.psmgr(f"release {job}")
    shell.expect(f"job {job} completed; 3 completed")


def test_a_reader_that_leaves_ends_the_job(daemon):
    first = daemon.run("sh", "-c", "seq 200000 | aprun --each - echo | head -1")
    assert (first.stdout, first.stderr) == ("1\n", "")
    assert daemon.job(1)["state"] == "cancelled"


def test_the_owner_is_told_once_of_each_life_of_an_array(daemon):
    tell = 'echo $PSCHED_JOB_EVENT $PSCHED_JOB_ID "$PSCHED_JOB_NAME" $PSCHED_JOB_STATUS >>told'
    job = daemon.detach("--array", "1-3", "--name", "$(x)", "--notify", tell, "--mail-type", "ALL",
                        "sh", "-c", "until [ -e told ]; do sleep 0.02; done; [ -e mended ]")

    def await_told(*lines):
        told = daemon.scratch / "told"
        wait_until(lambda: told.exists() and told.read_text().splitlines() == list(lines),
                   what=lambda: told.read_text())
    await_told(f"begin {job} $(x)", f"fail {job} $(x) 1")
    wait_until(lambda: not daemon.apps())
    assert "tell-" not in daemon.run("psview", "--jobs").stdout
    (daemon.scratch / "mended").touch()
    daemon.psmgr(f"requeue {job} failed")
    await_told(f"begin {job} $(x)", f"fail {job} $(x) 1", f"end {job} $(x) 0")


def test_mail_goes_through_a_stand_in_for_sendmail(daemon):
    sendmail = daemon.scratch / "sendmail"
    sendmail.write_text('#!/bin/sh\n{ echo "$@"; cat; } >part; mv part mail\n')
    sendmail.chmod(0o755)
    env = {"PATH": f"{daemon.scratch}:{daemon.environment()['PATH']}"}
    refused = daemon.aprun("--detach", "--mail-user", "|cat", "true", env=env, check=False)
    assert "not a mail address" in refused.stderr
    job = daemon.detach("--mail-user", "ann@example.org", "--mail-type", "fail", "--name",
                        "a\nBcc: x", "false", env=env)
    wait_until((daemon.scratch / "mail").exists)
    lines = (daemon.scratch / "mail").read_text().splitlines()
    assert lines[:2] == ["-oi -- ann@example.org", "To: ann@example.org"]
    assert lines[2].startswith(f"Subject: psched job {job} (a\\x0aBcc: x) on ")
    assert lines[-1] == f"job {job} failed with status 1"
