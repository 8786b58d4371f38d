"""The terminal summary. It is sorted, so test order and xdist do not show in it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

_OUTCOMES = {"stable": "stable", "changed": "changed", "unchecked": "not checked"}
_WAIVERS = {"skip": "skipped", "allow": "allowed"}


def _checks(count: int) -> str:
    return f"{count} check{'' if count == 1 else 's'}"


def summary_lines(notes: Mapping[str, list[dict[str, Any]]], *, verbose: bool) -> Iterator[str]:
    checks = [(test, note) for test in sorted(notes) for note in notes[test]]
    counts = Counter(note["outcome"] for _, note in checks)
    tally = ", ".join(f"{counts[key]} {word}" for key, word in _OUTCOMES.items() if counts[key])
    yield f"{_checks(len(checks))}: {tally}"
    waivers = Counter(
        f"{word} {name}: {reason}"
        for _, note in checks
        for key, word in _WAIVERS.items()
        for name, reason in note[key].items()
    )
    for waiver, count in sorted(waivers.items()):
        yield f"{waiver} ({_checks(count)})"
    for test, note in checks:
        if note["outcome"] == "changed":
            yield f"changed {test}: {', '.join(note['mutations'])}"
        elif verbose and note["outcome"] == "stable":
            idle = f"; touched nothing: {', '.join(note['untouched'])}" if note["untouched"] else ""
            yield f"stable {test}: about {note['tokens']:,} tokens{idle}"
