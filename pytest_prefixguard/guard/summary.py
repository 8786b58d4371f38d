"""The terminal summary. It is sorted, so test order and xdist do not show in it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_prefixguard.cache.audit import Audit
    from pytest_prefixguard.providers import Request

_OUTCOMES = {
    "stable": "stable",
    "changed": "changed",
    "unchecked": "not checked",
    "unmutated": "not mutated",
}
_WAIVERS = {"skip": "skipped", "allow": "allowed"}


def _checks(count: int) -> str:
    return f"{count} check{'' if count == 1 else 's'}"


def remarks(requests: Sequence["Request"], result: "Audit") -> list[str]:
    """What passes, but may cost all the same. One line for each kind."""
    from pytest_prefixguard.cache.markers import are_unmarked
    from pytest_prefixguard.prefix.advice import ADVICE

    first = {doubt.advice: (index, doubt) for index, doubt in reversed(result.doubts)}
    found = [
        f"request {index + 1}: {doubt.detail} ({advice}); {ADVICE[advice]}"
        for advice, (index, doubt) in sorted(first.items())
    ]
    if are_unmarked(requests):
        marker = "cachePoint" if requests[0].api == "bedrock" else "cache_control"
        found.append(
            f"the prefix is stable but sets no breakpoint, so it is cached by nobody; add {marker}"
        )
    return found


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
        for remark in note.get("remarks", ()) if note["outcome"] == "stable" else ():
            yield f"warning {test}: {remark}"
    for test, note in checks:
        if note["outcome"] == "changed":
            yield f"changed {test}: {', '.join(note['mutations'])}"
        elif note.get("surveyed") and (verbose or "tokens" in note):
            yield f"not checked {test}: {note['problem']}"
        elif verbose and note["outcome"] == "stable":
            idle = f"; touched nothing: {', '.join(note['untouched'])}" if note["untouched"] else ""
            talk = (
                f", {note['turns']} turns, hit rate {note['hit_rate']:.0%}"
                if "turns" in note
                else ""
            )
            yield f"stable {test}: about {note['tokens']:,} tokens{talk}{idle}"
