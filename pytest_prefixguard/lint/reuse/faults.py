"""Code that could not be read (PG999), and whether a run after an edit still needs it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.index.ledger import Basis, Ledger
from pytest_prefixguard.lint.index.source import SourceFile


class Fault(NamedTuple):
    finding: Finding
    look: Basis | None  # None if it was met before any search, in finding the sinks of its file


def faults_met(ledger: Ledger, before_searches: Basis = 0) -> list[Fault]:
    found = []
    for (file, method, arguments), look in ledger.looks.items():
        if method == "fault_at" and isinstance(file, SourceFile):
            (offset,) = arguments
            assert isinstance(offset, int)
            place, message = file.place(offset), f"cannot read this code: {file.fault_at(offset)}"
            finding = Finding(place, place, "PG999", "error", message)
            found.append(Fault(finding, look if look > before_searches else None))
    return found


def faults_standing(
    stored: Iterable[Any], ledger: Ledger, needed: Collection[Basis], edited: Collection[str]
) -> list[Fault] | None:
    """None where only a full run can tell: no search rests on the look that met one."""
    looks = dict(faults_met(ledger))
    for row, look in stored:
        finding = Finding.from_json(*row)
        if finding.source.path not in edited:
            looks[finding] = look if look is None or look in needed else looks.get(finding, look)
    is_sure = all(look is None or look in needed for look in looks.values())
    return [Fault(*pair) for pair in looks.items()] if is_sure else None
