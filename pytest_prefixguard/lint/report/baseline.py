"""The findings that a project already had, so that only new ones fail."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.identity import Identity, identities
from pytest_prefixguard.outputs import BASELINE

VERSION = 1

Covers = Callable[[str, Sequence[str]], bool]
"""Whether this run would have reported a finding with this code, in these files."""


class Baseline:
    def __init__(self, path: Path, *, must_exist: bool = True) -> None:
        self._path = path
        self._entries = _read(path) if must_exist or path.is_file() else []

    def new_among(self, findings: Sequence[Finding]) -> list[Finding]:
        return self._match(findings)[0]

    def stale(self, findings: Sequence[Finding], covers: Covers) -> list[Identity]:
        return [entry for entry in self._match(findings)[1] if self._is_covered(entry, covers)]

    def write(self, findings: Sequence[Finding], covers: Covers) -> None:
        """Entries for the files and rules that this run left out are kept."""
        kept = [entry for entry in self._match(findings)[1] if not self._is_covered(entry, covers)]
        entries = sorted([*kept, *identities(findings, self._path.parent)])
        document = {"version": VERSION, "findings": [entry._asdict() for entry in entries]}
        BASELINE.write(self._path, json.dumps(document, indent=2).encode() + b"\n")

    def _is_covered(self, entry: Identity, covers: Covers) -> bool:
        return covers(
            entry.code, [str(self._path.parent / p) for p in (entry.path, entry.sink_path)]
        )

    def _match(self, findings: Sequence[Finding]) -> tuple[list[Finding], list[Identity]]:
        """The findings and the entries that are left when each entry has excused one finding."""
        found = dict(enumerate(identities(findings, self._path.parent)))
        entries = self._entries
        for length in (None, -1, -2):  # with both hashes, with one, and with neither
            spare = Counter(entry[:length] for entry in entries)
            found = {n: each for n, each in found.items() if not _take(spare, each[:length])}
            entries = [entry for entry in entries if _take(spare, entry[:length])]
        return [findings[index] for index in found], entries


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
