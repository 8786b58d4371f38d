"""The findings that a project already had, so that only new ones fail."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint.report.findings import FORMER_CODES, Finding, Report
from pytest_prefixguard.lint.report.identity import Identity, identities
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.outputs import BASELINE

VERSION = 1

_Key = Callable[[Identity], tuple[str, ...]]


def _rule(entry: Identity) -> tuple[str, ...]:
    return entry.path, entry.scope, FORMER_CODES.get(entry.code, entry.code)


def _line(entry: Identity) -> tuple[str, ...]:
    return *_rule(entry), entry.line_hash


_SAME_SINK: Sequence[_Key] = (tuple, lambda entry: entry[:-1], lambda entry: entry.key)
# The sink moves when a prompt is sent from elsewhere, or when a release follows it further.
_ANY_SINK: Sequence[_Key] = (
    lambda entry: (*_line(entry), entry.expression, entry.context_hash),
    lambda entry: (*_line(entry), entry.expression),
    lambda entry: (*_rule(entry), entry.expression),
    _line,
)


class _Match(NamedTuple):
    excused: set[Finding]
    left: list[Identity]  # the entries that have no finding


class Baseline:
    def __init__(self, path: Path, *, must_exist: bool = True) -> None:
        self._path = path
        self._entries = _read(path) if must_exist or path.is_file() else []

    def compare(self, report: Report) -> tuple[Report, list[Identity]]:
        """The report without the known findings, and the entries that no longer match any."""
        excused, left = self._match(report)
        new = report._replace(
            findings=[finding for finding in report.findings if finding not in excused],
            hidden=[finding for finding in report.hidden if finding not in excused],
        )
        return new, [entry for entry in left if self._is_covered(entry, report)]

    def write(self, report: Report) -> None:
        """Entries for the files, rules and confidence that this run left out are kept."""
        excused, left = self._match(report)
        kept = [entry for entry in left if not self._is_covered(entry, report)]
        findings = [*report.findings, *(found for found in report.hidden if found in excused)]
        entries = sorted([*kept, *identities(findings, self._path.parent)])
        document = {"version": VERSION, "findings": [entry._asdict() for entry in entries]}
        BASELINE.write(self._path, json.dumps(document, indent=2).encode() + b"\n")

    def _is_covered(self, entry: Identity, report: Report) -> bool:
        files = [str(self._path.parent / path) for path in (entry.path, entry.sink_path)]
        return report.covers(entry.code, files)

    def _match(self, report: Report) -> _Match:
        """Each entry excuses the finding that is most like it."""
        findings = [*report.findings, *report.hidden] if self._entries else []
        known = dict(zip(findings, identities(findings, self._path.parent), strict=True))
        new, entries, moved = known, self._entries, set[tuple[Place, str]]()
        for key in (*_SAME_SINK, *_ANY_SINK):
            spare = Counter(map(key, entries))
            matched = {finding for finding, each in new.items() if _take(spare, key(each))}
            if key in _ANY_SINK:
                moved |= {(finding.source, finding.code) for finding in matched}
            new = {finding: each for finding, each in new.items() if finding not in matched}
            entries = [entry for entry in entries if _take(spare, key(entry))]
        # A sink that has moved may now be several, and several sinks may now be one.
        excused = {f for f in known if f not in new or (f.source, f.code) in moved}
        lines = set(map(_line, known.values()))
        return _Match(excused, [entry for entry in entries if _line(entry) not in lines])


def _take(spare: Counter[tuple[str, ...]], key: tuple[str, ...]) -> bool:
    spare[key] -= 1
    return spare[key] >= 0


def _read(path: Path) -> list[Identity]:
    try:
        document = json.loads(path.read_bytes())
        if (version := document["version"]) == VERSION:
            entries = [Identity(**entry) for entry in document["findings"]]
            if all(isinstance(field, str) for entry in entries for field in entry):
                return entries
            raise ValueError("an entry has a value that is not text")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; --write-baseline makes one") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ConfigError(
            f"{path}: the baseline is damaged ({error}); restore it or delete it"
        ) from None
    raise ConfigError(
        f"{path}: the baseline has version {version!r}; upgrade prefixguard to read it"
    )
