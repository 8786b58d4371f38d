"""The changed characters of a miss, and groups of misses that show the same change."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pytest_prefixguard.logs.rows import Row
from pytest_prefixguard.prefix.difference import shared_length

_NUMBER = re.compile(r"[0-9a-f]*\d[0-9a-f]*")
_ANCHOR = 12  # equal characters that show where two lines agree again


class Marked(NamedTuple):
    start: str
    changed: str
    end: str


def marked(before: str, after: str) -> tuple[Marked, Marked]:
    start = shared_length(before, after)
    old, new = before[start:], after[start:]
    old_end, new_end = _where_they_agree_again(old, new)
    return (
        Marked(before[:start], old[:old_end], old[old_end:]),
        Marked(after[:start], new[:new_end], new[new_end:]),
    )


def _where_they_agree_again(old: str, new: str) -> tuple[int, int]:
    # Excerpts are cut at one width, so after a change of length their ends no longer match.
    if old.endswith("...") or new.endswith("..."):
        for index in range(len(old) - _ANCHOR):
            if (found := new.find(old[index : index + _ANCHOR])) >= 0 and index + found:
                return index, found
    common = shared_length(old[::-1], new[::-1])
    return len(old) - common, len(new) - common


def equal_changes(rows: Iterable[Row]) -> list[list[Row]]:
    """Group equal changes, dearest first.

    Those that differ only in their numbers count as equal.
    """
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if miss := row.miss:
            key = _NUMBER.sub("0", f"{miss.where}\n{miss.before}\n{miss.after}")
            groups.setdefault(key, []).append(row)
    return sorted(groups.values(), key=waste_order, reverse=True)


def waste_order(rows: list[Row]) -> tuple[float, int]:
    return sum(row.wasted_usd or 0 for row in rows), sum(row.wasted_tokens for row in rows)
