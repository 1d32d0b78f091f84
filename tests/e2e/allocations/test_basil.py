"""apbasil against the real daemon, asked as the batch systems ask it."""

import os
import pwd
import signal
from xml.etree import ElementTree

import pytest

from batch_jobs import LAUNCHED, Session, described_machine
from harness import makes_progress, wait_until

USER = pwd.getpwuid(os.geteuid()).pw_name


@pytest.fixture
def daemon(make_daemon, tmp_path):
    return make_daemon(settings={"/Gang/CpuOversubscription": 1},
                       machine=described_machine(tmp_path, 4, 2, 2000))


def ask(daemon, protocol, method, body="", uid=None, **attributes):
    listed = "".join(f" {name}='{value}'" for name, value in attributes.items())
    request = f"<BasilRequest protocol='{protocol}' method='{method}'{listed}>{body}</BasilRequest>"
    answer = daemon.run("apbasil", input=request, check=False, uid=uid)
    response = ElementTree.fromstring(answer.stdout.encode("ascii"))
    (data,) = response
    assert (response.attrib, data.get("method")) == ({"protocol": protocol}, method)
    assert answer.returncode == (data.get("status") != "SUCCESS")
    return data


def try_reserve(daemon, width, protocol="1.2", inside="", user=USER, uid=None):
    return ask(daemon, protocol, "RESERVE", uid=uid, body=(
        f"<ReserveParamArray user_name='{user}' batch_id='5.sdb'><ReserveParam architecture='XT' "
        f"width='{width}'>{inside}</ReserveParam></ReserveParamArray>"))


def reserve_for(session, width, **options):
    data = try_reserve(session.daemon, width, **options)
    assert data[0].tag == "Reserved", data[0].text
    resid = data[0].get("reservation_id")
    confirmed = ask(session.daemon, "1.2", "CONFIRM", reservation_id=resid, pagg_id=session.id)[0]
    assert confirmed.attrib == {"reservation_id": resid, "pagg_id": str(session.id)}
    return resid


def failure(data):
    assert data.get("status") == "FAILURE" and data[0].tag == "Message"
    return data.get("error_class"), data.get("error_source"), data[0].text


def states(daemon):
    """The last column of apstat -r, under the heading."""
    rows = daemon.run("apstat", "-r").stdout.splitlines()
    return [("A " if row.startswith("A") else "") + row.split()[-1] for row in rows[1:]]


def test_the_tutorials_exchange(daemon):
    def exchange(request, method, payload):
        answer = daemon.run("apbasil", input='<?xml version="1.0"?>\n' + request).stdout
        assert answer == (f'<?xml version="1.0"?>\n<BasilResponse protocol="1.0">\n'
                          f'  <ResponseData status="SUCCESS" method="{method}">\n'
                          f'    {payload(answer)}\n  </ResponseData>\n</BasilResponse>\n')
        return answer

    def id_in(answer):
        return ElementTree.fromstring(answer)[0][0].get("reservation_id")

    job = Session(daemon)
    resid = id_in(exchange(
        '<BasilRequest protocol="1.0" method="RESERVE"><ReserveParamArray user_name="crayadm">'
        '<ReserveParam architecture="XT" width="4" depth="1" nppn="1"/>'
        '</ReserveParamArray></BasilRequest>', "RESERVE",
        lambda xml: f'<Reserved reservation_id="{id_in(xml)}" admin_cookie="0" alloc_cookie="0"/>'))
    exchange(f'<BasilRequest protocol="1.0" method="CONFIRM" job_name="foo"\n'
             f' reservation_id="{resid}" admin_cookie="{job.id}"/>', "CONFIRM",
             lambda _: "<Confirmed/>")
    row = daemon.run("apstat", "-r").stdout.splitlines()[1].split()
    assert (row[0], row[2], row[4:7], row[-1]) == (resid, "batch", ["4", "1", "1"], "conf")

    inventory = ask(daemon, "1.0", "QUERY", type="INVENTORY")[0]
    assert [each.attrib for each in inventory.find("ReservationArray")] == [
        {"reservation_id": resid, "user_name": "crayadm", "account_name": "DEFAULT"}]
    assert [len(node.findall(".//ProcessorAllocation")) for node in inventory[0]] == [1] * 4

    claim = job.launch("-n 4 -N 1")
    plain = daemon.launch("sleep", 600)
    daemon.pids(plain.apid)
    assert sorted(states(daemon)) == ["A conf,claim", "atomic,conf,claim", "conf,claim"]
    exchange(f'<BasilRequest protocol="1.0" method="RELEASE" reservation_id="{resid}"/>', "RELEASE",
             lambda _: "<Released/>")
    daemon.wait_gone(claim)
    wait_until(lambda: states(daemon) == ["atomic,conf,claim"])


def test_aprun_claims_in_turn_or_in_parallel_but_never_beyond(daemon):
    job = Session(daemon)
    reserve_for(job, 4, inside="<NodeParamArray><NodeParam>2-3</NodeParam></NodeParamArray>")
    for _ in range(2):
        job.output("aprun -n 4 true")
    status, out = job.run("aprun -n 5 true")
    assert status == 1 and "reservation" in out

    both = [job.launch("-n 2") for _ in range(2)]
    places = [pe for apid in both for pe in daemon.wait_state(apid, *LAUNCHED)["pes"]]
    assert sorted(cpu for pe in places for cpu in pe["cpus"]) == [4, 5, 6, 7]
    third = job.launch("-n 1", prefix="setsid --wait")
    assert "reservation" in daemon.wait_state(third, "posted")["reason"]
    daemon.run("apkill", both[0])
    daemon.wait_state(third, *LAUNCHED)


def test_leaving_the_session_is_no_way_out_of_a_reservation(daemon):
    job = Session(daemon)
    reserve_for(job, 4)
    assert job.detached("aprun -q -n 4 echo ran").split() == ["ran"] * 4
    assert "reservation" in job.detached("aprun -n 5 true")
    assert "have been lowered" in job.detached("prlimit --locks=9 aprun -n 5 true")


def test_reserved_places_are_kept_from_others_across_a_restart(daemon):
    job = Session(daemon)
    resid = reserve_for(job, 6)
    daemon.restart(signal.SIGTERM)
    assert failure(try_reserve(daemon, 3))[:2] == ("TRANSIENT", "BACKEND")
    assert failure(try_reserve(daemon, 9))[:2] == ("PERMANENT", "BACKEND")
    outsider = daemon.launch("-n", 3, "sleep", 600)
    daemon.wait_state(outsider.apid, "posted")
    job.output("aprun -n 6 true")
    ask(daemon, "1.2", "RELEASE", reservation_id=resid)
    daemon.wait_state(outsider.apid, *LAUNCHED)


def test_release_is_repeated_until_there_is_no_entry(daemon):
    job = Session(daemon)
    resid = reserve_for(job, 2)
    apid = job.launch("-n 2")
    daemon.pids(apid)

    def release():
        return ask(daemon, "1.2", "RELEASE", reservation_id=resid, pagg_id=job.id)

    assert release()[0].attrib == {"reservation_id": resid, "claims": "1"}
    wait_until(lambda: release().get("status") == "FAILURE")
    assert failure(release()) == ("PERMANENT", "BACKEND", f"No entry for resId {resid}")
    assert daemon.app(apid) is None


def test_switch_and_status(daemon):
    def each(method, resid, action="", **attributes):
        one = f"<Reservation reservation_id='{resid}' {action}/>"
        body = f"<ReservationArray>{one}</ReservationArray>"
        (reservation,) = ask(daemon, "1.2", method, body, **attributes)[0]
        assert reservation.get("reservation_id") == resid
        return reservation.get("status")

    job = Session(daemon)
    resid = reserve_for(job, 1)
    assert [each("QUERY", id, type="STATUS") for id in (resid, "99999")] == ["EMPTY", "INVALID"]
    (pid,) = daemon.pids(job.launch(program="spin"))
    for action, status, runs in (("OUT", "SUSPEND", False), ("IN", "RUN", True)):
        assert each("SWITCH", resid, f"action='{action}'") == "SUCCESS"
        assert each("QUERY", resid, type="STATUS") == status
        assert makes_progress(pid, within=10 if runs else 0.3) == runs


# What the clients insist on, exactly: each element's parent, and its attributes.
V10 = {
    "Inventory": "ResponseData", "NodeArray": "Inventory", "ReservationArray": "Inventory",
    "Node": "NodeArray node_id name architecture role state",
    "ProcessorArray": "Node", "MemoryArray": "Node", "LabelArray": "Node",
    "Processor": "ProcessorArray ordinal architecture clock_mhz",
    "ProcessorAllocation": "Processor reservation_id",
    "Memory": "MemoryArray type page_size_kb page_count",
    "MemoryAllocation": "Memory reservation_id page_count",
    "Label": "LabelArray name type disposition",
    "Reservation": "ReservationArray reservation_id user_name account_name"}
V11 = {
    **V10, "Inventory": "ResponseData timestamp mpp_host", "Node": V10["Node"] + " router_id",
    "SegmentArray": "Node", "Segment": "SegmentArray ordinal",
    "ProcessorArray": "Segment", "MemoryArray": "Segment", "LabelArray": "Segment",
    "Reservation": V10["Reservation"] + " time_stamp batch_id reservation_mode gpc_mode",
    "ApplicationArray": "Reservation", "CommandArray": "Application",
    "Application": "ApplicationArray application_id user_id group_id time_stamp",
    "Command": "CommandArray width depth nppn memory architecture cmd"}
V12 = {**V11, "NodeArray": "Inventory changecount"}


def test_each_version_has_exactly_its_own_inventory(daemon):
    job = Session(daemon)
    reserve_for(job, 2, inside="<MemoryParamArray><MemoryParam type='OS' size_mb='500'/>"
                               "</MemoryParamArray>")
    job.output("cp /bin/sleep 'a<&\"é'")
    daemon.pids(job.launch(program="'./a<&\"é' 600"))
    daemon.run("xtprocadmin", "-a", "label0=big", "-n", 0)
    daemon.run("xtprocadmin", "-k", "s", "admindown", "-n", 3)
    for protocol, wanted in (("1.0", V10), ("1.1", V11), ("1.2", V12)):
        data = ask(daemon, protocol, "QUERY", type="INVENTORY")
        pairs = [(parent, child) for parent in data.iter() for child in parent]
        assert {(child.tag, " ".join([parent.tag, *child.attrib]))
                for parent, child in pairs} == set(wanted.items())
        assert all(all(child.attrib.values()) for _, child in pairs)
        assert [each.tag for each in data[0]] == ["NodeArray", "ReservationArray"]
    assert [node.get("state") for node in data.iter("Node")] == ["UP", "UP", "UP", "ADMIN"]
    assert sum(int(each.get("page_count")) for each in data.iter("MemoryAllocation")) == 256000
    assert data.find(".//Command").get("cmd") == 'a<&"é'


def test_each_version_has_its_own_replies(daemon):
    for protocol, reserved, released in (
            ("1.0", "reservation_id admin_cookie alloc_cookie", ""),
            ("1.1", "reservation_id", "reservation_id"),
            ("1.2", "reservation_id", "reservation_id claims")):
        reply = try_reserve(daemon, 1, protocol)[0]
        assert list(reply.attrib) == reserved.split()
        reply = ask(daemon, protocol, "RELEASE", reservation_id=reply.get("reservation_id"))[0]
        assert list(reply.attrib) == released.split()
    assert ask(daemon, "1.0", "QUERY", type="ENGINE")[0].attrib == {
        "name": "ALPS", "version": "5.0.0"}
    assert ask(daemon, "1.1", "QUERY", type="ENGINE")[0].get("basil_support") == "1.2,1.1,1.0"
    assert failure(ask(daemon, "1.4", "QUERY", type="ENGINE"))[0] == "PERMANENT"


@pytest.mark.root
def test_only_administrators_reserve_and_the_named_user_claims(daemon):
    assert failure(try_reserve(daemon, 1, uid=4001))[0] == "PERMANENT"
    job = Session(daemon, uid=1)
    resid = reserve_for(job, 8, user="daemon")
    assert failure(ask(daemon, "1.2", "RELEASE", reservation_id=resid, uid=4001))
    job.output("aprun -n 8 true")


def test_without_a_daemon_the_failure_is_transient(make_daemon):
    daemon = make_daemon(boot=False)
    for data in (try_reserve(daemon, 1), ask(daemon, "1.2", "QUERY", type="INVENTORY")):
        assert failure(data)[:2] == ("TRANSIENT", "SYSTEM")


LAUGHS = "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(9))


@pytest.mark.parametrize("source", [
    "true", "head -c 5000 /bin/sh", "yes '<a>'", "yes '<BasilRequest>' | head -n 60000",
    "yes '<a>' | head -n 99999; yes '</a>' | head -n 99999",
    f"echo \"<!DOCTYPE r [<!ENTITY e0 'x'>{LAUGHS}]><BasilRequest protocol='1.0' method='&e9;'/>\"",
], ids=["empty", "binary", "endless", "unclosed", "deep", "entities"])
def test_bad_xml_gets_a_short_failure(make_daemon, source):
    answer = make_daemon(boot=False).run("sh", "-c", f"({source}) | apbasil", check=False)
    assert answer.returncode == 1 and len(answer.stdout) < 600
    assert failure(ElementTree.fromstring(answer.stdout)[0])[0] == "PERMANENT"
