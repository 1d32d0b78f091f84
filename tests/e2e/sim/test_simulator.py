"""psched_sim as a command, on a public trace, and against the real daemon."""

import gzip
import json
import os
import subprocess
from datetime import datetime
from statistics import mean
from xml.etree import ElementTree

import pytest

from harness import SOURCE, program

KTH = SOURCE.parent / "shared/data/swf/KTH-SP2-1996-2.1-cln.swf"
SMALL = "; MaxProcs: 4\n" + "".join(
    f"{job} {10 * job} -1 {run} {cpus} -1 -1 {cpus} {2 * run} -1 1 {job} 1 -1 -1 -1 -1 -1\n"
    for job, (run, cpus) in enumerate([(5000, 3), (3000, 4), (20, 2), (0, 1), (9, 64)], 1))


def sim(*args, check=True, **options):
    return subprocess.run([program("psched_sim"), *map(str, args)], capture_output=True,
                          text=True, check=check, timeout=300, **options)


def figures(*args, **options):
    return json.loads(sim(*args, "--json", **options).stdout)


@pytest.mark.parametrize("widths", [([16], [16]), ([1, 2, 4], [8, 16]), ([8, 16], [1, 3])])
def test_cpu_time_divides_by_the_weights_under_full_load(widths):
    jobs = [(user, own[job % len(own)], 600 + 37 * job)
            for job in range(40) for user, own in enumerate(widths, 1)]
    trace = "; MaxProcs: 16\n" + "".join(
        f"{job} {3 * job} -1 {run * 16 // cpus} {cpus} -1 -1 {cpus} -1 -1 1 {user} 1 {job}"
        " -1 -1 -1 -1\n"
        for job, (user, cpus, run) in enumerate(jobs, 1))
    got = figures("-", "--policy", "gang", "--weight", "1=2", input=trace)["contended_cpu_seconds"]
    assert got["1"] / got["2"] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("widths", [(16, 16), (1, 16), (16, 1), (3, 5)])
def test_the_weights_hold_through_a_weeks_backlog_with_all_memory_taken(widths):
    jobs = [(user, cpus) for user, cpus in enumerate(widths, 1) for _ in range(400 // cpus)]
    trace = "; MaxProcs: 16\n" + "".join(
        f"{job} 0 -1 {14000 + 7919 * job % 20000} {cpus} -1 -1 {cpus} -1 -1 1 {user} 1 1"
        " -1 -1 -1 -1\n"
        for job, (user, cpus) in enumerate(jobs, 1))
    got = figures("-", "--policy", "gang", "--weight", "1=2", "--memory-share", 100,
                  input=trace)["contended_cpu_seconds"]
    assert 1.5 <= got["1"] / got["2"] <= 2.7


def test_arrays_and_totals_wait_as_they_do_in_the_daemon(tmp_path):
    trace = "JobID|User|Submit|ElapsedRaw|AllocCPUS\n" + "".join(
        f"7_{task}|ann|2024-05-02T08:00:00|100|1\n" for task in range(8))
    limits = tmp_path / "limits"

    def makespan(*options):
        return figures("-", "--cpus", 8, "--policy", "gang", *options, input=trace)["makespan_s"]

    assert makespan() == pytest.approx(100, abs=1)
    assert makespan("--array-limit", 2) == pytest.approx(400, abs=1)
    limits.write_text("user ann user_cpus=4\n")
    assert makespan("--limits", limits) == pytest.approx(200, abs=1)


def test_a_trace_reads_the_same_plain_gzipped_and_piped(tmp_path):
    (tmp_path / "plain").write_text(SMALL)
    (tmp_path / "packed").write_bytes(gzip.compress(SMALL.encode()))
    plain = figures(tmp_path / "plain", "--policy", "gang")
    assert (plain["jobs"], plain["skipped"]) == (3, 2)
    assert figures(tmp_path / "packed", "--policy", "gang") == plain
    assert figures("-", "--policy", "gang", input=SMALL) == plain

    (tmp_path / "cut").write_bytes(gzip.compress(SMALL.encode())[:-12])
    assert "cut-off" in sim(tmp_path / "cut", check=False).stderr


def test_a_sweep_is_compared_and_drawn(tmp_path):
    runs = figures("-", "--policy", "easy,gang", "--sweep", "/Gang/CpuOversubscription=1,4",
                   "--svg", tmp_path / "chart.svg", input=SMALL)["runs"]
    easy, unshared, shared = (run["mean_bounded_slowdown"] for run in runs)
    assert 10 * shared < unshared <= easy
    chart = ElementTree.parse(tmp_path / "chart.svg")
    assert len(chart.findall("{*}polyline")) == 3


@pytest.mark.parametrize("args, trace, status, complaint", [
    (["-"], SMALL + "7 oops\n", 1, "standard input:7: "),
    (["-"], "; nothing\n", 1, "no job to replay"),
    (["-", "--policy", "sjf"], SMALL, 2, "fcfs, easy, gang"),
    (["-", "--sweep", "/Gang/SliceMs=0"], SMALL, 2, "/Gang/SliceMs"),
    (["-", "--load", "0"], SMALL, 2, "from 0.01 to 1000"),
    (["-", "--memory-share", "101"], SMALL, 2, "100"),
    (["-", "--switch-cost", "1s"], SMALL, 1, "lower --switch-cost"),
    (["/dev/zero"], "", 1, "a line of over"),
    (["-"], '{"history": [{"cpus": ' + "[" * 100, 1, "nested"),
    (["/no/such/trace"], "", 1, "No such file"),
    ([], "", 2, "TRACE"),
])
def test_bad_input_is_named(args, trace, status, complaint):
    result = sim(*args, input=trace, check=False)
    assert result.returncode == status
    assert complaint in result.stderr


def test_load_scales_the_arrivals():
    apart = "".join(f"{job} {100 * job} -1 100 1 {'-1 ' * 13}\n" for job in range(3))
    responses = [figures("-", "--cpus", 1, "--policy", "fcfs", "--load", load,
                         input=apart)["max_response_s"] for load in (1, 2)]
    assert responses == [100, 200]


def test_the_report_breaks_the_slowdown_down_and_judges_the_estimates(tmp_path):
    text = sim("-", "--exact-estimates", "--svg", tmp_path / "chart.svg", input=SMALL).stdout
    chart = "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    for grouping in ("by run time", "by width", "by user"):
        assert grouping in text and grouping in chart
    assert "95th" in text and "99th" in chart
    assert "the finish estimated for 3 jobs" in text


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    (tmp_path / "huge").write_bytes(gzip.compress(b"\n" * 2**20) * 4096)
    assert "holds over 512" in sim(tmp_path / "huge", check=False).stderr


def test_a_malleable_solver_beats_its_best_fixed_width():
    def makespan(width, *flags):
        serial = (1 / 0.9 - 1) / 7  # The default efficiency, at 8 CPUs.
        run = 10000 * (serial + (1 - serial) / width) / (serial + (1 - serial) / 8)
        jobs = [(0, run, width), *((200 * job, 100, 8) for job in range(1, 31))]
        trace = "".join(f"{job} {at} -1 {run} {cpus} {'-1 ' * 6}{job} {'-1 ' * 6}\n"
                        for job, (at, run, cpus) in enumerate(jobs))
        return figures("-", "--cpus", 16, "--policy", "gang", *flags, input=trace)["makespan_s"]

    fixed = min(makespan(width) for width in range(2, 17))
    malleable = makespan(8, "--malleable-job", 0)
    print(f"malleable {malleable:.0f} s, best fixed width {fixed:.0f} s")
    assert malleable < fixed


@pytest.mark.skipif(not KTH.exists(), reason=f"needs the KTH SP2 trace at {KTH}")
def test_gang_beats_easy_backfilling_on_the_kth_trace():
    fcfs, easy, gang = figures(KTH, "--cpus", 100)["runs"]
    assert gang["jobs"] == 28467
    assert fcfs["mean_response_s"] == pytest.approx(398736, rel=0.01)
    assert easy["mean_bounded_slowdown"] == pytest.approx(90.8, rel=0.05)
    assert gang["mean_bounded_slowdown"] <= easy["mean_bounded_slowdown"] / 20
    assert gang["mean_response_s"] <= easy["mean_response_s"]
    assert gang["max_response_s"] <= 2 * easy["max_response_s"]
    jobs = [line for line in KTH.read_text().splitlines(keepends=True) if line[0] != ";"]
    easy, four = figures("-", "--cpus", 100, "--policy", "easy,gang", "--set",
                         "/Gang/CpuOversubscription=4", input="".join(jobs[10000:14000]))["runs"]
    assert four["mean_bounded_slowdown"] <= easy["mean_bounded_slowdown"] / 3


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_the_simulator_agrees_with_the_daemon(make_daemon):
    """A job's time in slices is its run time, so a busy test machine slows both sides alike."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    policy = {"/Gang/CpuOversubscription": 2, "/Gang/SliceMs": 20}
    daemon = make_daemon("auto", {"/Machine/Cpus": cpus, "/Gang/RunBesideSleepers": "false",
                                  **policy})
    jobs = [daemon.launch("-n", pes, "--gang", "yes", program("spin"), seconds)
            for pes, seconds in [(2, 1.2), (1, 0.5), (1, 1.6), (2, 0.7), (1, 0.4)]]
    for job in jobs:
        job.finish(90)

    history = daemon.run("psview", "--history", "--json").stdout
    real = [(datetime.fromisoformat(job["ended"]) - datetime.fromisoformat(job["posted"]))
            .total_seconds() for job in json.loads(history)["history"]]
    replay = ["-", "--cpus", 2, "--policy", "gang", *(f"--set={k}={v}" for k, v in policy.items())]
    simulated = figures(*replay, input=history)
    print(f"real: mean {mean(real):.3f} s, longest {max(real):.3f} s; simulated: mean "
          f"{simulated['mean_response_s']:.3f} s, longest {simulated['max_response_s']:.3f} s")
    assert simulated["jobs"] == len(jobs)
    assert simulated["mean_response_s"] == pytest.approx(mean(real), rel=0.10)
    assert simulated["max_response_s"] == pytest.approx(max(real), rel=0.10)
    as_csv = figures(*replay, input=daemon.run("psview", "--history", "--csv").stdout)
    assert as_csv["mean_response_s"] == pytest.approx(simulated["mean_response_s"], rel=0.01)


def test_a_gpu_is_held_unless_it_may_be_lent():
    trace = "; Processors are GPUs.\n; MaxProcs: 1\n" + "".join(
        f"{job} {at} -1 {run} 1 -1 -1 1 {run} -1 1 {job} 1 -1 -1 -1 -1 -1\n"
        for job, (at, run) in enumerate([(0, 20000), (1000, 100)], 1))
    held, lent = (figures("-", "--policy", "gang", "--set", f"/Gpu/ParkAll={parks}", input=trace)
                  for parks in ("false", "true"))
    assert (held["parkings"], lent["parkings"]) == (0, 1)
    assert held["mean_response_s"] == pytest.approx((20000 + 19100) / 2, abs=1)
    # Copying 40 GB takes 8 s each way.
    assert lent["mean_response_s"] == pytest.approx((20116 + 108) / 2, abs=1)
