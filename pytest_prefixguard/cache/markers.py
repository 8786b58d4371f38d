"""Breakpoints that are refused, lost or out of reach, though no byte has changed."""

from collections.abc import Sequence
from itertools import pairwise

from pytest_prefixguard.cache.breaks import Break
from pytest_prefixguard.cache.replay import breakpoints, reach_of
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import (
    LIFETIMES,
    LOOKBACK,
    MOST_BREAKPOINTS,
    rules_for,
)
from pytest_prefixguard.providers.contents import first_message, is_result

CAUSE = "breakpoint"


def uses_markers(request: Request) -> bool:
    return rules_for(request.api, request.model).needs_breakpoint


def are_unmarked(requests: Sequence[Request]) -> bool:
    """The provider caches only up to a breakpoint, and no request sets one."""
    needing = list(filter(uses_markers, requests))
    return bool(needing) and not any(map(breakpoints, needing))


def refused(request: Request) -> Break | None:
    """The provider would answer with an error."""
    if not uses_markers(request):
        return None
    blocks, lost = request.prompt.blocks, request.prompt.tokens
    marked = [block for block in blocks if block.breakpoint]
    count = len(breakpoints(request)) if request.api == "anthropic" else len(marked)
    if count > MOST_BREAKPOINTS:
        detail = f"it has {count} breakpoints, and over {MOST_BREAKPOINTS} are refused"
        return Break(CAUSE, "marker-invalid", detail=detail, tokens_lost=lost)
    for earlier, later in pairwise(marked):
        if LIFETIMES.get(later.breakpoint, 0) > LIFETIMES.get(earlier.breakpoint, 0):
            detail = (
                f"the {later.breakpoint} breakpoint on {later.label} follows the "
                f"{earlier.breakpoint} one on {earlier.label}, which is refused"
            )
            return Break(CAUSE, "marker-invalid", detail=detail, tokens_lost=lost)
    return None


def moves(requests: Sequence[Request]) -> bool:
    """Whether the agent means to cache its history, and not just a fixed opening."""
    lasts = {marks[-1] for r in requests if (marks := breakpoints(r)) and _in_history(r, marks[-1])}
    return len(lasts) > 1


def left_behind(before: Request, after: Request, *, moving: bool) -> Break | None:
    old, new, blocks = breakpoints(before), breakpoints(after), after.prompt.blocks
    if before.continues or after.continues:  # positions in the two do not compare
        return None
    if not uses_markers(after) or not old or (new and new[-1] > old[-1]):
        return None
    uncached = blocks[new[-1] + 1 if new else 0 :]
    lost = sum(block.tokens for block in uncached)
    if not new:
        detail = "it has no breakpoint, though the request before it had one"
    elif moving and any(map(is_result, blocks[len(before.prompt.blocks) :])):
        detail = f"its last breakpoint stays on {blocks[new[-1]].label} while tool results follow"
    else:
        return None
    return Break(CAUSE, "marker-missing", detail=detail, tokens_lost=lost)


def doubt(before: Request, after: Request) -> Break | None:
    """What may miss, depending on the provider or gateway. These only warn."""
    old, new, blocks = breakpoints(before), breakpoints(after), after.prompt.blocks
    if uses_markers(after) and old and new and new[-1] > old[-1]:
        reached = any(old[-1] in reach_of(mark, blocks) for mark in new if mark >= old[-1])
        if not reached:
            detail = f"the last cache entry is over {LOOKBACK} blocks behind its next breakpoint"
            return Break(CAUSE, "lookback-overrun", detail=detail)
    sent = before.prompt.blocks[-1].label.partition("[")[2].partition("]")[0]
    flipped = [i for i in before.in_parts ^ after.in_parts if sent.isdecimal() and i <= int(sent)]
    if flipped:
        detail = f"messages[{min(flipped)}] flips between a string and a list of blocks"
        return Break("history-rewritten", "shape-flip", detail=detail)
    return None


def _in_history(request: Request, mark: int) -> bool:
    return mark >= first_message(request.prompt.blocks)
