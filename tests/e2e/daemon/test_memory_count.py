"""Limits and the history count what an application holds: each page once, and no file's cache."""

import os
import sys
import tempfile

import pytest

from gangs import history
from harness import wait_until

MB = 1 << 20
PRELUDE = """
import ctypes, mmap, os, signal, sys
MB = 1 << 20
def touch(region):
    for at in range(0, len(region), 4096):
        region[at] = 1
def read(region):
    sum(region[at] for at in range(0, len(region), 4096))
def fork(count, work=lambda: None):
    for _ in range(count):
        done, tell = os.pipe()
        if os.fork() == 0:
            work()
            os.write(tell, b".")
            signal.pause()
        os.read(done, 1)
def memfd(size):
    file = ctypes.CDLL(None).memfd_create(b"data", 1)
    for _ in range(size):
        os.write(file, bytes(MB))
    return file
"""
# Each of these holds 60 MB, beside the interpreter.
HOLDERS = {
    "forks": "data = b'x' * (60 * MB); fork(4)",
    "shared by forks": "data = mmap.mmap(-1, 60 * MB); touch(data); fork(4, lambda: read(data))",
    "memfd": "memfd(60)",
    "mapped memfd": "data = mmap.mmap(memfd(60), 0); touch(data); fork(2, lambda: read(data))",
    "beside a mapped file": """
data = b'x' * (60 * MB)
file = open('input', 'w+b'); file.truncate(200 * MB)
read(kept := mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))""",
}


def holder(code):
    return sys.executable, "-Sc", f"{PRELUDE}{code}\nprint('ready', flush=True); signal.pause()"


def peak_of(daemon, job, least):
    job.wait_output("^ready")
    wait_until(lambda: daemon.app(job.apid)["resident_mb"] >= least)
    daemon.run("apkill", job.apid)
    assert job.finish(check=False).returncode == 143, job.err
    account, = wait_until(lambda: history(daemon))
    return account["peak_memory_bytes"] / MB


@pytest.mark.parametrize("kind", HOLDERS)
def test_each_page_counts_once(daemon, kind):
    assert 60 <= peak_of(daemon, daemon.launch("-m", 100, *holder(HOLDERS[kind])), 60) < 100


@pytest.mark.parametrize("kind", HOLDERS)
def test_each_kind_of_memory_is_limited(daemon, kind):
    result = daemon.aprun("-m", 40, *holder(HOLDERS[kind]), check=False)
    assert result.returncode == 137 and "memory limit, -m 40mb" in result.stderr


def test_anothers_file_in_shared_memory_may_be_read(daemon):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        os.posix_fallocate(file.fileno(), 0, 50 * MB)
        code = (f"read(kept := mmap.mmap(os.open('{file.name}', 0), 0, prot=mmap.PROT_READ))\n"
                "data = b'x' * (20 * MB)")
        assert peak_of(daemon, daemon.launch("-m", 50, *holder(code)), 20) < 50


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_shared_memory_counts_against_all_the_pes_together(daemon):
    code = "if os.environ['ALPS_APP_PE'] == '0': touch(data := mmap.mmap(-1, 60 * MB))"
    assert 60 <= peak_of(daemon, daemon.launch("-n", 2, "-m", 50, *holder(code)), 60) < 100
