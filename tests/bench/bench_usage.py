"""The usage report over a year of a million records, from a database of schema version 1."""

import contextlib
import sqlite3
import time
from statistics import median

from harness import SOURCE, Daemon
from measuring import time_run
from report import Report

RECORDS = 1_000_000
USERS = 200
FILL = """
WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < :records),
  timed(n, posted) AS (SELECT n, :first + n * :step FROM counted)
INSERT INTO history SELECT 100 + n, 70000 + n % :users, 'user' || n % :users, '', 'solver', 8, '0',
  '0-7', posted, posted + n % 60 * 1000000, posted + (60 + n % 7200) * 1000000, NULL,
  (1 + n % 7200) * 500000, (1 + n % 7200) * 3000000, n * 1000, 0, 0, 'exit 0' FROM timed
"""


def run(report: Report) -> None:
    year = 364 * 86400 * 10**6
    daemon = Daemon()
    with contextlib.closing(sqlite3.connect(daemon.directory / "psched.db")) as database:
        database.executescript((SOURCE / "tests/fixtures/database-1.sql").read_text())
        database.executescript("DELETE FROM state; DELETE FROM history")
        database.execute(FILL, {"records": RECORDS, "users": USERS, "step": year // RECORDS,
                                "first": int(time.time() - 9000) * 10**6 - year})
        database.commit()
    with daemon:
        for key, flags in (("table", ""), ("csv", "--by user,month --csv"),
                           ("daily", "--by user,day --json"), ("html", "--html -")):
            argv = ["psview", "--usage", *flags.split()]
            seconds = median(time_run(argv, daemon.environment()) for _ in range(3))
            report.figure(f"{key}_s", " ".join(argv), seconds, "s", under=2)
