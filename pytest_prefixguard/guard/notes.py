"""Plain data on each check, which xdist can carry to the summary and the reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_prefixguard.cache import head
from pytest_prefixguard.cache.breakpoints import have_none
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.views import minimum_tokens
from pytest_prefixguard.guard.pricing import bill_of, loss_of
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.block import Section
from pytest_prefixguard.trials.append_only import AuditedRun
from pytest_prefixguard.trials.conversation import Conversation
from pytest_prefixguard.trials.results import Verdict


def of_prefix(prefix: Prefix) -> dict[str, Any]:
    model = next((block.text for block in prefix.blocks if block.section is Section.MODEL), None)
    return {"tokens": prefix.tokens, "digest": prefix.digest, "model": model}


def of_change(verdict: Verdict, error: AssertionError) -> dict[str, Any]:
    note: dict[str, Any] = {"outcome": "changed", "problem": str(error).partition("\n")[0]}
    note["mutations"] = [finding.mutation for finding in verdict.findings]
    for finding in verdict.by_cost[:1]:
        if miss := finding.miss:
            note |= {"cause": str(miss.cause), **loss_of(miss)}
            note["mutations"] = note["mutations"] or [f"{miss.cause} {finding.when}"]
        if finding.origins:
            note["origin"] = list(finding.origins[0].read.stack[0][:2])
    return note


def of_accepted(misses: Sequence[tuple[str, Miss]]) -> list[dict[str, Any]]:
    return [{"kind": kind, **loss_of(miss)} for kind, miss in misses]


def of_run(audited: AuditedRun) -> dict[str, Any]:
    """Return the notes on a run: its prefixes, its accepted misses and its warnings."""
    return {
        "prefixes": list(_prefixes(audited)),
        "accepted": of_accepted([(each.kind, each.miss) for each in audited.audit.accepted]),
        "remarks": _remarks(audited),
    }


def of_command(conversation: Conversation) -> dict[str, Any]:
    """Return the notes for `prefixguard run`. Only an instrumented Python reports a sender."""
    sent = conversation.sent
    return {
        "is_python": any(request.sender is not None for request in sent),
        "turns_answered": len(set(conversation.turn_of)),
        "has_prefix": len(sent) > 1 or not head(sent[0]).is_empty,
    }


def _prefixes(audited: AuditedRun) -> Iterator[dict[str, Any]]:
    run = audited.run
    by_agent = defaultdict(list)
    for index, agent in enumerate(run.agents):
        by_agent[agent].append(index)
    sizes = Counter[int]()
    for index in audited.main:
        sizes[run.agents[index]] += run.sent[index].usage.input_tokens
    # A conversation knows its own requests. In a marked test the largest prompt stands for them.
    in_main_line = list(sizes) if run.is_one_conversation else [a for a, _ in sizes.most_common(1)]
    main = next(iter(in_main_line), None)
    for agent, own in sorted(by_agent.items(), key=lambda pair: pair[0] != main):
        first, usages = run.requests[agent], [run.sent[index].usage for index in own]
        has_own_history = any(run.predecessors[index] in own for index in own)
        role = (
            "after a handoff"
            if agent in in_main_line
            else "sub-agent"
            if has_own_history
            else "side call"
        )
        place = first.sender.stack[0] if first.sender else None
        yield {
            "role": "main agent" if agent == main else role,
            "sender": place and f"{Path(place.path).name}:{place.line}",
            "model": first.model,
            "tokens": head(first).tokens,
            "requests": len(own),
            "is_too_short": all(usage.input_tokens < minimum_tokens(first) for usage in usages),
            "input_tokens": sum(usage.input_tokens for usage in usages),
            "read": sum(usage.read for usage in usages),
            "written": sum(usage.written for usage in usages),
            "bills": [bill_of(run.requests[index], run.sent[index].usage) for index in own],
        }


def _remarks(audited: AuditedRun) -> list[str]:
    """One line for each kind."""
    first = {doubt.miss.advice: doubt for doubt in reversed(audited.audit.doubts)}
    first.pop("no-marker", None)
    found = [
        f"request {doubt.request + 1}: {doubt.miss.detail} ({advice}); {ADVICE[advice]} "
        f"(prefixguard explain {advice})"
        for advice, doubt in sorted(first.items())
    ]
    if have_none(requests := audited.run.requests) and not audited.has_reported_hits:
        field = "cachePoint" if requests[0].api == "bedrock" else "cache_control"
        found.append(
            f"the prefix is stable but sets no breakpoint, so it is cached by nobody; add {field}"
        )
    return found


def junit_properties(notes: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, object]]:
    for note in notes:
        for key in ("outcome", "tokens", "digest", "cause", "tokens_lost"):
            if key in note:
                yield f"prefixguard.{key}", note[key]
