"""Jobs that were started without aprun are moved apart, with their memory and their pinning."""

import sys

from gangs import pins
from harness import wait_until
from logins import HASHERS, barriers, found
from numa import share_on
from shares import ANN, BOB


def test_two_that_bind_from_core_0_are_moved_apart_and_put_back(logins, make_daemon):
    daemon = make_daemon("cgroup2", {**logins.settings, "/Kernel/WatchdogSeconds": 120})
    jobs = [logins.start(uid, "taskset", "-c", "0,1", "env", "GOMP_CPU_AFFINITY=0 1",
                         *barriers(uid)) for uid in (ANN, BOB)]
    apids = [found(daemon, job.pid, 120)["apid"] for job in jobs]
    wait_until(lambda: any(daemon.app(apid)["migrations"] for apid in apids), 120)
    places = [daemon.app(apid)["pes"][0] for apid in apids]
    assert not set(places[0]["cpus"]) & set(places[1]["cpus"])
    for job, place in zip(jobs, places):
        assert pins(job.pid) == [{cpu} for cpu in place["cpus"]]
        assert place["nid"] == 0 or share_on(job.pid, place["nid"]) > 0.9
    daemon.psmgr("set /Outside/Control false")
    wait_until(lambda: not logins.controlled(), 60)
    wait_until(lambda: [pins(job.pid) for job in jobs] == [[{0}, {1}]] * 2)


def test_one_that_grows_wider_gets_the_cpus(logins, make_daemon):
    daemon = make_daemon("cgroup2", {**logins.settings, "/Kernel/WatchdogSeconds": 120})
    job = logins.start(ANN, sys.executable, "-c", HASHERS + """
signal.signal(signal.SIGUSR1, lambda *_: add_thread())
while True:
    signal.pause()""")
    first = found(daemon, job.pid, 120)
    assert len(first["pes"][0]["cpus"]) == 2
    daemon.run("apkill", "-USR1", first["apid"])
    wait_until(lambda: [len(app["pes"][0]["cpus"]) for app in daemon.apps()] == [3], 120)
