"""Which prefix of a test's own run no child sent. It was not checked, so it cannot pass."""

import re
from collections.abc import Sequence

from pytest_prefixguard.prefix import Prefix

_ALIKE = 0.5


def first_unreached(own: Sequence[Prefix], checked: Sequence[Prefix]) -> Prefix | None:
    """Return the first prefix that no child sent.

    A child's version of a prefix may have other numbers, dates and paths in it.
    """
    left = [prefix for prefix in dict.fromkeys(own) if prefix not in checked]
    if not left:
        return None
    words_checked = {prefix: _words(prefix) for prefix in checked}
    unclaimed = [words for prefix, words in words_checked.items() if prefix not in own]
    matched = list(words_checked.values())
    for prefix in left:
        if (words := _words(prefix)) in matched:
            continue
        closest = max(unclaimed, key=lambda other: _likeness(words, other), default=None)
        if closest is None or _likeness(words, closest) < _ALIKE:
            return prefix
        unclaimed.remove(closest)
        matched.append(words)
    return None


def _words(prefix: Prefix) -> frozenset[str]:
    text = re.sub(r"\S*[/\\]\S*[/\\]\S*", "", prefix.text)
    return frozenset(word for word in re.findall(r"[\w-]+", text) if not re.search(r"\d", word))


def _likeness(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / max(len(a), len(b), 1)
