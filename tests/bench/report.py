"""What a benchmark found: figures, the targets that they are held to, and what it left out."""

import contextlib
import operator
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TextIO


class Skip(Exception):
    """This cannot be measured here, for the reason given."""


@dataclass
class Target:
    key: str
    relation: str
    bound: float
    holds: bool


class Report:
    """Prints each figure as it comes, since a benchmark takes a while."""

    def __init__(self, name: str, title: str, out: TextIO) -> None:
        self.name = name
        self.figures: dict[str, float] = {}
        self.targets: list[Target] = []
        self.skipped: dict[str, str] = {}
        self.error: str | None = None
        self._out = out
        self._say(f"\n{name}: {title}")

    def figure(self, key: str, label: str, value: float, unit: str = "", *,
               at_most: float | None = None, at_least: float | None = None,
               under: float | None = None) -> None:
        """Records `value` under the JSON key `key`, with the target that it has, if any."""
        self.figures[key] = value
        digits = 0 if value >= 100 or isinstance(value, int) else 1 if value >= 10 else 3
        line = f"  {label:<58} {value:>8.{digits}f} {unit:<3}"
        for relation, test, bound in (("at most", operator.le, at_most),
                                      ("at least", operator.ge, at_least),
                                      ("under", operator.lt, under)):
            if bound is not None:
                holds = test(value, bound)
                self.targets.append(Target(key, relation, bound, holds))
                line += f"  {relation} {bound:g}: {'holds' if holds else 'MISSED'}"
        self._say(line.rstrip())

    def note(self, text: str) -> None:
        self._say(f"  {text}")

    @contextlib.contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """A part, such as a peer, that may raise Skip without ending the benchmark."""
        try:
            yield
        except Skip as why:
            self.skipped[what] = str(why)
            self.note(f"skipped {what}: {why}")

    def as_json(self) -> dict[str, object]:
        return {"name": self.name, **self.figures,
                "targets": [asdict(target) for target in self.targets],
                "skipped": self.skipped, "error": self.error}

    def _say(self, line: str) -> None:
        print(line, file=self._out, flush=True)
