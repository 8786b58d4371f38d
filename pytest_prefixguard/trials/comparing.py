"""Where two samples differ, precisely enough to tell one cause from another."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from pytest_prefixguard.cache.changes import have_same_words
from pytest_prefixguard.cache.judge import judge_pair
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.overlap import common_tokens, stands_early
from pytest_prefixguard.prefix import Difference, Prefix, Section, first_difference
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import messages_of
from pytest_prefixguard.trials.results import Sample, Span

_WORD = re.compile(r"[\w:.+-]+|\s+|.")
_END_OF_LINE = 10**9
_LINES_PER_REQUEST = 10**7
_MOST_ITEMS_DIFFED = 3000


def _changed_pairs(a: Sample, b: Sample) -> Iterator[tuple[int, Prefix, Prefix]]:
    """Pair each changed prefix with its earlier version.

    Requests may be retried or race each other, so only a prefix that `a` lacks is a change.
    """
    lost = [index for index, prefix in enumerate(a.prefixes) if prefix not in b.prefixes]
    for index, prefix in enumerate(b.prefixes):
        if prefix not in a.prefixes and (lost or index < len(a.prefixes)):
            partner = index if index in lost or not lost else lost[0]
            yield partner, a.prefixes[partner], prefix


def differs(a: Sample, b: Sample) -> bool:
    return raises_anew(a, b) or any(_changed_pairs(a, b))


def raises_anew(a: Sample, b: Sample) -> bool:
    """Whether `b` has an error that counts against it.

    An error does not matter if `a` has one too, unless it keeps a prefix from being sent.
    """
    is_excused = b.prefixes and ((a.error and not a.is_assertion) or b.is_assertion)
    return bool(b.error) and (not is_excused or set(b.prefixes) < set(a.prefixes))


def miss_between(
    a: Sample, b: Sample, advice: str = "", ignoring: Sequence[Span] = ()
) -> Miss | None:
    """Return what `b` would lose of `a`, shown at the first line that is not in `ignoring`.

    `advice` is that of the mutation. A changed parameter or reordered items get their own.
    """
    news = unexplained(spans(a, b), ignoring) if ignoring else []
    request, line = divmod(news[0][0][0], _LINES_PER_REQUEST) if news else (None, 0)
    for index, old, new in _changed_pairs(a, b):
        if request in (None, index):
            new = shown if (shown := _same_until(line, old, new)) != old else new
            return _judged(old, new, advice)
    return None


def _judged(old: Prefix, new: Prefix, advice: str) -> Miss:
    difference = first_difference(old, new)
    assert difference
    requests = _as_request(old), _as_request(new)
    miss = judge_pair(*requests) or Miss(difference.cause, "state-in-system", requests=requests)
    is_order = miss.advice in ("tool-order", "item-order", "key-order")
    is_parameter = miss.advice in ("cache-key-churn", "param-change")
    keeps_own = not advice or is_parameter or (is_order and not advice.endswith("-order"))
    return replace(
        miss,
        cause=difference.cause,
        difference=difference,
        detail="",
        advice=miss.advice if keeps_own else advice,
    )


def _as_request(prefix: Prefix) -> Request:
    """The request from which it was cut, with the masks that the prefix has."""
    whole: Request = prefix.request or Request("", "", prefix, partial=True)
    messages = sum(block.section == Section.MESSAGES for block in prefix.blocks)
    return replace(whole, prompt=Prefix((*prefix.blocks, *messages_of(whole)[messages:])))


def costs_sharing(a: Sample, b: Sample) -> bool:
    """Whether a value that differs between conversations comes before the text that they share."""
    return any(
        stands_early(old, new) and common_tokens([old, new]) >= _minimum_tokens(old)
        for _, old, new in _changed_pairs(a, b)
    )


def _minimum_tokens(prefix: Prefix) -> int:
    request = _as_request(prefix)
    return rules_for(request.api, request.model).minimum_tokens


def _same_until(line: int, old: Prefix, new: Prefix) -> Prefix:
    """`new`, with the lines before this one as they are in `old`."""
    blocks = list(new.blocks)
    for index, (before, after) in enumerate(zip(old.blocks, new.blocks, strict=False)):
        old_lines, line = before.text.split("\n"), line - 1
        if line <= 0:
            break
        if line < len(old_lines):
            text = "\n".join(old_lines[:line] + after.text.split("\n")[line:])
            blocks[index] = after._replace(text=text)
        else:
            blocks[index] = before
        line -= len(old_lines)
    return Prefix(tuple(blocks), new.request)


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items the two share at their start, and then at their end."""
    start = sum(takewhile(bool, map(eq, old, new)))
    return start, sum(takewhile(bool, map(eq, reversed(old[start:]), reversed(new[start:]))))


def _edits(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    start, tail = shared_ends(old, new)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    if len(old) > _MOST_ITEMS_DIFFED:
        return [(start, start + len(old), start, start + len(new))]
    return [
        (start + i, start + j, start + k, start + m)
        for tag, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]


def _lines(prefix: Prefix) -> list[str]:
    return [
        line
        for block in prefix.blocks
        for line in (repr(block.identity[:-1]), *block.text.split("\n"))
    ]


def spans(a: Sample, b: Sample) -> list[Span]:
    """The words of `a` that `b` changes."""
    found: list[Span] = []
    for index, before, after in _changed_pairs(a, b):
        old, new, base = _lines(before), _lines(after), index * _LINES_PER_REQUEST
        for i, j, k, m in _edits(old, new):
            if j - i != m - k:
                found.append(
                    ((base + i, 0), (base + j - 1, _END_OF_LINE) if j > i else (base + i, 0))
                )
                continue
            for line, old_line, new_line in zip(range(i, j), old[i:j], new[k:m], strict=True):
                edits = _edits(_WORD.findall(old_line), _WORD.findall(new_line))
                found += [((base + line, x), (base + line, max(x, y - 1))) for x, y, _, _ in edits]
    return found


def whole_lines(narrow: Iterable[Span]) -> list[Span]:
    return [((start[0], 0), (end[0], _END_OF_LINE)) for start, end in narrow]


def unexplained(changes: Iterable[Span], known: Sequence[Span]) -> list[Span]:
    return [
        (start, end)
        for start, end in changes
        if not any(start <= known_end and known_start <= end for known_start, known_end in known)
    ]


def is_reordering(a: Sample, b: Sample, first: Difference) -> bool:
    """Whether the differing line, or else each whole prefix, has the same words as before."""

    return have_same_words(first.before, first.after) or all(
        have_same_words(old.text, new.text) for _, old, new in _changed_pairs(a, b)
    )
