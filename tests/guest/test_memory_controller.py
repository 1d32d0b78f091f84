"""What cgroup v2's memory controller adds to the count of an application's memory."""

from gangs import history
from harness import wait_until


def test_a_closed_file_in_shared_memory_counts_and_the_page_cache_does_not(daemon):
    script = ("head -c 40M /dev/zero >/dev/shm/$$; cat /usr/bin/cmake /usr/bin/python3 >/dev/null; "
              "trap 'rm /dev/shm/$$; exit' TERM; echo ready; sleep 600 & wait")
    job = daemon.launch("-m", 60, "sh", "-c", script)
    job.wait_output("ready", timeout=60)
    wait_until(lambda: daemon.app(job.apid)["resident_mb"] >= 40, 30)
    job.terminate()
    job.finish(check=False)
    account, = wait_until(lambda: history(daemon))
    assert 40 << 20 <= account["peak_memory_bytes"] < 48 << 20
