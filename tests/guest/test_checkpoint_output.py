"""After a crash, a job writes again what it wrote since its image. Its output has that once."""

from checkpoints import ANN, wait_written

COUNT = ("say() { echo out$1; echo err$1 >&2; }; await() { until [ -e $1 ]; do sleep 0.3; done; }; "
         "say 1; await go; say 2; await end; say 3; exit 4")


def test_a_restart_repeats_no_line_and_cuts_off_no_other_tasks(make_saver):
    daemon = make_saver()
    out, err = daemon.scratch / "out", daemon.scratch / "shared"
    job = daemon.detach("-q", "--output", out, "--error", err, "sh", "-c", COUNT, uid=ANN)
    wait_written(err, "err1")
    daemon.psmgr(f"checkpoint {job}")
    (daemon.scratch / "go").touch()
    wait_written(err, "err2")
    others = daemon.detach("-q", "--array", "1-2", "--output", err, "echo", "other", uid=ANN)
    assert daemon.apwait(others) == 0

    daemon.lose_power()
    (daemon.scratch / "end").touch()
    daemon.boot()
    assert daemon.apwait(job) == 4
    assert out.read_text().split() == ["out1", "out2", "out3"]
    assert err.read_text().split() == ["err1", "err2", "other", "other", "err2", "err3"]
