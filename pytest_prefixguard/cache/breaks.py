"""Whether a request extends the one before it, and if not, which fault that is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_prefixguard.cache.views import cached_length, head, newest_turn
from pytest_prefixguard.prefix import Block, Difference, Prefix, Section, first_difference
from pytest_prefixguard.prefix.difference import shared_blocks
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import is_reasoning, is_result

_TOOL_FAULTS = {
    "reordered": "tool-order",
    "key-order": "key-order",
    "added": "tool-set-change",
    "removed": "tool-set-change",
}
_MINTED = re.compile(r"https?://|\b(?=[\w-]*\d)(?=[\w-]*[a-zA-Z])[\w-]{12,}")
_SPACING = re.compile(r"\s|\\[nt]")


@dataclass(frozen=True)
class Break:
    cause: str
    advice: str
    """A key of the advice table."""
    difference: Difference | None = None
    detail: str = ""
    """What is wrong, where no text differs."""
    tokens_lost: int = 0


def find_break(before: Request, after: Request) -> Break | None:
    """`after` must begin with all that `before` had cached."""
    if before.inherits_head or after.inherits_head:
        return None
    old, new = _comparable(before, after)
    # Where the server holds the history, a head that only grows has changed all the same.
    difference = first_difference(old, new, extends=not (before.continues or after.continues))
    if difference is None:
        return None
    advice = _fault(difference, old.blocks, new.blocks, shared_blocks(old, new), before)
    return Break(difference.cause, advice, difference, tokens_lost=difference.tokens_lost)


def tokens_freed(before: Request, after: Request) -> int:
    """How much shorter an edit made what `before` had sent."""
    blocks = after.prompt.blocks
    end = newest_turn(after)
    while end and blocks[end - 1].role == "assistant":  # the reply to `before`
        end -= 1
    return before.prompt.tokens - sum(block.tokens for block in blocks[:end])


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
    if difference.cause == "tools-changed":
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
        return (is_whole_tool and _TOOL_FAULTS.get(difference.kind)) or "volatile-tool-def"
    if difference.cause == "system-changed":
        grew = index < len(old) and index < len(new) and new[index].text.startswith(old[index].text)
        return "system-hoisted" if grew or difference.kind == "added" else "state-in-system"
    if difference.cause != "history-rewritten":
        is_key = difference.block in ("prompt_cache_key", "cache_salt")
        return "cache-key-churn" if is_key else "param-change"
    return _history_fault(difference, old, new, index, before)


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
    if not is_result(gone) and (is_trimmed or (is_newest and comes.text not in later_old)):
        return "unpersisted-context"
    if comes.text in later_old and gone.text not in later_new:
        return "sliding-window"
    changed = difference.after[max(difference.column - 80, 0) : difference.column + 20]
    same_size = abs(len(gone.text) - len(comes.text)) < 8
    return "replay-ids" if same_size and _MINTED.search(changed) else "history-rewrite"


def _swapped(old: Sequence[Block], new: Sequence[Block]) -> bool:
    return sorted(block.text for block in old) == sorted(block.text for block in new)


def _letters(text: str) -> list[str]:
    """What is left of JSON, also inside strings, without its spacing and order."""
    return sorted(_SPACING.sub("", text)) if "{" in text else [text]
