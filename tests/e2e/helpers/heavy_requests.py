"""The costliest requests that we know of, within the stated bounds and past them."""

from typing import Any

from gangs import CPUS

Fields = dict[str, Any]

EMPTY: Fields = {}
ONE = {"parts": [EMPTY]}
LONG = "x" * 500_000
EVERY_OTHER = ",".join(map(str, range(2, 24_002, 2)))
FAR_NODES = ",".join(map(str, range(40_000, 64_000, 2)))


def _dry_run(*parts: Fields, **more: object) -> tuple[str, Fields]:
    return "dry_run", {"request": {"parts": list(parts), **more}}


# By name: the type, the fields, and what the refusal says.
REFUSED: dict[str, tuple[str, Fields, str]] = {
    "wide CPU lists": (*_dry_run({"pinned": ["0-65535"] * 90_000}), "narrower lists"),
    "sparse CPU lists": (*_dry_run({"pinned": ["0,65535"] * 100}), "span"),
    "many CPU lists": (*_dry_run({"pinned": ["0"] * 90_000}), "-cc lists"),
    "PEs that share a CPU": (*_dry_run({"pes": 65_536, "pinned": ["0"]}), "-cc lists"),
    "many programs": (*_dry_run(*[EMPTY] * 90_000), "programs"),
    "many values": (*_dry_run({"soft_labels": [""] * 240_000}), "fewer values"),
    "many labels": ("post", {"request": {"parts": [{"soft_labels": [""] * 9000}]}}, "labels"),
    "a long label": ("post", {"request": {"parts": [{"soft_labels": [LONG]}]}}, "labels"),
    "an unknown label": (*_dry_run({"hard_labels": ["x" * 8000]}), "no node has"),
    "a long architecture": (*_dry_run({"architecture": LONG}), "300 characters"),
    "a long partition": (*_dry_run({}, partition=LONG), "300 characters"),
    "12,000 absent nodes": (*_dry_run({"nodes": FAR_NODES}),
                            "NID list is short"),
    "12,000 nodes too few": (*_dry_run({"pes": 60_000, "nodes": "0," + EVERY_OTHER}), "-L 0,2,4"),
    "a list that is none": (*_dry_run({"nodes": LONG}), "not a list"),
    "programs that do not fit": (*_dry_run(*[{"depth": len(CPUS)}] * 128), "together need"),
    "a long name": ("post", {"request": ONE, "programs": [LONG]}, "4096 characters"),
    "many names": ("post", {"request": ONE, "programs": [""] * 90_000}, "more names"),
    "a long step": ("post", {"request": ONE, "task": {"step": LONG}}, "300 characters"),
    "a long path": ("list_parameters", {"path": LONG}, "300 characters"),
    "a long job": ("query_job", {"job": LONG}, "300 characters"),
    "a long user": ("query_history", {"filter": {"user": LONG}}, "300 characters"),
    "a long value": ("set_parameter", {"path": "/Gang/SliceMs", "value": LONG}, "4096"),
    "every node": ("set_nodes", {"nodes": "0-65535"}, "there is no node"),
}

ACCEPTED: dict[str, tuple[str, Fields]] = {
    "1,024 pinned PEs": ("post", {"request": {"parts": [
        {"pes": 1024, "memory_per_pe": 1 << 20, "pinned": [str(CPUS[0])] * 1024}]}}),
    "128 programs": ("post", {"request": {"parts": [
        {"memory_per_pe": 1 << 20, "pinned": [str(CPUS[0])]}] * 128},
        "programs": ["x" * 4096] * 128}),
    "every node listed": ("post", {"request": {"parts": [
        {"nodes": "0-65535", "excluded": "9000-65535"}]}}),
    "12,000 nodes": ("post", {"request": {"parts": [{"nodes": "0," + EVERY_OTHER}]}}),
    "an unknown field": ("list_parameters", {"novelty": [{}] * 90_000}),
    "a page of history": ("query_history", {}),
    "a trace": ("query_trace", {"back": 10**12}),
}
