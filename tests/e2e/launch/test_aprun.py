"""aprun as a launcher: environment, streams, exit statuses, and what is left behind."""

import hashlib
import os
import random
import re
import resource
import signal
import subprocess

import pytest

from harness import alive, children, wait_until

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")

RESOURCES = (r"Application (\d+) resources: "
             r"utime ~\d+s, stime ~\d+s, Rss ~\d+, inblocks ~\d+, outblocks ~\d+\n")
# Prints the pid of a child that has left the PE's session and lost its parent.
ESCAPE = "(setsid sh -c 'echo $$; exec sleep 600' &)"


def test_each_pe_is_bound_and_told_who_it_is(daemon, backend):
    ran = daemon.aprun("-n", 2, "sh", "-c", """echo $ALPS_APP_PE $ALPS_APP_DEPTH $OMP_NUM_THREADS \
        $ALPS_APP_ID $(grep Cpus_allowed_list /proc/self/status | cut -f2)""")
    lines = ran.stdout.splitlines()
    apid = re.fullmatch(RESOURCES, ran.stderr)[1]
    first, second = sorted(line.split() for line in lines)
    assert [first[:4], second[:4]] == [["0", "1", "1", apid], ["1", "1", "1", apid]]
    assert int(first[4]) != int(second[4])


def test_omp_num_threads_is_set_only_for_a_pe_that_may_see_more_cpus(daemon):
    def threads(*flags, **env):
        return daemon.aprun("-q", *flags, "sh", "-c", "echo ${OMP_NUM_THREADS-unset}",
                            env=env).stdout.strip()

    assert threads("-d", 2) == "unset"
    assert threads() == threads("-cc", "none") == "1"
    assert threads("-d", 2, OMP_NUM_THREADS=5) == threads(OMP_NUM_THREADS=5) == "5"


def test_a_pe_inherits_what_it_would_without_aprun(daemon):
    probe = ("sh", "-c", "grep -E 'SigBlk|SigIgn|Umask' /proc/self/status; ulimit -n; "
             "cut -d' ' -f6 /proc/self/stat")
    script = 'trap "" HUP; ulimit -Sn 300; "$@"; echo; aprun -q "$@"'
    alone, launched = daemon.run("sh", "-c", script, "sh", *probe).stdout.split("\n\n")
    assert launched == alone + "\n"


def test_stdin_goes_whole_to_pe_0_alone(daemon, backend):
    data = random.Random(1).randbytes(20 << 20)
    out = daemon.aprun("-q", "-n", 2, "sh", "-c", "echo $ALPS_APP_PE $(md5sum)", input=data).stdout
    assert sorted(out.splitlines()) == [
        f"{pe} {hashlib.md5(read).hexdigest()} -" for pe, read in enumerate((data, b""))]


def test_closed_streams_do_no_harm(daemon):
    assert daemon.run("sh", "-c", "aprun -n 2 cat <&- >&- 2>&-; echo $?").stdout == "0\n"


@pytest.mark.parametrize("flags", ["", "-T"])
def test_no_output_is_lost_through_a_pipeline(daemon, backend, flags):
    line = f"aprun -q {flags} -n 2 seq 200000 | aprun -q wc -l"
    assert daemon.run("sh", "-c", line).stdout == "400000\n"


@pytest.mark.parametrize("flags", ["", "-T"])
def test_a_writer_ends_when_its_reader_does(daemon, flags):
    assert daemon.run("sh", "-c", f"aprun -q {flags} yes | aprun -q head -1").stdout == "y\n"


def test_sync_output_keeps_lines_whole(daemon):
    script = "for i in $(seq 500); do printf a$ALPS_APP_PE; printf b; echo c; done; printf end"
    lines = daemon.aprun("-q", "-T", "-n", 2, "sh", "-c", script).stdout.splitlines()
    assert sorted(lines) == ["a0bc"] * 500 + ["a1bc"] * 500 + ["endend"]


def test_sync_output_reports_a_full_disk(daemon):
    with open("/dev/full", "w") as full:
        result = daemon.aprun("-T", "echo", "hi", stdout=full, check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_make_runs_in_parallel(daemon):
    # Each recipe waits for the other, so one job at a time would never end.
    (daemon.scratch / "Makefile").write_text(
        "all: a b\n"
        "a:\n\t@mkfifo meet; touch made; echo met > meet\n"
        "b:\n\t@until [ -e made ]; do :; done; cat meet\n")
    assert daemon.aprun("-q", "-d", 2, "make", "-sj2").stdout == "met\n"


def test_the_status_is_the_largest(daemon, backend):
    result = daemon.aprun("-n", 2, "sh", "-c", "exit $((4 - ALPS_APP_PE))", check=False)
    assert result.returncode == 4
    assert re.search(r"^Application \d+ exit codes: 3, 4$", result.stderr, re.MULTILINE)


def test_a_failing_pe_ends_the_rest_which_do_not_count(daemon, backend):
    result = daemon.aprun("-q", "sleep", 600, ":", "sh", "-c", "exit 3", check=False)
    assert result.returncode == 3
    assert result.stderr == "aprun: PE 1 exited with status 3; ending the other PE\n"


def test_a_pe_that_ignores_sigterm_is_ended_all_the_same(daemon):
    result = daemon.aprun("sh", "-c", "trap '' TERM; touch deaf; sleep 600", ":",
                          "sh", "-c", "until [ -e deaf ]; do :; done; kill -SEGV $$", check=False)
    assert result.returncode == 128 + signal.SIGSEGV
    assert "PE 1 was killed by signal 11" in result.stderr
    assert "exit signals: Segmentation fault\n" in result.stderr


def test_a_pe_that_succeeds_ends_nobody(daemon):
    assert daemon.aprun("-q", "true", ":", "sh", "-c", "sleep 0.6; echo on").stdout == "on\n"


def test_what_cannot_run_is_named(daemon):
    (daemon.scratch / "data").touch()
    (daemon.scratch / "orphan").write_text("#!/no/such/shell\n")
    (daemon.scratch / "orphan").chmod(0o755)
    for line, words in ((["nosuch"], "nosuch: it is not found in PATH"),
                        (["true", ":", "./nosuch"], "./nosuch: No such file"),
                        (["./data"], "Permission denied"),
                        (["/tmp"], "Is a directory"),
                        (["--wdir", "nowhere", "true"], "cannot work in nowhere"),
                        (["-n", 2, "./orphan"], "interpreter"),
                        (["-n", "two", "true"], "-n: "),
                        (["-n", 100000, "true"], "host")):
        result = daemon.aprun("-q", *line, check=False)
        assert (result.returncode, result.stdout) == (1, ""), line
        assert words in result.stderr and result.stderr.count("\n") == 1, result.stderr
    wait_until(lambda: not daemon.apps())


def test_only_the_kernel_says_that_aprun_is_inside_an_application(daemon, backend):
    show = ["-q", "printenv", "ALPS_APP_ID"]
    assert daemon.aprun("-q", "env", "-u", "ALPS_APP_ID", "aprun", *show).stdout == "1\n"
    assert daemon.aprun(*show, env={"ALPS_APP_ID": 1}).stdout == "2\n"


def test_an_escaped_child_goes_with_the_application(daemon, backend):
    result = daemon.aprun("-q", "sh", "-c", f"{ESCAPE} | head -1")
    assert not alive(int(result.stdout))


@pytest.mark.parametrize("victim", ["aprun", "aprun without a daemon", "shepherd"])
def test_nothing_survives_kill_9(daemon, backend, victim):
    job = daemon.launch("-q", "sh", "-c", f"{ESCAPE}; sleep 600")
    doomed = [int(job.wait_output(r"^\d+$")[0]), *daemon.pids(job.apid), *children(job.pid)]
    if victim != "aprun":
        daemon.kill()
    os.kill(doomed[-1] if victim == "shepherd" else job.pid, signal.SIGKILL)
    assert job.finish(check=False).returncode == (137 if victim == "shepherd" else -9)
    wait_until(lambda: not any(map(alive, doomed)), what="the application to die")
    if victim != "aprun":
        daemon.boot()
    daemon.wait_gone(job.apid)


def test_the_closing_line_counts_nothing_from_before_exec(daemon):
    script = "dd if=/dev/zero of=/dev/null bs=100M count=1; exec aprun true"
    assert 0 < int(re.search(r"Rss ~(\d+)", daemon.run("sh", "-c", script).stderr)[1]) < 90_000


def test_children_from_before_exec_are_left_alone(daemon):
    job = daemon.start("sh", "-c", "sleep 600 & echo $!; exec aprun -q sh -c 'kill -9 0'",
                       stderr=subprocess.DEVNULL)
    assert job.finish(check=False).returncode == 137
    bystander = int(job.out)
    assert alive(bystander)
    os.kill(bystander, signal.SIGKILL)


def test_a_posted_application_says_once_that_the_daemon_is_down(make_daemon):
    daemon = make_daemon(settings={"/Gang/CpuOversubscription": 1})
    holder = daemon.launch("-d", len(os.sched_getaffinity(0)), "sleep", 600)
    daemon.pids(holder.apid)
    waiter = daemon.launch("printenv", "ALPS_APP_ID", env={"APRUN_RESOURCES": "none"})
    daemon.kill()
    waiter.wait_output("daemon is down")
    holder.terminate()
    assert holder.finish(check=False).returncode == -signal.SIGTERM
    daemon.boot()
    result = waiter.finish()
    assert result.stdout.startswith(f"{waiter.apid}\n") and result.stderr.count("\n") == 1


@pytest.mark.parametrize("where", ["stdout", "stderr", "none"])
def test_the_closing_line_goes_where_it_is_told(daemon, where):
    result = daemon.aprun("true", env={"APRUN_RESOURCES": where})
    for stream in ("stdout", "stderr"):
        assert re.fullmatch(RESOURCES if stream == where else "", getattr(result, stream))


@pytest.mark.parametrize("options", [(), ("-T",), ("-D", 1)])
def test_standard_output_has_the_pes_bytes_and_no_others(daemon, options):
    assert daemon.aprun(*options, "-n", 2, "printf", "ab").stdout == "abab"


def test_output_without_a_newline_cuts_into_no_other_pes_line(daemon):
    result = daemon.aprun("-T", "sh", "-c", "printf end; exec >&-; touch closed", ":",
                          "sh", "-c", "until [ -e closed ]; do sleep 0.01; done; echo line")
    assert result.stdout == "line\nend"


def test_a_colon_can_be_an_argument(daemon):
    cut = ("cut", "-d", ":", "-f", 2)
    assert daemon.aprun("-q", "--one-program", *cut, input="a:b\n").stdout == "b\n"
    for line in (cut, ("echo", ":"), ("echo", ":", "nosuch")):
        assert "give --one-program" in daemon.aprun(*line, check=False).stderr


@pytest.mark.parametrize("option, joint", [("-L", ","), ("-E", ","), ("-cc", ","), ("-cc", ":")])
@pytest.mark.parametrize("last", ["0", "0-", "!"])
def test_a_huge_list_is_answered_quickly_and_briefly(daemon, option, joint, last):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    result = daemon.aprun(option, joint.join(["0-65535"] * 12000 + [last]), "true", check=False)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 0.5
    assert result.returncode in (0, 1) and len(result.stderr) < 300
