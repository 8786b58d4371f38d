"""What makes a finding the same one after lines have moved."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import xxhash

from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.syntax import notebook
from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.system.paths import relative

_LONGEST_EXPRESSION = 60


class Identity(NamedTuple):
    path: str
    scope: str
    code: str
    expression: str
    sink_path: str
    sink_scope: str
    line_hash: str
    context_hash: str
    """Hash the source's line and those around it, to tell look-alike findings apart."""

    @property
    def key(self) -> tuple[str, ...]:
        return self[:-2]


def identities(findings: Sequence[Finding], folder: Path) -> list[Identity]:
    """Return each finding's identity, with paths relative to `folder`."""
    read = cache(lambda name: SourceFile(name, _code_in(name)))
    rows_of = cache(lambda name: read(name).text.split("\n"))

    def where(place: Place) -> tuple[str, str]:
        return relative(place.path, folder), _scope(read(place.path), place)

    found = []
    for finding in findings:
        source = finding.source
        lines, start = rows_of(source.path), source.column - 1
        expression = "".join(lines[source.line - 1 : source.line])[start : start + source.width]
        # A formatter may change spaces and quotes, and break the line at any bracket.
        name = "".join(expression.split()).replace("'", '"').partition("(")[0]
        around = (lines[max(source.line - 1 - n, 0) : source.line + n] for n in (0, 1))
        hashes = (_digest("".join(rows).split())[:8] for rows in around)
        name = name[:1] if name[:1] in "{[" else name[:_LONGEST_EXPRESSION]
        found.append(Identity(*where(source), finding.code, name, *where(finding.sink), *hashes))
    return found


def fingerprints(findings: Sequence[Finding]) -> list[str]:
    """Return ids for code hosts. Look-alike findings are numbered in source order."""
    seen: Counter[tuple[str, ...]] = Counter()
    found = []
    for identity in identities(findings, Path()):
        seen[identity.key] += 1
        found.append(_digest([*identity.key, str(seen[identity.key])]))
    return found


def _code_in(name: str) -> bytes:
    data = Path(name).read_bytes()
    with suppress(notebook.NotebookError):
        return notebook.Notebook(data).python() if name.endswith(notebook.SUFFIX) else data
    return b""


def _digest(parts: Sequence[str]) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(list(parts)).encode())


def _scope(file: SourceFile, place: Place) -> str:
    if not file.name.endswith((".py", notebook.SUFFIX)) or not file.text:
        return ""
    statement, names = file.module.at(file.offset_of(place)), list[str]()
    scope = statement if isinstance(statement, Scope) else statement.scope
    while scope.keyword != "module":
        names.insert(0, scope.name)
        scope = scope.scope
    return ".".join(names)
