"""Usage: check_includes.py BUILD [PATTERN]

Compiles each C++ file alone, for its syntax only, so that none depends on its neighbours in a unity
file. BUILD is configured without unity builds. PATTERN picks files by their path.

Most of that time would go to the same few library headers, so those are precompiled. A file gets
only headers that it includes anyway, and so no missing include is hidden.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BASIC = ("chrono", "string", "fmt/format.h")
CONTAINERS = (*BASIC, "algorithm", "array", "map", "optional", "vector")
USUAL = (*CONTAINERS, "functional", "memory", "variant")
# The first that a file includes in full is used.
PRELUDES = [(*USUAL, "gmock/gmock.h"), (*USUAL, "nlohmann/json.hpp"), USUAL, CONTAINERS, BASIC]

Prelude = tuple[str, ...]


@dataclass
class Source:
    path: str
    command: list[str]

    @staticmethod
    def of(entry: dict[str, str]) -> "Source":
        compiler, *words = shlex.split(entry["command"])
        # All files must agree with the precompiled headers, so other flags are left out.
        kept = [word for before, word in zip(["", *words], words)
                if before == "-isystem" or re.match(r"-I|-isystem|-std=|-D(?!FMT_)", word)]
        return Source(entry["file"], [compiler, *kept])

    def prelude(self) -> Prelude:
        headers = subprocess.run([*self.command, "-M", self.path], capture_output=True,
                                 text=True).stdout.split()
        return next((prelude for prelude in PRELUDES
                     if all(any(header.endswith("/" + name) for header in headers)
                            for name in prelude)), ())

    def precompile(self, prelude: Prelude, header: Path) -> None:
        header.write_text("".join(f"#include <{name}>\n" for name in prelude))
        command = [word for word in self.command if not word.startswith("-D")]
        subprocess.run([*command, "-x", "c++-header", header, "-o", f"{header}.gch"], check=True)

    def errors(self, header: Path | None) -> str:
        first = ["-include", str(header)] if header else []
        result = subprocess.run([*self.command, *first, "-fsyntax-only", "-w", self.path],
                                capture_output=True, text=True)
        return f"{self.path} does not compile alone:\n{result.stderr}" if result.returncode else ""


def main(build: Path, pattern: str = "") -> int:
    entries = {entry["file"]: entry
               for entry in json.loads((build / "compile_commands.json").read_text())}
    sources = [Source.of(entry) for path, entry in entries.items()
               if path.endswith(".cpp") and re.search(pattern, path)]
    if not sources:
        sys.exit(f"check_includes.py: no file matches '{pattern}'")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        preludes = list(pool.map(Source.prelude, sources))
        headers = {prelude: build / f"prelude{at}.h" for at, prelude in enumerate(PRELUDES)
                   if preludes.count(prelude) > 2}
        list(pool.map(lambda each: sources[preludes.index(each)].precompile(each, headers[each]),
                      headers))
        failures = list(filter(None, pool.map(Source.errors, sources, map(headers.get, preludes))))
    print("".join(failures), end="", file=sys.stderr)
    print(f"{len(sources) - len(failures)} of {len(sources)} files compile alone")
    return 1 if failures else 0


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
