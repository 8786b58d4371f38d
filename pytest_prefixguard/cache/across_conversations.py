"""Misses between requests that do not continue each other: one-shot calls and sub-agents."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pytest_prefixguard.cache import breakpoints
from pytest_prefixguard.cache.judge import judge, priced
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.cache.views import head, is_long_enough
from pytest_prefixguard.prefix import Cause, Prefix
from pytest_prefixguard.prefix.cause import HEAD_CAUSES
from pytest_prefixguard.prefix.difference import shared_blocks
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import tools_of

_RECENT = 8  # earlier requests of the same agent with which one is compared


def misses(run: Run) -> Iterator[tuple[int, int, Miss]]:
    """Yield each miss, with the index of its request and of the earlier one."""
    by_agent = defaultdict(list)
    for index, agent in enumerate(run.agents):
        by_agent[agent].append(index)
    for own in by_agent.values():
        for turns in _by_conversation_served(run, own):
            yield from _changing_heads(run, turns)
        if not any(run.sent[index].usage.read for index in own):
            yield from _never_read(run, own)


def _by_conversation_served(run: Run, own: list[int]) -> list[dict[int, int]]:
    """An agent's requests, each with the user turn that it serves, for each user's conversation.

    In a marked test, a request that stands within no other agent's conversation is left out,
    because each of those may serve another tenant.
    """
    if run.is_one_conversation:
        return [{index: run.turns[index] for index in own}]
    served: dict[int, dict[int, int]] = defaultdict(dict)
    host, continued = None, set(run.predecessors)
    for index in range(own[-1] + 1):
        if run.agents[index] != run.agents[own[0]]:
            if index in continued or run.predecessors[index] is not None:
                host = index
        elif host is not None:
            served[run.openings[host]][index] = run.turns[host]
    return list(served.values())


def _changing_heads(run: Run, turns: dict[int, int]) -> Iterator[tuple[int, int, Miss]]:
    """Find sub-agents and side calls whose tools or system prompt change between turns.

    Helpers may share most of a prompt, but each of them has the same one whenever it runs.
    """
    openings = [index for index in turns if run.predecessors[index] is None and index]
    turns_of: dict[Prefix, set[int]] = defaultdict(set)
    for index in turns if len(openings) > 1 else ():
        turns_of[head(run.requests[index])].add(turns[index])
    latest: dict[tuple[str, ...], int] = {}
    for index in openings if turns_of else ():
        request = run.requests[index]
        if len(turns_of[head(request)]) > 1 or not is_long_enough(head(request)):
            continue
        earlier = latest.get(names := (request.model, *sorted(tools_of(request))))
        latest[names] = index
        if earlier is not None and turns[earlier] != turns[index]:
            miss = judge(run.sent[earlier], run.sent[index])
            if miss and miss.cause in HEAD_CAUSES:
                yield index, earlier, miss


def _never_read(run: Run, own: list[int]) -> Iterator[tuple[int, int, Miss]]:
    for position, index in enumerate(own):
        request = run.requests[index]
        rules = rules_for(request.api, request.model)
        if not (rules.needs_breakpoint and rules.is_known) or request.continues:
            continue
        for earlier in reversed(own[max(position - _RECENT, 0) : position]):
            length = shared_blocks(run.requests[earlier].prompt, request.prompt)
            tokens = sum(block.tokens for block in request.prompt.blocks[:length])
            # A conversation of its own will read its breakpoint on the next turn.
            has_history = any(block.role == "assistant" for block in request.prompt.blocks[length:])
            will_be_read = has_history and not breakpoints.have_none([request])
            if tokens >= max(rules.minimum_tokens, 1) and not will_be_read:
                miss = priced(_unreachable(run, index, length), run.sent[earlier], run.sent[index])
                yield index, earlier, replace(miss, tokens_lost=tokens, tokens_repeated=tokens)
                break


def _unreachable(run: Run, index: int, shared: int) -> Miss:
    request = run.requests[index]
    if breakpoints.have_none([request]):
        return Miss(
            Cause.BREAKPOINT, "no-marker", detail="no breakpoint is set, so nothing is cached"
        )
    label = request.prompt.blocks[shared - 1].label
    detail = (
        f"it repeats an earlier request up to {label}, but no breakpoint there is reached again"
    )
    return Miss(Cause.BREAKPOINT, "marker-on-shared", detail=detail)
