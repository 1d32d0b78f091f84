"""Every command has --help, --version, a man page and completion, and they agree."""

import os
import re
import shlex
import subprocess

import pytest

from harness import BUILD, SOURCE, program

HELPERS = {"psched_pmix", "psched_criu", "psched_gpus"}
COMMANDS = sorted({path.name for path in (BUILD / "bin").glob("*")} - HELPERS)

COMPLETE = """
source "$1" && shift
[[ $(complete -p "${1##*/}") ]] || exit
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_psched
printf '%s\\n' "${COMPREPLY[@]}"
"""


def help_of(*command):
    return subprocess.check_output([program(command[0]), *command[1:], "--help"], text=True)


def flags_in(help_text):
    columns = re.findall(r"^  (-.*?)(?:  |$)", help_text, re.M)
    return {word for column in columns for word in re.split(",? ", column) if word[0] == "-"}


def completions(daemon, line):
    """What Tab offers at the end of `line`."""
    words = shlex.split(line) + [""] * line.endswith(" ")
    script = SOURCE / "packaging/completion/psched.bash"
    return set(daemon.run("bash", "-c", COMPLETE, "bash", script, *words).stdout.split("\n")) - {""}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_is_in_the_man_page_and_is_completed(make_daemon, command):
    idle = make_daemon(boot=False)
    assert re.fullmatch(rf"{command} \d+\.\d+\.\d+\n", idle.run(command, "--version").stdout)
    flags = flags_in(help_of(command))
    assert {"--help", "--version"} <= flags
    assert completions(idle, f"{command} -") == flags

    page = idle.run("man", "--warnings", "--no-hyphenation", command,
                    env={"MANPATH": BUILD / "man", "MANWIDTH": 200, "LC_ALL": "C"})
    assert page.stderr == "" and "EXAMPLES" in page.stdout
    assert flags <= set(re.split(r"[\s,]+", page.stdout))


def test_values_are_completed(daemon):
    apid = str(daemon.launch("sleep", 60).apid)
    (daemon.scratch / "input.dat").touch()
    for line, wanted in {
        "apkill -9 ": {apid},
        "apkill -KI": {"-KILL"},
        "aprun -cc n": {"numa_node", "none"},
        "aprun --cc = d": {"depth"},
        "aprun -n 2 psvie": {"psview"},
        "aprun -n 2 ./model in": {"input.dat"},
        "aprun -n 2 ./model --dry": set(),
        "aprun ./ocean : --dry": {"--dry-run"},
        "cnselect avail": {"availmem"},
        "psmgr -c su": {"suspend"},
        "psmgr -c 'get /Gang/Sli'": {"get /Gang/SliceMs"},
        "psmgr -c 'suspend '": {f"suspend {apid}"},
        "psched_job q": {"query"},
        "psched_job query --js": {"--json"},
        "psched_slurm sq": {"squeue"},
        "psched_slurm sbatch --wr": {"--wrap"},
        "xtprocadmin -k s a": {"admindown"},
    }.items():
        assert completions(daemon, line) == wanted, line


def test_completion_is_installed_under_each_commands_name(tmp_path):
    subprocess.run(["cmake", "--install", BUILD / "packaging/completion", "--prefix", tmp_path],
                   check=True, capture_output=True)
    folder = tmp_path / "share/bash-completion/completions"
    assert sorted(name for name in os.listdir(folder) if (folder / name).is_file()) == COMMANDS
