"""The ALPS tutorial's examples on its test system, and what other people's scripts parse."""

import re

import pytest

from harness import SOURCE


@pytest.fixture
def pike(make_daemon):
    return make_daemon(machine=SOURCE / "tests/fixtures/alps-test-system.xml",
                       settings={"/Place/StrictNodes": "true"})


def shell(daemon, line):
    return daemon.run("bash", "-ec", line).stdout.strip()


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_cnselect(pike):
    for arguments, answer in {
        "": "44-63",
        "coremask.eq.1": "44-55",
        "coremask.gt.1": "56-63",
        "clockmhz.ge.2400": "56-63",
        "clockmhz.lt.2400": "44-55",
        "availmem.lt.2000": "44-55",
        "availmem.eq.2000": "60-63",
        "availmem.gt.2000": "56-59",
        "availmem.lt.3000": "44-55,60-63",
        "availmem.lt.3000.and.coremask.gt.1": "60-63",
        "availmem.lt.2000 .and. coremask.eq.1": "44-55",
        "-e '(AvailMem.EQ.3000 .or. nodeid.eq.44) .and. numcores.gt.1'": "56-59",
        "-e numcores.eq.2 .and. availmem.eq.2000": "60-63",
        "-c numcores.eq.2": "8",
        "-c numcores.eq.4": "0",
        "-y availmem.lt.3000": "44..55,60..63",
        "-Lnumcores": "1\n2",
        "-L coremask": "1\n3",
    }.items():
        assert shell(pike, f"cnselect {arguments}") == answer, arguments
    fields = shell(pike, "cnselect -l")
    assert "numcores" in fields.split() and len(fields) < 2048
    nothing = pike.run("cnselect", "numcores.eq.4", check=False)
    assert (nothing.returncode, nothing.stdout) == (1, "")


def test_cnselect_needs_no_set_up(make_daemon):
    assert shell(make_daemon(boot=False), "aprun -q -L $(cnselect) echo ran") == "ran"


def test_attributes(pike):
    table = rows(shell(pike, "xtprocadmin --attrsall"))
    assert table[:2] == rows("Connected\n"
                             "NID (HEX) NODENAME TYPE ARCH OS CORES AVAILMEM PAGESZ CLOCKMHZ")
    assert table[2] == "44 0x2c c0-0c1s3n0 compute xt CNL 1 1000 4096 2000".split()
    assert table[-1] == "63 0x3f c0-0c1s7n3 compute xt CNL 2 2000 4096 2400".split()


def test_labels(pike):
    assert rows(shell(pike, "xtprocadmin -a label0=red -n 44")) == rows(
        "Connected\nNID (HEX) NODENAME TYPE LABEL0\n44 0x2c c0-0c1s3n0 compute red")
    shell(pike, "xtprocadmin -a label0=red -n 45-47; xtprocadmin -a label0=yellow -n 48-51")
    assert shell(pike, r'cnselect label0.eq.\"red\"') == "44-47"
    assert shell(pike, "cnselect -e label0.eq.yellow") == "48-51"
    assert shell(pike, "cnselect -L label0") == "red\nyellow"

    job = pike.launch("-n", 2, "-h", "yellow", "sleep", 60)
    assert {pe["nid"] for pe in pike.app(job.apid)["pes"]} <= set(range(48, 52))
    shell(pike, "xtprocadmin -a label0= -n 44")
    assert shell(pike, "cnselect label0.eq.red") == "45-47"


def test_mode_and_state(pike):
    assert rows(shell(pike, "xtprocadmin -k m batch -n 44"))[1:] == rows(
        "NID (HEX) NODENAME TYPE MODE\n44 0x2c c0-0c1s3n0 compute batch")
    assert shell(pike, "xtprocadmin -k s admindown -n 0x3f").endswith("admindown")
    assert shell(pike, "cnselect -U") == "44-62"
    assert shell(pike, "apstat -n").endswith("up: 19 idle: 19 down: 1")
    unknown = pike.run("xtprocadmin", "-k", "s", "admindown", "-n", "62,64", check=False)
    assert unknown.returncode == 1 and "no node 64" in unknown.stderr
    assert shell(pike, "cnselect status.eq.admindown") == "63"


def test_status_of_a_running_application(pike):
    assert shell(pike, "apstat -a") == "No placed applications are present"
    job = pike.launch("-n", 2, "-d", 2, "-m", 500, "-L", "56-59", "sleep", 60)
    app = pike.wait_state(job.apid, "running")
    apid, resid = str(job.apid), str(app["resid"])

    nodes = rows(shell(pike, "apstat -n"))
    assert nodes[0] == "NID Arch St CPUs PgSz Avl Conf Placed PEs Apids".split()
    assert nodes[1] == "44 XT3 UP - 4K 256000 0 0 0".split()
    assert nodes[13] == f"56 XT3 UP PP 4K 768000 128000 128000 1 {apid}".split()
    assert nodes[-1] == "Compute node summary: up: 20 idle: 18".split()
    assert rows(shell(pike, "apstat -a"))[1:] == [
        [apid, resid, app["user"], "2", "2", "0h00m", "run", "sleep"]]
    assert rows(shell(pike, "apstat -rv")) == rows(
        "ResId ApId From Arch PEs N d Memory State\n"
        f"{resid} {apid} aprun XT3 2 0 2 500 atomic,conf,claim")

    detail = shell(pike, "apstat -av")
    assert "Cmd[0]: sleep -n 2 -d 2 -N 0, memory 500MB, type XT3, nodes 2," in detail
    assert "PE 0, cmd 0, nid 56, CPU map 0x3 - PE 1, cmd 0, nid 57, CPU map 0x3" in detail
    assert re.findall(r"nid (\d+)", shell(pike, f"apstat -a {apid} -r -v")) == ["56", "57"]
