"""Signals and terminals: forwarding, Ctrl-C, Ctrl-Z, prompts and background jobs."""

import fcntl
import os
import re
import signal
import sys
import termios
import time

import pytest

from harness import makes_progress, wait_until

CPUS = len(os.sched_getaffinity(0))
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
# What is typed ahead of the prompt is echoed before it, and the output then follows on its line.
PROMPT = r"\$ $"
FORWARDED = [signal.Signals[f"SIG{name}"]
             for name in "HUP INT QUIT TERM ABRT USR1 USR2 URG WINCH".split()]

# Busy, so that it needs slices. The kernel writes one byte for each signal that it delivers.
COUNTER = (sys.executable, "-Sc", """
import os, signal
reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
for number in signal.valid_signals() - {9, 19, 20, 21, 22}:
    signal.signal(number, lambda *_: None)
print("ready", flush=True)
while True:
    try:
        os.write(1, b"got %d\\n" % os.read(reader, 1)[0])
    except BlockingIOError:
        pass
""")


def received(job):
    """A line counts once it has its newline: the last may be half written."""
    return [int(number) for number in re.findall(r"^got (\d+)\n", job.out, re.MULTILINE)]


def wait_received(job, number):
    wait_until(lambda: number in received(job), what=lambda: f"{number!r} in {job.out!r}")


def freeze_behind_another(daemon, apid):
    """With a slice far longer than the test."""
    daemon.psmgr("set /Gang/SliceMs 60000")
    daemon.psmgr("set /Gang/StrictTurns true")
    daemon.launch("-d", CPUS, "spin")
    daemon.wait_state(apid, "waiting")


def only_app(daemon):
    return wait_until(daemon.apps, what="the application")[0]["apid"]


def test_each_signal_arrives_once(daemon, backend):
    job = daemon.launch("-q", *COUNTER)
    job.wait_output("ready")
    for number in FORWARDED:
        os.killpg(job.pid, number)
        wait_received(job, number)
    assert received(job) == FORWARDED


def test_a_signal_reaches_a_gang_that_waits_for_its_slice(daemon, backend):
    job = daemon.launch("-q", "-d", CPUS, *COUNTER)
    job.wait_output("ready")
    freeze_behind_another(daemon, job.apid)
    job.send_signal(signal.SIGUSR1)
    wait_received(job, signal.SIGUSR1)
    if backend != "signals":
        assert received(job) == [signal.SIGUSR1]


def test_a_pe_that_has_left_the_process_group_gets_signals_too(daemon):
    job = daemon.launch("-q", "setsid", *COUNTER)
    job.wait_output("ready")
    job.send_signal(signal.SIGUSR2)
    wait_received(job, signal.SIGUSR2)


@pytest.mark.parametrize("state", ["posted", "running", "waiting", "suspended"])
def test_ctrl_c_ends_an_application_in_any_state(make_daemon, backend, state):
    daemon = make_daemon(backend, {"/Gang/CpuOversubscription": 1} if state == "posted" else {})
    if state == "posted":
        daemon.launch("-d", CPUS, "spin")
    earlier = daemon.newest_apid()
    terminal = daemon.terminal("aprun", "-d", CPUS, "spin")
    wait_until(lambda: daemon.newest_apid() > earlier)
    apid = daemon.newest_apid()
    if state == "posted":
        terminal.expect(f"application {apid} waits: .+")
    else:
        daemon.pids(apid)
    if state == "waiting":
        freeze_behind_another(daemon, apid)
    if state == "suspended":
        daemon.psmgr(f"suspend {apid}")
    daemon.wait_state(apid, state)
    terminal.type(CTRL_C)
    assert terminal.finish(10, check=False).returncode == -signal.SIGINT
    assert terminal.out.count("waits") == (state == "posted")
    daemon.wait_gone(apid)


def test_a_waiting_aprun_is_silent_in_a_script(make_daemon):
    daemon = make_daemon(settings={"/Gang/CpuOversubscription": 1})
    first = daemon.launch("-d", CPUS, "spin")
    second = daemon.launch("true", env={"APRUN_RESOURCES": "none"})
    daemon.wait_state(second.apid, "posted")
    second.send_signal(signal.SIGWINCH)
    first.terminate()
    assert second.finish().stderr == ""


@pytest.mark.parametrize("daemon_lives", [True, False])
def test_ctrl_z_gives_up_the_slices_and_fg_resumes(daemon, backend, daemon_lives):
    shell = daemon.terminal()
    shell.type("aprun spin\n")
    apid = only_app(daemon)
    pid, = daemon.pids(apid)
    if not daemon_lives:
        daemon.kill()
    shell.type(CTRL_Z)
    shell.expect("Stopped")
    if daemon_lives:
        daemon.wait_state(apid, "suspended")
    wait_until(lambda: not makes_progress(pid, 0.1))
    shell.type("fg\n")
    wait_until(lambda: makes_progress(pid))
    shell.type(CTRL_C)
    shell.expect("resources")
    shell.type("echo status $?\n")
    shell.expect("status 130")


def test_an_interactive_python_has_its_prompt_and_its_keys(daemon, backend):
    shell = daemon.terminal()
    shell.type(f"aprun -q {sys.executable} -q\n")
    shell.expect(">>> ")
    shell.type("6 * 7\n")
    shell.expect("^42\n>>> ")
    apid = only_app(daemon)

    shell.type(CTRL_Z)
    shell.expect("Stopped")
    shell.expect(PROMPT)
    daemon.wait_state(apid, "suspended")
    shell.type("echo $((7 * 8)); fg\n")
    shell.expect("^56$")
    daemon.wait_state(apid, "running")

    shell.type("print('busy' * 2); all(iter(lambda: 1, 0))\n")
    shell.expect("busybusy")
    shell.type(CTRL_C)
    shell.expect("KeyboardInterrupt\n>>> ")
    shell.type("exit(5)\n")
    shell.expect(PROMPT)
    shell.type("echo status $?\n")
    shell.expect("status 5")


def test_ctrl_c_comes_once_to_a_frozen_gang_that_has_the_terminal(daemon):
    terminal = daemon.terminal(
        "aprun", "-d", CPUS, "sh", "-c", 'read word; exec "$@"', "sh", *COUNTER)
    terminal.type("go\n")
    terminal.expect("ready")
    freeze_behind_another(daemon, only_app(daemon))
    terminal.type(CTRL_C)
    terminal.expect("got 2$")
    terminal.send_signal(signal.SIGUSR1)
    terminal.expect("got 10$")
    assert terminal.out.count("got 2\n") == 1


def test_a_password_is_read_from_dev_tty_and_not_shown(daemon, backend):
    ask = "import getpass; print(getpass.getpass()[::-1], input())"
    terminal = daemon.terminal("aprun", "-q", sys.executable, "-c", ask)
    terminal.expect("Password: ")
    terminal.type("secret\n")
    terminal.expect("\n")
    terminal.type("more\n")
    terminal.expect("terces more")
    assert "secret" not in terminal.finish().stdout


def test_a_background_application_leaves_the_keyboard_to_the_shell(daemon, backend):
    shell = daemon.terminal()
    shell.type("aprun tr a-z A-Z &\n")
    shell.expect("waits for the terminal")
    shell.type("aprun -q echo $((2 + 3)) & wait $!; fg; echo status $?\n")
    shell.expect("^(. )?5$")
    shell.expect("^aprun tr")
    shell.type("shout\n" + CTRL_D)
    shell.expect("SHOUT")
    shell.expect("status 0")


def test_a_background_application_that_waits_for_the_terminal_can_be_killed(daemon):
    shell = daemon.terminal()
    shell.type("aprun cat &\n")
    shell.expect("waits for the terminal")
    shell.type("kill %1; wait %1; echo status $?\n")
    shell.expect("status 143")


def test_what_is_typed_ahead_is_kept_for_the_shell(daemon):
    shell = daemon.terminal()
    shell.type("aprun -q sh -c 'until [ -e go ]; do sleep 0.01; done'\n")
    daemon.pids(only_app(daemon))
    shell.type("echo $((11 * 11))\n")
    shell.expect(r"11\)\)")
    (daemon.scratch / "go").touch()
    shell.expect("121")


@pytest.mark.parametrize("end", ["", "; kill -9 $(cut -d\\  -f4 /proc/$PPID/stat); sleep 600"])
def test_a_script_gets_its_terminal_back(daemon, end):
    foreground = "set -- $(cat /proc/$$/stat); [ $5 = $8 ]"
    terminal = daemon.terminal(
        "sh", "-c", f"aprun -q sh -c 'head -1{end}'; until {foreground}; do :; done; tr a-z A-Z")
    terminal.type("one\ntwo\n" + CTRL_D)
    terminal.expect("TWO")


def test_a_killed_application_does_not_leave_the_terminal_raw(daemon):
    terminal = daemon.terminal(
        "sh", "-c", "aprun -q sh -c 'stty -echo -icanon; kill -SEGV $$'; stty -a")
    assert " icanon " in terminal.finish().stdout.replace("\n", " ")


# hog says "ready" itself. A shell that said so could still catch SIGINT, and lose it at its exec.
@pytest.mark.parametrize("program", ["exec hog", "read word; exec hog"])
def test_ctrl_c_ends_a_script_that_loops(daemon, program):
    terminal = daemon.terminal(
        "bash", "-c", f"for round in 1 2; do aprun -q sh -c '{program}'; echo onward; done")
    terminal.type("go\n")
    terminal.expect("ready")
    terminal.type(CTRL_C)
    assert terminal.finish(10, check=False).returncode == -signal.SIGINT
    assert "onward" not in terminal.out


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM])
def test_aprun_dies_of_a_signal_only_if_it_got_it_and_the_application_died_of_it(daemon, number):
    def ending(script: str) -> int:
        job = daemon.start("sh", "-c", 'ulimit -Sc $(ulimit -Hc); exec aprun -c core=0 sh -c "$0"',
                           script)
        job.wait_output("ready")
        job.send_signal(number)
        assert "resources" in job.finish(check=False).stderr
        return job.returncode

    assert ending("exec hog") == -number
    assert not list(daemon.scratch.glob("core*"))
    handles = f"trap 'exit {128 + number}' {number:d}; echo ready; while :; do :; done"
    assert ending(handles) == 128 + number
    assert daemon.aprun("sh", "-c", f"kill -{number:d} $$", check=False).returncode == 128 + number


def test_an_ignored_signal_is_not_forwarded(daemon):
    job = daemon.start("env", "--ignore-signal=HUP,INT", "aprun", "-q", *COUNTER)
    job.wait_output("ready")
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR1):
        job.send_signal(number)
    wait_received(job, signal.SIGUSR1)
    assert received(job) == [signal.SIGUSR1]


def test_every_ignored_signal_stays_ignored_in_a_pe(daemon):
    probe = ("grep", "SigIgn", "/proc/self/status")
    assert (daemon.run("env", "--ignore-signal", "aprun", "-q", *probe).stdout
            == daemon.run("env", "--ignore-signal", *probe).stdout)


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("nohup", ["", "nohup"])
def test_closing_the_terminal_ends_a_foreground_job_unless_under_nohup(daemon, mpi, nohup):
    master, device = os.openpty()
    shell = daemon.start("bash", "--norc", "-i", stdin=device, stdout=device, stderr=device,
                         env={"HISTFILE": ""},
                         preexec_fn=lambda: fcntl.ioctl(device, termios.TIOCSCTTY, 0))
    os.close(device)
    os.write(master, f"{nohup} aprun mishap.{mpi} hang 0 &>out\n".encode())
    out = daemon.scratch / "out"
    wait_until(lambda: out.exists() and "ready" in out.read_text(), 30)
    apid = only_app(daemon)
    os.close(master)
    shell.finish(check=False)
    if nohup:
        daemon.run("apkill", apid)
    wait_until(lambda: "resources" in out.read_text())
    daemon.wait_gone(apid)
    ending = signal.SIGTERM if nohup else signal.SIGHUP
    told = wait_until(lambda: re.search(r"signal (\d+)", daemon.run("psview", "--history").stdout))
    assert int(told[1]) == ending


@pytest.mark.parametrize("orphaned", [False, True])
def test_sigcont_close_behind_sigtstp_cancels_it(daemon, orphaned):
    group = {} if orphaned else {"start_new_session": False, "process_group": 0}
    job = daemon.launch("-q", *COUNTER, **group)
    job.wait_output("ready")
    for attempt in range(1, 301):
        job.send_signal(signal.SIGTSTP)
        # Not a wait: the gap is what is varied.
        gap = time.perf_counter() + attempt * 1e-6
        while time.perf_counter() < gap:
            os.sched_yield()
        job.send_signal(signal.SIGCONT)
        job.send_signal(signal.SIGUSR1)
        wait_until(lambda: received(job).count(signal.SIGUSR1) == attempt,
                   what=f"aprun to go on at attempt {attempt}")


def test_sigtstp_from_a_script_suspends_the_application(daemon):
    job = daemon.launch("spin")
    pid, = daemon.pids(job.apid)
    job.send_signal(signal.SIGTSTP)
    stop = wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG))
    assert stop.si_status == signal.SIGTSTP
    daemon.wait_state(job.apid, "suspended")
    job.send_signal(signal.SIGCONT)
    daemon.wait_state(job.apid, "running")
    assert makes_progress(pid, 5)


def test_a_command_substitution_can_read_the_terminal(daemon):
    shell = daemon.terminal()
    shell.expect(PROMPT)
    shell.type("echo \"<$(aprun -q sh -c 'echo $((6 * 7)) >&2; head -1')>\"\n")
    shell.expect("^42$")
    shell.type("word\n")
    shell.expect("<word>")


def test_aprun_works_without_close_range(daemon):
    terminal = daemon.terminal("old_kernel", "aprun", "-q", "-T", "echo", "done")
    assert terminal.finish(10).stdout == "done\n"
