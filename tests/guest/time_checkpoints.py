"""The guest's half of the `checkpoint` benchmark. Prints {MEGABYTES: [our seconds, CRIU's]}."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from statistics import median

from checkpoints import boot_with_store
from harness import Command, Daemon, children

ROUNDS = 9


def longest_pause(daemon: Daemon, job: Command, *argv: object) -> float:
    """As the program itself saw it, while the command ran."""
    seen = len(job.out.splitlines())
    daemon.run(*argv)
    daemon.run("apkill", "-USR1", job.apid)
    return float(job.wait_output(rf"\A(?:.*\n){{{seen}}}(.+)\n")[1])


def compare(daemon: Daemon, megabytes: int) -> tuple[float, float]:
    """Both save the same tree to the same file system, in turns."""
    job = daemon.launch("-q", "pauses", megabytes)
    job.wait_output("ready")
    shepherd, = children(job.pid)
    folder = daemon.stored / "bare"
    links = [path.readlink().name for path in Path(f"/proc/{shepherd}/fd").iterdir()]
    bare = ["/usr/sbin/criu", "dump", "--tree", shepherd, "--images-dir", folder, "--shell-job",
            "--leave-running", "--manage-cgroups=ignore"]
    bare += [link.replace("socket:", "--external=unix") for link in links if "socket:" in link]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(longest_pause(daemon, job, "psmgr", "-c", f"checkpoint {job.apid}"))
        folder.mkdir()
        theirs.append(longest_pause(daemon, job, *bare))
        shutil.rmtree(folder)
    daemon.run("apkill", job.apid)
    return median(ours), median(theirs)


def main() -> None:
    with closing(boot_with_store(Daemon(), {})) as daemon:
        print(json.dumps({megabytes: compare(daemon, megabytes) for megabytes in (1, 200)}))


if __name__ == "__main__":
    main()
