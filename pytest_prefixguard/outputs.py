"""Writing a file that the user named, without replacing any file of theirs.

An output may replace only an earlier output of its kind, which is known by how it begins. That
protects every input however it is reached, and also the files that this run does not read.
"""

import re
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.atomic import write_atomically

_OPENING_BYTES = 4096
_INPUT_SUFFIXES = ".py .pyi .toml .json .jsonl .ndjson .yaml .yml .har .log .gz".split()


class Output(NamedTuple):
    """One kind of file that prefixguard writes."""

    name: str
    suffix: str
    opening: bytes  # a regular expression, in which a space stands for any white space or none

    def check(self, path: Path) -> None:
        """Raise FileExistsError if writing there would destroy something. Call it before work."""
        target = path.resolve()
        if target.is_file() and not self._may_replace(target):
            raise FileExistsError(
                f"will not overwrite {path}: it is not a {self.name} from an earlier run, "
                f"or it is a damaged one; give the {self.name} another name"
            )

    def write(self, path: Path, data: bytes, *, private: bool = False) -> None:
        self.check(path)
        write_atomically(path, data, private=private)

    def _may_replace(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_OPENING_BYTES)
        if not start:  # `mktemp` makes such a file, but an `__init__.py` or a new log is empty too
            return path.suffix == self.suffix or path.suffix not in _INPUT_SUFFIXES
        pattern = rb"(?s)(\xef\xbb\xbf)? " + self.opening
        return bool(re.match(pattern.replace(b" ", rb"\s*"), start))


PAGE = Output("page", ".html", rb'<!doctype html>.*<meta name="generator" content="prefixguard">')
BASELINE = Output("baseline", ".json", rb'\{ ("version": \d+ (,|\}$) )?("findings": \[|$)')
REPORT = Output("report", ".json", rb'\{ "version": \d+, "checks": \[')
SARIF = Output("SARIF file", ".sarif", rb'\{ "\$schema":.*"driver": \{ "name": "prefixguard"')
