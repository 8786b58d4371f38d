"""Breakpoints that are refused, missing or out of reach, though no byte has changed."""

from collections.abc import Sequence
from itertools import pairwise

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.replay import breakpoints_of, reach_of
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import (
    LIFETIMES,
    LOOKBACK,
    MOST_BREAKPOINTS,
    rules_for,
)
from pytest_prefixguard.providers.contents import first_message, is_result

_LONG_TAIL = 1024  # tokens


def needs_breakpoints(request: Request) -> bool:
    return rules_for(request.api, request.model).needs_breakpoint


def have_none(requests: Sequence[Request]) -> bool:
    """Whether the provider caches only up to a breakpoint, and no request sets one."""
    needing = list(filter(needs_breakpoints, requests))
    return bool(needing) and not any(map(breakpoints_of, needing))


def refused(request: Request) -> Miss | None:
    """Return a miss if the provider would reject the request's breakpoints."""
    if not needs_breakpoints(request):
        return None
    marked = [block for block in request.prompt.blocks if block.breakpoint]
    count = len(breakpoints_of(request)) if request.api == "anthropic" else len(marked)
    if count > MOST_BREAKPOINTS:
        detail = f"it has {count} breakpoints, and over {MOST_BREAKPOINTS} are refused"
        return Miss(Cause.BREAKPOINT, "marker-invalid", detail=detail)
    for earlier, later in pairwise(marked):
        if LIFETIMES.get(later.breakpoint, 0) > LIFETIMES.get(earlier.breakpoint, 0):
            detail = (
                f"the {later.breakpoint} breakpoint on {later.label} follows the "
                f"{earlier.breakpoint} one on {earlier.label}, which is refused"
            )
            return Miss(Cause.BREAKPOINT, "marker-invalid", detail=detail)
    return None


def find_fault(before: Request, after: Request) -> Miss | None:
    # Where the server holds the history, positions in the two requests do not compare.
    if not needs_breakpoints(after) or before.continues or after.continues or after.partial:
        return None
    old, new = breakpoints_of(before), breakpoints_of(after)
    if not new:
        if before.prompt.tokens < rules_for(after.api, after.model).minimum_tokens and not old:
            return None
        detail = "it has no breakpoint, though the request before it had one"
        advice = "marker-missing" if old else "no-marker"
        detail = detail if old else "no breakpoint is set, so nothing is cached"
        return Miss(Cause.BREAKPOINT, advice, detail=detail)
    if not old:
        return None
    return _shorter_lifetime(before, after, old[-1], new) or _left_behind(before, after, old, new)


def _shorter_lifetime(before: Request, after: Request, last: int, new: list[int]) -> Miss | None:
    def lifetime(request: Request, mark: int) -> str:
        return request.prompt.blocks[mark].breakpoint or request.lifetime or "5m"

    successor = next((mark for mark in new if mark >= last), None)
    if successor is None:
        return None
    was, becomes = lifetime(before, last), lifetime(after, successor)
    if LIFETIMES.get(becomes, 0) >= LIFETIMES.get(was, 0):
        return None
    kept = max((mark + 1 for mark in new if mark < last), default=0)
    at_risk = sum(block.tokens for block in before.prompt.blocks[kept : last + 1])
    detail = f"the cache lifetime of its history falls from {was} to {becomes}"
    return Miss(Cause.BREAKPOINT, "marker-lifetime", detail=detail, tokens_lost=at_risk)


def _left_behind(before: Request, after: Request, old: list[int], new: list[int]) -> Miss | None:
    """Return a miss if a breakpoint stays at the end of an old turn as the history grows."""
    blocks, last = after.prompt.blocks, new[-1]
    ends_turn = blocks[last].role != "assistant" and all(
        block.role == "assistant" for block in blocks[last + 1 : last + 2]
    )
    if last > old[-1] or last < first_message(blocks) or not ends_turn:
        return None
    if any(map(is_result, blocks[len(before.prompt.blocks) :])):
        following = "tool results follow"
    elif sum(block.tokens for block in before.prompt.blocks[last + 1 :]) >= _LONG_TAIL:
        following = "the history grows"
    else:
        return None
    detail = f"its last breakpoint stays on {blocks[last].label} while {following}"
    return Miss(Cause.BREAKPOINT, "marker-missing", detail=detail)


def history_positions(requests: Sequence[Request]) -> list[int]:
    """Where each request's last breakpoint stands, if that is in its history."""
    lasts = ((request, breakpoints_of(request)[-1:]) for request in requests)
    return [last[0] for r, last in lasts if last and last[0] >= first_message(r.prompt.blocks)]


def lookback_overrun(before: Request, after: Request) -> Miss | None:
    old, new, blocks = breakpoints_of(before), breakpoints_of(after), after.prompt.blocks
    if not (needs_breakpoints(after) and old and new and new[-1] > old[-1]):
        return None
    if any(old[-1] in reach_of(mark, blocks) for mark in new if mark >= old[-1]):
        return None
    detail = f"the last cache entry is over {LOOKBACK} blocks behind its next breakpoint"
    return Miss(Cause.BREAKPOINT, "lookback-overrun", detail=detail)
