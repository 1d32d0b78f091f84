"""Drives real daemons and commands, for the tests and the benchmarks. It needs no pytest.

    with Daemon(settings={"/Gang/SliceMs": 20}) as daemon:
        assert daemon.run("aprun", "-q", "echo", "hi").stdout == "hi\\n"
        job = daemon.launch("-n", 2, "sleep", 60)
        daemon.wait_state(job.apid, "running")

$PSCHED_BUILD names the build directory, and $PSCHED_DAEMON a daemon from another, such as one built
with a sanitizer. $PSCHED_PATIENCE multiplies every deadline.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from host import backend_problem, controller_problem
from processes import (
    Command, Terminal, alive, children, cpu_seconds, generation, makes_progress, processes_with,
    stat_of, stopped, wait_until)

__all__ = [
    "BACKENDS", "BUILD", "SOURCE", "Command", "Daemon", "Json", "Terminal", "alive",
    "backend_problem", "children", "cpu_seconds", "controller_problem", "makes_progress", "program",
    "stat_of", "stopped", "wait_until"]

SOURCE = Path(__file__).resolve().parents[3]
BUILD = (SOURCE / os.environ.get("PSCHED_BUILD", "build")).resolve()
BACKENDS = ("cgroup2", "cgroup1", "signals")

Json = dict[str, Any]


@functools.cache
def _build_for(uid: int | None) -> Path:
    """The build directory, or a copy of its programs if another user cannot reach it."""
    if uid is None or all(path.stat().st_mode & 0o001 for path in (BUILD, *BUILD.parents)):
        return BUILD
    if uid != 0:
        return _build_for(0)
    copy = Path(tempfile.mkdtemp(prefix="psched-build.", dir="/tmp"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for folder in ("bin", "lib", "tests/bin"):
        if (BUILD / folder).is_dir():
            shutil.copytree(BUILD / folder, copy / folder, ignore=shutil.ignore_patterns("*_test"))
    subprocess.run(["chmod", "-R", "a+rX", copy], check=True)
    return copy


def program(name: str, uid: int | None = None) -> str:
    """The path of one of our commands or test programs, where `uid` can run it."""
    for folder in ("bin", "tests/bin"):
        path = _build_for(uid) / folder / name
        if path.exists():
            return str(path)
    raise FileNotFoundError(f"{name} is not built in {BUILD}")


def _remove_cgroup(group: Path) -> None:
    for path, _, _ in os.walk(group, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(path)


class Daemon:
    """A private $PSCHED_DIR, the daemon in it, and everything that is run against it.

    Nothing runs until boot() or `with`; left unbooted, it is where aprun starts a personal daemon.
    `config` is a psched.conf, `machine` an hwloc XML file, and `prefix` a command that execs the
    daemon. `scratch`, which anyone may write to, is every command's working directory.
    """

    def __init__(self, backend: str = "auto", settings: Mapping[str, object] | None = None, *,
                 machine: str | Path | None = None, config: str | Path | None = None,
                 uid: int | None = None, prefix: Sequence[object] = ()) -> None:
        self.backend = backend
        self.settings: dict[str, object] = {"/Kernel/Backend": backend}
        self.settings.update(settings or {})
        self.machine = machine
        self.config = config
        self.uid = uid
        self.prefix = prefix
        self.variables: dict[str, str] = {}  # For the daemon and for every command.
        self.process: Command | None = None
        self._commands: list[Command] = []
        self._daemons: list[Command] = []
        # Under /tmp whatever $TMPDIR says, since a socket's path has to be short.
        self._top = Path(tempfile.mkdtemp(prefix="psched.", dir="/tmp")).resolve()
        self.directory = self._top / "run"
        self.scratch = self._top / "scratch"
        self.stored = self._top / "state"
        for path, mode in ((self._top, 0o755), (self.directory, 0o755), (self.stored, 0o755),
                           (self.scratch, 0o1777)):
            path.mkdir(exist_ok=True)
            path.chmod(mode)
        if uid is not None:
            os.chown(self.directory, uid, uid)
            os.chown(self.stored, uid, uid)

    def __enter__(self) -> Daemon:
        try:
            return self.boot()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    # The daemon's life.

    def boot(self) -> Daemon:
        """Starts the daemon, and returns once it answers."""
        argv = [*self.prefix, os.environ.get("PSCHED_DAEMON", "psched")]
        for path, value in self.settings.items():
            argv += ["--set", f"{path}={value}"]
        for option, file in (("--machine", self.machine), ("--config", self.config)):
            if file is not None:
                argv += [option, os.path.abspath(file)]
        process = self.process = Command(argv, **self._options(uid=self.uid))
        self._daemons.append(process)
        wait_until(lambda: process.poll() is not None or self.answers(), what="psched to answer")
        assert process.poll() is None, f"psched did not start:\n{process.err}"
        return self

    def answers(self) -> bool:
        return self.run("psmgr", "-c", "get /Gang/SliceMs", check=False).returncode == 0

    @property
    def pid(self) -> int:
        assert self.process, "the daemon was never booted"
        return self.process.pid

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Ends the daemon and returns its status. Its applications go on."""
        assert self.process, "the daemon was never booted"
        self.process.send_signal(how)
        return self.process.finish(check=False).returncode

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, how: int = signal.SIGKILL) -> None:
        self.stop(how)
        self.boot()

    def lose_power(self) -> None:
        """Leaves only what a reboot would: no process, no cgroup and an empty run directory."""
        # All are stopped first, so that none sees another die.
        stopped_ones: set[int] = set()
        while found := set(self.processes()) - stopped_ones:
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            stopped_ones |= found
        # Children go first. The kernel hangs up on a stopped group whose parent dies, and wakes it.
        for pid in sorted(stopped_ones, key=generation, reverse=True):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._kill_all()
        for folder in (self.directory, *Path("/dev/shm").glob(f"{self.cgroup_name}*")):
            shutil.rmtree(folder)
        self.directory.mkdir(0o755)
        if self.uid is not None:
            os.chown(self.directory, self.uid, self.uid)

    def log(self) -> str:
        """What every daemon in this directory has logged so far."""
        personal = self.directory / "psched.log"
        return "".join(daemon.out + daemon.err for daemon in self._daemons) + (
            personal.read_text(errors="replace") if personal.exists() else "")

    # Running things. Arguments may be numbers or paths, and our programs come first in PATH.
    # Options: uid, groups, env (added; None removes a name), and those of subprocess.Popen.

    def environment(self, uid: int | None = None) -> dict[str, str]:
        build = _build_for(uid)
        foreign = ("ALPS_", "APRUN_", "OMP_", "PBS_", "SLURM_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        inherited = env.get("PATH", os.defpath) if uid is None else "/usr/sbin:/usr/bin:/bin"
        env.update(PSCHED_DIR=str(self.directory), PSCHED_STATE_DIR=str(self.stored),
                   PATH=f"{build}/bin:{build}/tests/bin:{inherited}")
        # A personal daemon must not turn on lingering for whoever runs the tests.
        env.update(DBUS_SYSTEM_BUS_ADDRESS="unix:path=/nonexistent")
        if uid is not None:
            env.update(HOME=str(self.scratch), TMPDIR="/tmp", LD_LIBRARY_PATH=f"{build}/lib")
        return {**env, **self.variables}

    def _options(self, uid: int | None = None, groups: Iterable[int] = (),
                 env: Mapping[str, object] | None = None, **options: Any) -> dict[str, Any]:
        merged: dict[str, object] = {**self.environment(uid), **(env or {})}
        options["env"] = {name: str(value) for name, value in merged.items() if value is not None}
        if uid is not None:
            options.update(user=uid, group=uid, extra_groups=list(groups))
        return {"cwd": self.scratch, **options}

    def start(self, *argv: object, **options: Any) -> Command:
        """Starts a command as the leader of a new session, without a terminal."""
        command = Command(argv, **self._options(**options))
        self._commands.append(command)
        return command

    def run(self, *argv: object, input: str | bytes | None = None, check: bool = True,
            timeout: float = 30, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end; it must succeed unless `check` is false."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        command = self.start(*argv, **options)
        result = command.finish(timeout, check=check, input=input)
        self._commands.remove(command)
        command.close()
        return result

    def terminal(self, *argv: object, **options: Any) -> Terminal:
        """Starts a command on a new terminal; by default a shell with job control."""
        options["env"] = {"TERM": "dumb", "PS1": "$ ", "HISTFILE": "", **options.get("env", {})}
        terminal = Terminal(argv or ("bash", "--norc", "--noediting", "-i"),
                            **self._options(**options))
        self._commands.append(terminal)
        return terminal

    def aprun(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run("aprun", *args, **options)

    def psmgr(self, line: str, **options: Any) -> str:
        return self.run("psmgr", "-c", line, **options).stdout.strip()

    def launch(self, *args: object, **options: Any) -> Command:
        """Starts an aprun that will last, and returns once it is posted, with `apid` set."""
        newest = self.newest_apid()
        job = self.start("aprun", *args, **options)
        wait_until(lambda: self.newest_apid() > newest or job.poll() is not None,
                   what="aprun to post")
        job.apid = self.apid_after(newest)
        assert job.apid > newest, f"aprun ended with {job.returncode} before it was seen: {job.err}"
        return job

    def detach(self, *args: object, **options: Any) -> int:
        """Submits a job, and returns its id."""
        return int(self.aprun("--detach", *args, **options).stdout)

    def apwait(self, *jobs: object, **options: Any) -> int:
        return self.run("apwait", *jobs, check=False, **options).returncode

    # What psview says.

    def job(self, name: object, **options: Any) -> Json:
        """A detached job; `7_*` has its tasks too."""
        shown = self.run("psview", "--json", "--jobs", name, **options).stdout
        job: Json = json.loads(shown)["jobs"][0]
        return job

    def view(self) -> Json:
        view: Json = json.loads(self.run("psview", "--json").stdout)
        return view

    def apps(self) -> list[Json]:
        view = self.view()
        return [*view["posted"], *view["launched"]]

    def app(self, apid: int) -> Json | None:
        return next((app for app in self.apps() if app["apid"] == apid), None)

    def state(self, apid: int) -> str | None:
        app = self.app(apid)
        return app["state"] if app else None

    def apids(self) -> list[int]:
        """Of the applications that are alive; none without a daemon."""
        shown = self.run("psview", "--json", check=False)
        view = json.loads(shown.stdout) if shown.returncode == 0 else {}
        return [app["apid"] for name in ("posted", "launched") for app in view.get(name, ())]

    def newest_apid(self) -> int:
        return max(self.apids(), default=0)

    def apid_after(self, earlier: int) -> int:
        """Not the newest, since the application may have started others by now."""
        return min((apid for apid in self.apids() if apid > earlier), default=0)

    def wait_state(self, apid: int, *states: str, timeout: float = 10) -> Json:
        def in_state() -> Json | None:
            app = self.app(apid)
            return app if app and app["state"] in states else None
        return wait_until(in_state, timeout, lambda: f"{' or '.join(states)}: {self.app(apid)}")

    def wait_gone(self, apid: int, timeout: float = 10) -> None:
        wait_until(lambda: self.app(apid) is None, timeout, f"application {apid} to go")

    def pids(self, apid: int, timeout: float = 10) -> list[int]:
        """The PEs' pids, once they have been started."""
        def started() -> list[int] | None:
            pids = [pe.get("pid") for pe in (self.app(apid) or {}).get("pes", ())]
            return pids if all(pids) else None
        return wait_until(started, timeout, lambda: f"the PEs of {self.app(apid)} to start")

    # Cleaning up.

    @property
    def cgroup_name(self) -> str:
        digest = 0xCBF29CE484222325  # FNV-1a
        for byte in os.fsencode(self.directory):
            digest = (digest ^ byte) * 0x100000001B3 % 2**64
        return f"psched.{digest:016x}"[:-4]

    def cgroups(self) -> list[Path]:
        """The daemon's top group in each hierarchy."""
        name = self.cgroup_name
        return [Path(path, name) for path, names, _ in os.walk("/sys/fs/cgroup") if name in names]

    def processes(self) -> list[int]:
        """Every live process that was started against this directory, however indirectly."""
        return processes_with(f"PSCHED_DIR={self.directory}")

    def close(self) -> None:
        """Ends what was started here, and fails if psched then leaves anything behind."""
        try:
            for command in self._commands:
                command.close()
            self._shut_down()
            wait_until(lambda: not self.processes() and not self.cgroups(), what=self._leftovers)
            log = self.log()
            assert "Sanitizer" not in log and "runtime error:" not in log, log
        finally:
            self._sweep()

    def _shut_down(self) -> None:
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.stop()
        elif (self.directory / "socket").exists():
            self.run("psmgr", "-c", "shutdown", check=False)

    def _leftovers(self) -> str:
        left = [str(group) for group in self.cgroups()]
        for pid in self.processes():
            with contextlib.suppress(OSError):
                left.append(Path(f"/proc/{pid}/stat").read_text().rsplit(")")[0] + ")")
        return f"these to go: {', '.join(left)}\n{self.log()}"

    def _kill_all(self) -> None:
        def swept() -> bool:
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for group in self.cgroups():
                for name, word in (("freezer.state", "THAWED"), ("cgroup.kill", "1")):
                    with contextlib.suppress(OSError):
                        for file in group.rglob(name):
                            file.write_text(word)
                _remove_cgroup(group)
            return not self.processes() and not self.cgroups()

        wait_until(swept, 5)

    def _sweep(self) -> None:
        with contextlib.suppress(AssertionError):
            self._kill_all()
        for daemon in self._daemons:
            daemon.close()
        for folder in (self._top, *Path("/dev/shm").glob(f"{self.cgroup_name}*")):
            shutil.rmtree(folder, ignore_errors=True)
