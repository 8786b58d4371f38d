"""Whether a request extends the one before it, and if not, which advice fits the change."""

import re
from collections.abc import Sequence
from functools import lru_cache
from zlib import adler32

from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.views import cached_length, head, newest_turn, repeated_length
from pytest_prefixguard.prefix import Block, Cause, Difference, Prefix, Section, first_difference
from pytest_prefixguard.prefix.block import encode
from pytest_prefixguard.prefix.difference import shared_blocks, shared_length
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import first_message, is_media, is_reasoning, is_result

_TOOL_FAULTS = {
    "reordered": "tool-order",
    "key-order": "key-order",
    "added": "tool-set-change",
    "removed": "tool-set-change",
}
_MINTED = re.compile(r"https?://|\b(?=[\w-]*\d)(?=[\w-]*[a-zA-Z])[\w-]{12,}")
_CUT_MARK = re.compile(r"[\s.…]*(?:\[[^]]*\]|\([^)]*\)|<[^>]*>|truncated|omitted)?[\s.…]*", re.I)
_LEAST_CUT = 8  # characters; a counter that loses a digit has not been clipped
_NO_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_SPACING = re.compile(r"\s|\\[nt]")


def find_change(before: Request, after: Request) -> Miss | None:
    """Return a miss unless `after` begins with all that `before` had cached."""
    if before.inherits_head or after.inherits_head:
        return None
    old, new = _comparable(before, after)
    # Where the server holds the history, a head that only grows has changed all the same.
    extends = not (before.continues or after.continues)
    difference = first_difference(old, new, extends=extends)
    if difference and difference.block == "images":
        # The flag follows from the messages, so a change among those is the real cause.
        old, new = (
            Prefix(tuple(b for b in side.blocks if b.label != "images")) for side in (old, new)
        )
        if not (other := first_difference(old, new, extends=extends)):
            return Miss(difference.cause, "first-image", difference)
        difference = other
    if difference is None:
        return None
    advice = _fault(difference, old.blocks, new.blocks, shared_blocks(old, new), before)
    return Miss(difference.cause, advice, difference)


def altered_reasoning(before: Sent, after: Request) -> Miss | None:
    """Return a miss if a reasoning item is replayed with changes, since the provider ignores it."""
    if not before.reasoning or after.continues:
        return None
    reply = after.prompt.blocks[repeated_length(before.request, after) : newest_turn(after)]
    replayed, text = (
        next(filter(is_reasoning, reply), None),
        " ".join(block.text for block in reply),
    )
    if replayed is None or all(any(way in text for way in ways) for ways in before.reasoning):
        return None
    detail = f"the reasoning in {replayed.label} is not the item that the provider sent"
    return Miss(Cause.HISTORY_REWRITTEN, "reasoning-dropped", detail=detail)


def shape_flip(before: Request, after: Request) -> Miss | None:
    """Return a miss if a message changed between a string and a list.

    Only some gateways tell a string from a list with one part.
    """
    sent = before.prompt.blocks[-1].label.partition("[")[2].partition("]")[0]
    flipped = [i for i in before.in_parts ^ after.in_parts if sent.isdecimal() and i <= int(sent)]
    if not flipped:
        return None
    detail = f"messages[{min(flipped)}] flips between a string and a list of blocks"
    return Miss(Cause.HISTORY_REWRITTEN, "shape-flip", detail=detail)


def have_same_words(old: str, new: str) -> bool:
    if _sum_of_letters(old) != _sum_of_letters(new):
        return False
    return sorted(re.findall(r"\w+", old)) == sorted(re.findall(r"\w+", new))


@lru_cache(maxsize=2)
def _sum_of_letters(text: str) -> int:
    """Return a checksum that ignores order. It is far quicker than splitting a text into words."""
    return adler32(encode(text).translate(None, _NO_LETTERS)) & 0xFFFF


def _comparable(before: Request, after: Request) -> tuple[Prefix, Prefix]:
    old, new = before.prompt.blocks[: cached_length(before)], after.prompt.blocks
    if after.continues or before.continues:  # the server holds the history, and only appends
        old, new = head(before).blocks, head(after).blocks
    while old and old[-1].role == "assistant" and not old[-1].breakpoint:  # a prefill
        old = old[:-1]
    if not rules_for(after.api, after.model).keeps_thinking:
        old, new = _without_thinking(old), _without_thinking(new)
    return Prefix(old), Prefix(new)


def _without_thinking(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    kept, opened = [], False
    for block in blocks:
        if is_reasoning(block):
            opened = opened or not block.continues_message
        else:
            kept.append(block._replace(continues_message=False) if opened else block)
            opened = False
    return tuple(kept)


def _fault(
    difference: Difference, old: Sequence[Block], new: Sequence[Block], index: int, before: Request
) -> str:
    if difference.cause == Cause.TOOLS_CHANGED:
        names = [
            {b.label.partition(" ")[2] for b in side if b.section == Section.TOOLS}
            for side in (old, new)
        ]
        if names[0] != names[1]:
            return "tool-set-change"
        is_whole_tool = difference.json_path is None or difference.kind in (
            "reordered",
            "key-order",
        )
        return (is_whole_tool and _TOOL_FAULTS.get(difference.kind)) or (
            "item-order" if _is_shuffled(difference, old, new, index) else "volatile-tool-def"
        )
    if difference.cause == Cause.SYSTEM_CHANGED:
        if _is_shuffled(difference, old, new, index):
            return "item-order"
        grew = index < len(old) and index < len(new) and new[index].text.startswith(old[index].text)
        return "system-hoisted" if grew or difference.kind == "added" else "state-in-system"
    if difference.cause != Cause.HISTORY_REWRITTEN:
        is_key = difference.block in ("prompt_cache_key", "cache_salt")
        return "cache-key-churn" if is_key else "param-change"
    return _history_fault(difference, old, new, index, before)


def _is_shuffled(
    difference: Difference, old: Sequence[Block], new: Sequence[Block], index: int
) -> bool:
    if difference.kind == "reordered" or index >= min(len(old), len(new)):
        return difference.kind == "reordered"
    a, b = old[index].text, new[index].text
    return len(a) == len(b) and not old[index].size and have_same_words(a, b)


def _history_fault(
    difference: Difference, old: Sequence[Block], new: Sequence[Block], index: int, before: Request
) -> str:
    gone = old[index]
    comes = new[index] if index < len(new) else gone._replace(text="")
    later_old, later_new = ({block.text for block in side[index + 1 :]} for side in (old, new))
    is_newest = index >= newest_turn(before)
    if is_reasoning(gone) and not is_reasoning(comes):
        return "reasoning-dropped"
    if is_result(gone) and is_result(comes) and _swapped(old[index:], new[index : len(old)]):
        return "result-order"
    if difference.kind == "key-order" or _letters(gone.text) == _letters(comes.text):
        return "json-reserialised"
    if is_newest and gone.breakpoint and gone.role != comes.role:
        return "marker-on-volatile"
    is_trimmed = gone.role == comes.role == "user" and bool(comes.text) and comes.text in gone.text
    is_first_of_several = index == first_message(tuple(old)) < len(old) - 1
    # State stands ahead of the first question, whereas a question is followed by its answer.
    is_clipped = _is_answered(old, index) and _is_clipped(gone.text, comes.text)
    is_only_change = _texts(old[index + 1 :]) == _texts(new[index + 1 : len(old)])
    if is_first_of_several and is_only_change and not is_clipped:
        return "state-ahead-of-history"
    if is_clipped and _has_later_question(old, index):
        return "history-rewrite"
    if not is_result(gone) and (is_trimmed or (is_newest and comes.text not in later_old)):
        return "unpersisted-context"
    if comes.text in later_old and gone.text not in later_new:
        end = _texts(old).index(comes.text, index + 1)
        return "history-rewrite" if _is_thinned(old, index, end) else "sliding-window"
    changed = difference.after[max(difference.column - 80, 0) : difference.column + 20]
    same_size = abs(len(gone.text) - len(comes.text)) < 8
    return "replay-ids" if same_size and _MINTED.search(changed) else "history-rewrite"


def _is_answered(blocks: Sequence[Block], index: int) -> bool:
    """Whether the model speaks after that block, with nothing between but attachments."""
    following = next((block for block in blocks[index + 1 :] if not is_media(block)), None)
    return following is not None and following.role == "assistant"


def _has_later_question(blocks: Sequence[Block], index: int) -> bool:
    return any(block.role == "user" and not is_result(block) for block in blocks[index + 1 :])


def _is_clipped(old: str, new: str) -> bool:
    """Whether `new` is `old` with a stretch cut out, perhaps for a mark such as "[removed]"."""
    start = shared_length(old, new)
    end = shared_length(old[start:][::-1], new[start:][::-1])
    mark, cut = new[start : len(new) - end], len(old) - start - end
    return cut >= _LEAST_CUT and _CUT_MARK.fullmatch(mark) is not None


def _is_thinned(blocks: Sequence[Block], start: int, end: int) -> bool:
    """Whether dropping those blocks removes only attachments, or only a part of one message."""
    dropped = blocks[start:end]
    leaves_a_part = dropped[0].continues_message or blocks[end].continues_message
    is_one_message = all(block.continues_message for block in dropped[1:])
    return (leaves_a_part and is_one_message) or all(map(is_media, dropped))


def _swapped(old: Sequence[Block], new: Sequence[Block]) -> bool:
    return sorted(_texts(old)) == sorted(_texts(new))


def _texts(blocks: Sequence[Block]) -> list[str]:
    return [block.text for block in blocks]


def _letters(text: str) -> list[str]:
    """What is left of JSON, also inside strings, without its spacing and order."""
    return sorted(_SPACING.sub("", text)) if "{" in text else [text]
