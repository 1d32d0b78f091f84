"""count_tests.py RESULTS [BROKEN]...: adds up the JUnit files in each folder of RESULTS.

BROKEN names the folders whose suite failed. One that crashed before it could record a failure
still counts as one.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(results: str, *broken: str) -> int:
    total: Counter[str] = Counter()
    for suite in Path(results).iterdir():
        counts = Counter(outcome(case) for file in suite.glob("*.xml")
                         for case in ElementTree.parse(file).iter("testcase"))
        if suite.name in broken:
            counts["failed"] = max(counts["failed"], 1)
        total += counts
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
