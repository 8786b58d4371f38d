"""Whose fault a request's miss is."""

from pytest_prefixguard.cache import markers
from pytest_prefixguard.cache.breaks import Break, find_break
from pytest_prefixguard.cache.replay import breakpoints, lifetime_of
from pytest_prefixguard.logs.threads import Sent
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for

BREAKS = (
    *("model-changed", "params-changed", "tools-changed", "system-changed"),
    *("history-rewritten", "breakpoint"),
)
COLLAPSE = 0.5
_NEARLY_ALL = 0.98


def has_collapsed(sent: Sent) -> bool:
    return sent.usage.read < COLLAPSE * sent.usage.input_tokens


def diagnose(sent: Sent, latest: Sent, same_head: Sent | None, *, reported: bool) -> Break | None:
    """`same_head` is the conversation's latest request with this model, tools and system."""
    request = sent.request
    if reported and sent.usage.read >= _NEARLY_ALL * latest.usage.input_tokens:
        return None  # whatever changed cost nothing
    if request is None or latest.request is None:
        return None
    before = same_head if same_head and _is_alive(same_head, sent) else latest
    assert before.request
    if fault := markers.refused(request) or find_break(before.request, request):
        return fault
    if fault := _out_of_reach(before.request, request):
        return fault
    if not has_collapsed(sent) or sent.usage.read >= _NEARLY_ALL * before.usage.input_tokens:
        return None
    return _why_unchanged(before, sent, request, reported=reported)


def _is_alive(earlier: Sent, sent: Sent) -> bool:
    if earlier.time is None or sent.time is None or earlier.request is None:
        return True
    return sent.time - earlier.time <= lifetime_of(earlier.request)


def _out_of_reach(before: Request, request: Request) -> Break | None:
    if markers.are_unmarked([before, request]):
        detail = "no breakpoint is set, so nothing is cached"
        return Break(markers.CAUSE, "no-marker", detail=detail)
    return markers.left_behind(before, request, moving=False)


def _why_unchanged(before: Sent, sent: Sent, request: Request, *, reported: bool) -> Break | None:
    assert before.request
    minimum = rules_for(request.api, request.model).minimum_tokens
    blocks, marks = before.request.prompt.blocks, breakpoints(before.request)
    covered = sum(block.tokens for block in blocks[: marks[-1] + 1 if marks else None])
    share = covered / max(before.request.prompt.tokens, 1)
    if not sent.usage.read and share * before.usage.input_tokens < minimum:
        detail = f"the cached part is under this model's minimum of {minimum:,} tokens"
        return Break("below-minimum", "below-minimum", detail=detail)
    if not _is_alive(before, sent):
        idle = (sent.time or 0) - (before.time or 0)
        detail = f"{idle:,.0f} s passed, and an entry lives {lifetime_of(before.request):,} s"
        return Break("expired", "expired", detail=detail)
    if (doubt := markers.doubt(before.request, request)) and doubt.cause == markers.CAUSE:
        return doubt
    if share < COLLAPSE and markers.uses_markers(request):
        detail = "the last breakpoint leaves most of the request uncached"
        return Break(markers.CAUSE, "marker-missing", detail=detail)
    detail = "the bytes did not change, so it is the endpoint's"
    return Break("endpoint", "endpoint", detail=detail) if reported else None
