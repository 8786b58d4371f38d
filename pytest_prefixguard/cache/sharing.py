"""Whether requests for different users, tenants or questions read what they have in common."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_prefixguard.cache import breakpoints
from pytest_prefixguard.cache.changes import have_same_words
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.overlap import common_tokens, has_own_prompt
from pytest_prefixguard.cache.replay import CacheReplay
from pytest_prefixguard.prefix import Cause, first_difference
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.difference import shared_length
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for

_FEW_TOKENS = 16  # that may stand behind the part that is read, such as a question's first words


def first_unshared(
    renders: Sequence[Sequence[Request]], at_least: float
) -> tuple[int, Miss] | None:
    """Return the first render that reads too little. A render is the requests for one value."""
    real, without_minimum = CacheReplay(), CacheReplay(has_minimum=False)
    common_by_peers: dict[tuple[int, ...], int] = {}
    for number, requests in enumerate(renders):
        for position, request in enumerate(requests):
            usages = real.send(request), without_minimum.send(request)
            peers = [peer for each in renders if (peer := _peer(request, position, each))]
            earlier = next(
                filter(None, (_peer(request, position, r) for r in renders[:number])), None
            )
            if earlier is None:
                continue
            # Most requests have the same peers, and comparing them takes as long as reading them.
            if (key := tuple(map(id, peers))) not in common_by_peers:
                common_by_peers[key] = common_tokens([peer.prompt for peer in peers])
            common = common_by_peers[key]
            # A test may use a shorter text than production does, and its layout still counts.
            usage = usages[common < rules_for(request.api, request.model).minimum_tokens]
            lost = common - usage.read
            if usage.read < at_least * common and lost > _FEW_TOKENS:
                miss = not_shared(earlier, request, common, usage.read)
                return number, replace(miss, usage=usage)
    return None


def _peer(request: Request, position: int, others: Sequence[Request]) -> Request | None:
    """The request that plays the same part for another value."""
    alike = [other for other in others if not has_own_prompt(other, request)]
    at_position = others[position] if position < len(others) else None
    return at_position if at_position in alike or not alike else alike[0]


def not_shared(earlier: Request, request: Request, common: int, read: int) -> Miss:
    old, new = earlier.prompt, request.prompt
    difference = first_difference(old, new)
    is_in_order = shared_length(old.text, new.text) // BYTES_PER_TOKEN >= 0.9 * common
    if difference and difference.cause in (Cause.MODEL_CHANGED, Cause.PARAMS_CHANGED):
        advice = "cache-key-churn" if "cache" in difference.block else "param-change"
    elif difference and have_same_words(old.text, new.text):
        advice = "tool-order" if difference.cause == Cause.TOOLS_CHANGED else "item-order"
    elif is_in_order and breakpoints.needs_breakpoints(request):
        advice = "no-marker" if breakpoints.have_none([request]) else "marker-on-shared"
    else:
        advice = "shared-first"
    detail = f"it reads about {read:,} of the {common:,} tokens that the requests have in common"
    return Miss(
        Cause.NOT_SHARED,
        advice,
        difference,
        detail,
        common - read,
        common,
        requests=(earlier, request),
    )
