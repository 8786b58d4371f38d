"""Find the tokens that were sent twice and not read from the cache, and the cause.

The plugin, `diff` and `analyze` all ask `judge`, so they agree on each cause and token count.
"""

from dataclasses import replace

from pytest_prefixguard.cache import breakpoints, changes
from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.replay import CacheReplay, breakpoints_of, lifetime_at
from pytest_prefixguard.cache.views import cached_length, repeated_length
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for

COLLAPSE = 0.5
"""A request that reads less than this share of its input has collapsed."""
NEARLY_ALL = 0.98


def judge(before: Sent, after: Sent) -> Miss | None:
    """Return what `after` fails to read of `before`, which it continues; None if nothing."""
    if after.is_reported and after.usage.read >= NEARLY_ALL * before.usage.input_tokens:
        return None  # whatever changed cost nothing
    miss = (
        breakpoints.refused(after.request)
        or changes.find_change(before.request, after.request)
        or changes.altered_reasoning(before, after.request)
        or breakpoints.find_fault(before.request, after.request)
        or _why_unchanged(before, after)
    )
    return miss and priced(miss, before, after)


def judge_pair(before: Request, after: Request) -> Miss | None:
    """Judge two requests alone.

    The first one's history is assumed to have been sent turn by turn.
    """
    cache = CacheReplay()
    first = Sent(before, cache.send(before))
    cache.assume_earlier_turns(before)
    return judge(first, Sent(after, cache.send(after)))


def priced(miss: Miss, before: Sent, after: Sent) -> Miss:
    repeated = _tokens_repeated(miss, before, after)
    is_free = miss.cause == Cause.BELOW_MINIMUM
    lost = 0 if is_free else max(repeated - after.usage.read, 0)
    if miss.advice == "marker-lifetime":  # it is read now, and lost after the next long pause
        lost = lost or miss.tokens_lost
    return replace(
        miss,
        tokens_lost=lost,
        tokens_repeated=repeated,
        usage=after.usage,
        requests=(before.request, after.request),
    )


def _tokens_repeated(miss: Miss, before: Sent, after: Sent) -> int:
    """Count the tokens that `after` could have read.

    A new turn is no loss, and neither is a tail that the earlier request did not cache.
    """
    earlier = before.usage.input_tokens
    if miss.difference and miss.cause != Cause.NOT_SHARED:
        earlier = _share_of(before, cached_length(before.request))
    if miss.cause == Cause.HISTORY_REWRITTEN or not after.is_reported:
        return min(earlier, _share_of(after, repeated_length(before.request, after.request)))
    return min(earlier, after.usage.input_tokens)


def _share_of(sent: Sent, blocks: int) -> int:
    """The tokens of its first blocks, at the provider's own count of the whole."""
    prompt = sent.request.prompt
    estimate = prompt.tokens - sum(block.tokens for block in prompt.blocks[blocks:])
    return round(sent.usage.input_tokens * estimate / max(prompt.tokens, 1))


def is_alive(earlier: Sent, time: float | None) -> bool:
    """Whether all that `earlier` wrote can still be read at that time."""
    if earlier.time is None or time is None:
        return True
    return time - earlier.time <= _lifetime(earlier.request)


def _lifetime(request: Request) -> int:
    """Return the lifetime of the request's last cache entry, which is its shortest."""
    return lifetime_at(request, max(breakpoints_of(request), default=0))


def _why_unchanged(before: Sent, after: Sent) -> Miss | None:
    request, usage = after.request, after.usage
    has_read_enough = usage.read >= min(
        COLLAPSE * usage.input_tokens, NEARLY_ALL * before.usage.input_tokens
    )
    # A system prompt that is kept for an hour may outlive a shorter history.
    if has_read_enough and not is_alive(before, after.time) and after.is_reported:
        has_read_enough = usage.read >= NEARLY_ALL * _share_of(
            before, cached_length(before.request)
        )
    if has_read_enough or (not after.is_reported and (request.continues or request.partial)):
        return None
    rules = rules_for(request.api, request.model)
    minimum = rules.minimum_tokens or rules.smallest_entry
    marks = breakpoints_of(before.request)
    covered = _share_of(before, marks[-1] + 1) if marks else before.usage.input_tokens
    if not usage.read and before.usage.input_tokens < minimum:
        detail = f"the prompt is under this model's minimum of {minimum:,} tokens"
        return Miss(Cause.BELOW_MINIMUM, "below-minimum", detail=detail)
    if not usage.read and covered < minimum:
        detail = f"its last breakpoint covers less than this model's minimum of {minimum:,} tokens"
        return Miss(Cause.BREAKPOINT, "marker-missing", detail=detail)
    if not is_alive(before, after.time):
        idle = (after.time or 0) - (before.time or 0)
        detail = f"{idle:,.0f} s passed, and an entry lives {_lifetime(before.request):,} s"
        return Miss(Cause.EXPIRED, "expired", detail=detail)
    if overrun := breakpoints.lookback_overrun(before.request, request):
        return overrun
    if covered < COLLAPSE * before.usage.input_tokens and breakpoints.needs_breakpoints(request):
        detail = "the last breakpoint leaves most of the request uncached"
        return Miss(Cause.BREAKPOINT, "marker-missing", detail=detail)
    detail = "the bytes did not change, so it is the endpoint's"
    return Miss(Cause.ENDPOINT, "endpoint", detail=detail) if after.is_reported else None
