"""The first fault in a run of requests, as a finding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pytest_prefixguard.cache.audit import Audit, audit
from pytest_prefixguard.cache.breaks import Break
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.trials.conversation import Conversation
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Lapse

Normalise = Callable[[Prefix], Prefix]


def audited(
    requests: Sequence[Request],
    predecessors: Sequence[int | None],
    options: Options,
    normalise: Normalise | None = None,
) -> Audit:
    def hidden(prompt: Prefix) -> Prefix:
        return (
            normalise(prompt) if normalise else prompt.without(options.allow).masked(options.mask)
        )

    masked = [replace(request, prompt=hidden(request.prompt)) for request in requests]
    result = audit(masked, predecessors, options.clear_at_least)
    result.faults = [(i, fault) for i, fault in result.faults if fault.cause not in options.allow]
    return result


def lapse_among(requests: Sequence[Request], result: Audit, options: Options) -> Lapse | None:
    """Of a marked test, whose turns are unknown."""
    faults = _with_limit(result, dict(enumerate(requests)), options)
    if not faults:
        return None
    index, fault = faults[0]
    return Lapse(fault, f"request {index + 1} of {len(requests)}", others=len(faults) - 1)


def lapse_in(
    conversation: Conversation, options: Options, normalise: Normalise | None = None
) -> Lapse | None:
    result = audited(conversation.sent, conversation.predecessors, options, normalise)
    faults = _with_limit(result, {i: conversation.sent[i] for i in conversation.main}, options)
    if not faults:
        return None
    index, fault = faults[0]
    turn = conversation.turn_of[index]
    return Lapse(fault, f"turn {turn} (request {index + 1})", turn, len(faults) - 1)


def _with_limit(
    result: Audit, requests: Mapping[int, Request], options: Options
) -> list[tuple[int, Break]]:
    limit = options.max_input_tokens
    for index, request in requests.items():
        if limit and (tokens := request.prompt.tokens) > limit:
            detail = f"it sends about {tokens:,} tokens, and max_input_tokens is {limit:,}"
            over = index, Break("max_input_tokens", "token-limit", detail=detail)
            return sorted([*result.faults, over], key=lambda fault: fault[0])
    return result.faults
