"""Clues: patterns for the tracer, which match a value that has the fault that a request shows."""

import re
from typing import NamedTuple

import orjson

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.views import newest_turn, repeated_length
from pytest_prefixguard.prefix import Block, Cause, Difference, Section, json_text
from pytest_prefixguard.prefix.difference import shared_blocks, shared_length
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import is_reasoning

KEY_SEPARATOR = "\0"
"""A dict is also matched as the text of its keys, joined by this."""
_CONTEXT, _LONGEST, _SHORTEST = 20, 60, 4
_NUMBER = re.compile(r"[\w:.+-]*\d(?:[\w:.+-]*\w)?")
_HISTORY_KEY = "^(?:messages|input|contents)$"
_SETTING_KEY = "^(?:model|modelId|system|systemInstruction|instructions)$"
_ABOUT_ORDER = {
    *("sliding-window", "result-order", "tool-order", "tool-set-change", "fork-differs"),
    *("item-order", "shared-first", "snapshot-first"),
}


class Clue(NamedTuple):
    """Either some text, or a list that has `text` and `beside`, and no `ahead_of` before `text`."""

    text: str
    """A regular expression, like the other two."""
    in_earlier: bool = False
    """It is looked for while the earlier request is built, rather than the one that missed."""
    ahead_of: str = ""
    beside: str = ""
    is_about_list: bool = False
    ends_early: bool = False
    """The list does not have `ahead_of` at all."""
    is_removed: bool = False
    """The line to blame is the one that takes the text out of a value."""
    is_about_tools: bool = False
    """A tool's name counts where the tool is offered, and not where it is called."""


BREAKPOINTS = Clue("")
"""Stands for any change to the breakpoints that a value holds."""


def clues_for(miss: Miss) -> list[Clue]:
    """Return the clues for a miss, the most specific first."""
    if miss.cause == Cause.BREAKPOINT or miss.advice in ("no-marker", "marker-on-shared"):
        return [BREAKPOINTS]
    if len(miss.requests) < 2:
        return []
    before, after = miss.requests
    if miss.difference is None:
        reply = after.prompt.blocks[repeated_length(before, after) :]
        items = [orjson.loads(block.text) for block in reply if is_reasoning(block)]
        return [Clue(_keys_in_any_order(list(item))) for item in items[:1]]
    gained, lost = _text_clues(miss.difference, before, after)
    if miss.cause == Cause.HISTORY_REWRITTEN and miss.advice != "unpersisted-context":
        gained += _clues_from_edit(before, after)
    removed = [clue._replace(in_earlier=False, is_removed=True) for clue in lost]
    if miss.advice == "history-rewrite":
        gained += removed
    index, order = shared_blocks(before.prompt, after.prompt), _order_clues(before, after)
    if miss.advice == "sliding-window" and index < newest_turn(before) - 1:
        # The earlier request's list was right, so only the later one can show the cut.
        order = [clue for clue in order if not clue.in_earlier] or order
    if _has_lost_part(before, after, index):
        gained = []  # what follows that part is not new
        order = [*removed, *order] if miss.advice in _ABOUT_ORDER else order
        lost = [*removed, *lost]
    return [*order, *gained, *lost] if miss.advice in _ABOUT_ORDER else [*gained, *lost, *order]


def _has_lost_part(before: Request, after: Request, index: int) -> bool:
    """Whether a message lacks one of its parts at that block, such as its image."""
    old, new = before.prompt.blocks[index : index + 2], after.prompt.blocks[index : index + 1]
    if old and old[0].continues_message and not (new and new[0].continues_message):
        return True
    return len(old) == 2 and bool(new) and old[1].continues_message and old[1].text == new[0].text


def _text_clues(difference: Difference, before: Request, after: Request) -> tuple[list[Clue], ...]:
    """Text that only the later request has, and text that only the earlier one has."""
    if difference.kind == "key-order":
        return [Clue(_keys(orjson.loads(difference.after)))], []
    shared = shared_blocks(before.prompt, after.prompt)
    return (
        _clues_from_line(difference, difference.after, before, shared, in_earlier=False),
        _clues_from_line(difference, difference.before, after, shared, in_earlier=True),
    )


def _clues_from_line(
    difference: Difference, line: str, other: Request, shared: int, *, in_earlier: bool
) -> list[Clue]:
    start = max(difference.column - _CONTEXT, 0)
    # Where a line ended in one request, the text of the next line is what differs.
    around = line[start:].rpartition("\n")[2][:_LONGEST].strip()
    texts = [text for text in (around, *_leaves(line)) if text]
    labels = [block.label for block in other.prompt.blocks]
    end = labels.index(difference.block) + 1 if difference.block in labels else len(labels)
    if difference.cause == Cause.HISTORY_REWRITTEN and difference.block not in labels:
        end = min(shared + 1, end)  # a part that is gone here may stand in a later message
    spelled = "".join(block.text for block in other.prompt.blocks[:end])
    own = [t for t in texts if t not in spelled and json_text.dump(t)[1:-1] not in spelled]
    if not own and difference.cause != Cause.HISTORY_REWRITTEN:
        own = texts[:1]  # it has moved
    exact = [re.escape(text) if len(text) >= _SHORTEST else f"^{re.escape(text)}$" for text in own]
    # Another run has other times and ids.
    pieces = (_NUMBER.split(text) for text in own)
    loose = [
        r"[\w:.+-]+".join(map(re.escape, each)) for each in pieces if len("".join(each)) > _SHORTEST
    ]
    return [Clue(pattern, in_earlier) for pattern in dict.fromkeys(exact + loose)]


def _clues_from_edit(before: Request, after: Request) -> list[Clue]:
    """Return clues for a text that was clipped or reformatted, and so may have no new line."""
    index = shared_blocks(before.prompt, after.prompt)
    sides = [
        json_text.leaves(orjson.loads(block.text)) if block.is_json else [block.text]
        for side in (before, after)
        for block in side.prompt.blocks[index : index + 1]
    ]
    pairs = zip(*sides, strict=False) if len(sides) == 2 else ()
    old, new = next(((old, new) for old, new in pairs if old != new), ("", ""))
    if not (column := shared_length(old, new)):
        return []
    start = max(column - _CONTEXT, 0)
    anchor = r"\Z" if column == len(new) else ""
    return [Clue(re.escape(new[start : start + _LONGEST]) + anchor)]


def _leaves(line: str) -> list[str]:
    try:
        texts = json_text.leaves(orjson.loads(line))
    except orjson.JSONDecodeError:
        return []
    return sorted((text[:_LONGEST].partition("\n")[0] for text in texts), key=len, reverse=True)[:3]


def _keys(keys: list[str]) -> str:
    return f"^{KEY_SEPARATOR.join(map(re.escape, keys))}$"


def _keys_in_any_order(keys: list[str]) -> str:
    return f"^(?:(?:{'|'.join(map(re.escape, keys))})(?:{KEY_SEPARATOR}|$)){{{len(keys)}}}$"


def _order_clues(before: Request, after: Request) -> list[Clue]:
    """The first place at which a list of tools or messages has another item."""
    index = shared_blocks(before.prompt, after.prompt)
    differing = [block for side in (before, after) for block in side.prompt.blocks[index:][:1]]
    section = min((block.section for block in differing), default=Section.MODEL)
    if section not in (Section.TOOLS, Section.SYSTEM, Section.MESSAGES):
        return []
    index -= sum(block.section < section for block in before.prompt.blocks)
    old, new = ([b for b in side.prompt.blocks if b.section == section] for side in (before, after))
    clues = [
        _list_clue(new, old, index, in_earlier=False),
        _list_clue(old, new, index, in_earlier=True),
    ]
    if section == Section.TOOLS and not new:
        # An empty list shows nothing, so look for a request that lacks the first tool.
        clues[0] = Clue(
            _HISTORY_KEY,
            False,
            _name_of(old[0], old),
            _SETTING_KEY,
            is_about_list=True,
            ends_early=True,
        )
    return [clue._replace(is_about_tools=section == Section.TOOLS) for clue in clues if clue]


def _list_clue(
    own: list[Block], other: list[Block], index: int, *, in_earlier: bool
) -> Clue | None:
    position = min(index, len(own) - 1)
    if position < 0:
        return None
    around = own[max(position - 1, 0) : position + 2] + other[index : index + 1]
    neighbour = own[position + 1] if position + 1 < len(own) else own[position - 1]
    item, beside = _name_of(own[position], around), _name_of(neighbour, around)
    ahead_of = _name_of(other[index], around) if index < len(other) else ""
    if not item or item == ahead_of:  # it is one item, with other text
        return None
    if position < index:  # the list ends early, so the other's item must be absent
        return Clue(item, in_earlier, ahead_of, is_about_list=True, ends_early=True)
    has_swapped = any(
        block.text == each.text for each in other[index:][:1] for block in own[index:]
    )
    if has_swapped and own[position].role == "tool":
        beside = ahead_of  # its neighbour may be its own call's id, which one result holds alone
    return Clue(item, in_earlier, ahead_of, beside if beside != item else "", is_about_list=True)


def _name_of(block: Block, around: list[Block]) -> str:
    """A pattern for some text by which a block can be told from those around it."""
    if block.section == Section.TOOLS:
        return f"^{re.escape(block.label.partition(' (')[2][:-1])}$"
    if not block.is_json:
        return re.escape(block.text.strip().partition("\n")[0][:_LONGEST])
    others = "".join(
        each.text for each in around if each.text != block.text and each.role == block.role
    )
    texts = [text for text in json_text.leaves(orjson.loads(block.text)) if text not in others]
    with_digits = [text for text in texts if re.search(r"\d", text)]  # most likely a call's id
    return re.escape(next(iter(with_digits or texts[-1:]), "")[:_LONGEST].partition("\n")[0])
