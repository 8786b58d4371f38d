"""The terminal summary. It is sorted, so test order and xdist do not show in it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_prefixguard.guard.pricing import cost_of_input, cost_of_loss, dollars

HELP_WITH_UNCHECKED = (
    "to learn what to do about a check that was not made: prefixguard explain unchecked"
)
_OUTCOMES = {
    "stable": "stable",
    "changed": "changed",
    "unchecked": "not checked",
    "too-short": "too short to be cached",
    "unmutated": "not mutated",
}
_MOST_RUNS = 5
_WAIVERS = {"skip": "skipped", "allow": "allowed"}


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _dollars(usd: float | None) -> str:
    return "" if usd is None else f", {dollars(usd)}"


def run_lines(note: Mapping[str, Any]) -> Iterator[str]:
    """What each prefix of a run would cost, and what its accepted misses would."""
    for prefix in note["prefixes"]:
        sender = f" ({prefix['sender']})" if prefix["sender"] else ""
        is_too_short = prefix["is_too_short"] and prefix["requests"] > 1
        yield (
            f"  {prefix['role']}{sender}: about {prefix['tokens']:,} tokens, "
            f"{_counted(prefix['requests'], 'request')}, "
            f"hit rate {prefix['read'] / max(prefix['input_tokens'], 1):.0%}"
            f"{_dollars(cost_of_input(prefix))}"
            f"{' (too short to be cached)' * is_too_short}"
        )
    for kind in dict.fromkeys(miss["kind"] for miss in note["accepted"]):
        misses = [miss for miss in note["accepted"] if miss["kind"] == kind]
        costs = [cost for miss in misses if (cost := cost_of_loss(miss)) is not None]
        yield (
            f"  accepted, {kind}: {_counted(len(misses), 'request')} lost about "
            f"{sum(miss['tokens_lost'] for miss in misses):,} tokens"
            f"{_dollars(sum(costs) if costs else None)}"
        )


def _runs_worth_showing(
    checks: Sequence[tuple[str, dict[str, Any]]], verbose: bool
) -> Iterator[str]:
    runs = [
        (test, note)
        for test, note in checks
        if sum(prefix["requests"] for prefix in note.get("prefixes", ())) > 1
    ]
    if not verbose and len(runs) > _MOST_RUNS:
        runs.sort(key=lambda run: -sum(miss["tokens_lost"] for miss in run[1]["accepted"]))
    for test, note in runs if verbose else runs[:_MOST_RUNS]:
        yield f"prefixes of {test} (estimated input costs):"
        yield from run_lines(note)
    if not verbose and len(runs) > _MOST_RUNS:
        yield f"-v shows the prefixes of {_counted(len(runs) - _MOST_RUNS, 'more run')}"


def summary_lines(notes: Mapping[str, list[dict[str, Any]]], *, verbose: bool) -> Iterator[str]:
    checks = [(test, note) for test in sorted(notes) for note in notes[test]]
    counts = Counter(note["outcome"] for _, note in checks)
    tally = ", ".join(f"{counts[key]} {word}" for key, word in _OUTCOMES.items() if counts[key])
    yield f"{_counted(len(checks), 'check')}: {tally}"
    if counts["unchecked"]:
        yield HELP_WITH_UNCHECKED
    waivers = Counter(
        f"{word} {name}: {reason}"
        for _, note in checks
        for key, word in _WAIVERS.items()
        for name, reason in note[key].items()
    )
    for waiver, count in sorted(waivers.items()):
        yield f"{waiver} ({_counted(count, 'check')})"
    yield from _runs_worth_showing(checks, verbose)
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
            turns = (
                f", {note['turns']} turns, hit rate {note['hit_rate']:.0%}"
                if "turns" in note
                else ""
            )
            yield f"stable {test}: about {note['tokens']:,} tokens{turns}{idle}"
