"""A comparison as a comment for a pull request."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_prefixguard.cost.compare.changes import Change, Comparison, Costs, is_cached
from pytest_prefixguard.cost.compare.reports import Fingerprint

_MOST_ROWS = 100  # GitHub refuses a comment of over 65,536 characters
_MOST_CHARACTERS = 40_000  # of those rows
_MOST_NAMES = 3
_LONGEST_NAME = 160
_DEFAULT_REQUESTS = 1000
_PLAIN = re.compile(r"[\w .,:/=+()\[\]-]+")


def markdown(comparison: Comparison, costs: Costs, requests_per_day: int | None) -> str:
    changes, lines = comparison.changes, ["### Prompt prefixes", ""]
    kinds = Counter(map(_kind, changes))
    counts = ", ".join(f"{kinds[k]:,} {k}" for k in ("changed", "added", "removed") if kinds[k])
    if changes:
        lines += [f"Prefixes: {counts}, {comparison.unchanged:,} unchanged.", ""]
        lines += _priced(changes, costs, requests_per_day)
    elif comparison.unchanged:
        lines.append(f"No prefix changed ({comparison.unchanged:,} compared).")
    else:
        lines.append("The reports have no prefix to compare.")
    if tests := comparison.failing:
        lines += ["", f"**Failing**, so the cache may break again and again: {_names(tests)}."]
    if tests := comparison.unchecked:
        lines += ["", f"**Not compared**, as a report has no prefix for them: {_names(tests)}."]
    return "\n".join(lines)


def _priced(changes: Sequence[Change], costs: Costs, per_day: int | None) -> Iterator[str]:
    requests = _DEFAULT_REQUESTS if per_day is None else per_day
    period = f"per {requests:,} requests" if per_day is None else "per day"
    once = [costs.once(change) for change in changes]
    running = [usd and usd * requests for usd in map(costs.per_request, changes)]
    rate = "of each prefix" if per_day is None else f"at {requests:,} requests for each prefix"
    yield f"Cost: **{_total(once, '')} once**, and **{_total(running, '+')} {period}** {rate}."
    yield ""
    yield f"| Test | Change | Tokens | Rewritten | Once | {period.capitalize()} |"
    yield "|---|---|--:|--:|--:|--:|"
    rows = sorted(zip(changes, once, running, strict=True), key=lambda row: -abs(row[2] or 0))
    size = 0
    for number, (change, first, later) in enumerate(rows):
        if number == _MOST_ROWS or size > _MOST_CHARACTERS:
            yield from ("", f"{len(rows) - number:,} more are left out, but are in the totals.")
            break
        cells = [_names(change.tests, 1), _what(change), _sizes(change), f"{change.rewritten:,}"]
        row = f"| {' | '.join([*cells, _dollars(first, ''), _dollars(later, '+')])} |"
        size += len(row)
        yield row
    yield ""
    yield "Tokens are estimates. Each live conversation also writes its history again, once."
    if None in (*once, *running):
        yield "For a prefix with no price, give `--price`, or `--model` if it names no model."
    if any(change.old and change.new and not change.new.blocks for change in changes):
        yield "A report has no digests of blocks, so a changed prefix counts as wholly rewritten."


def _kind(change: Change) -> str:
    return "removed" if not change.new else "changed" if change.old else "added"


def _what(change: Change) -> str:
    old, new = change.old, change.new
    parts = list(_differences(old, new)) if old and new else []
    if new and not is_cached(new):
        parts.append("has no breakpoint" if new.lacks_breakpoint else "is too short to be cached")
    return _kind(change) + (f": {'; '.join(parts)}" if parts else "")


def _differences(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    if old.model != new.model:
        yield f"from {_text(old.model or 'no model')} to {_text(new.model or 'no model')}"
    if old.blocks and old.digest == new.digest:
        yield "breakpoints or masked text"
        return
    gone, come = _only_in(old, new), _only_in(new, old)
    groups = {
        "edits": [label for name, label in come.items() if name in gone],
        "adds": [label for name, label in come.items() if name not in gone],
        "drops": [label for name, label in gone.items() if name not in come],
    }
    yield from (f"{verb} {_names(labels)}" for verb, labels in groups.items() if labels)
    if old.blocks and not gone and not come and old.model == new.model:
        yield "the order of its blocks"


def _only_in(prefix: Fingerprint, other: Fingerprint) -> dict[str, str]:
    """Return the labels of the blocks that `other` lacks. A tool is keyed by name, not position."""
    known = {block.digest for block in other.blocks}
    labels = (block.label for block in prefix.blocks if block.digest not in known)
    return {re.sub(r"^tools\[\d+\] \(", "(", label): label for label in labels if label != "model"}


def _sizes(change: Change) -> str:
    old, new = (prefix.tokens if prefix else 0 for prefix in (change.old, change.new))
    return f"{old:,} to {new:,} ({new - old:+,})"


def _total(amounts: Sequence[float | None], sign: str) -> str:
    known = [usd for usd in amounts if usd is not None]
    if len(known) == len(amounts):
        return _dollars(sum(known), sign)
    return f"{_dollars(sum(known), sign)} plus an unknown sum" if any(known) else "an unknown sum"


def _dollars(usd: float | None, sign: str) -> str:
    if usd is None:
        return "no price"
    size = abs(usd)
    digits = 2 if size >= 1 or not size else 4 if size >= 0.001 else 6
    return f"{'-' if usd < 0 else sign * bool(usd)}${size:,.{digits}f}"


def _names(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(_text, names[:most])) + more


def _text(text: str) -> str:
    """Format text as code, in which GitHub makes no link and no mention of a user."""
    text = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_NAME]).strip()
    if _PLAIN.fullmatch(text):
        return f"`{text}`"
    escaped = re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", text)
    return f"<code>{escaped}</code>"
