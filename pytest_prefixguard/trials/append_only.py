"""The costliest fault in a run of requests, as a finding."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_prefixguard import terms
from pytest_prefixguard.cache.audit import Audit, Judged, Tolerance, audit
from pytest_prefixguard.cache.forks import is_fork
from pytest_prefixguard.cache.grouping import predecessors
from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.cache.run import Run
from pytest_prefixguard.capture.fake_provider import NONCE
from pytest_prefixguard.capture.wire import Answer
from pytest_prefixguard.prefix import Cause, Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.reasoning import reasoning_in
from pytest_prefixguard.providers.responses import events_of, usage_of
from pytest_prefixguard.trials.conversation import Conversation
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Finding, RunPosition

Normalise = Callable[[Prefix], Prefix]
_FOR_TASKS = (
    "give --say only once"
    if terms.IS_COMMAND
    else "guard one task with the marker, and what tasks have in common with assert_shared"
)
_NO_HISTORY = f"no turn sends a reply of an earlier one. If each turn is a new task, {_FOR_TASKS}"


@dataclass(frozen=True)
class AuditedRun:
    run: Run
    audit: Audit
    main: Sequence[int]
    """The requests of the guarded agent itself."""
    finding: Finding | None
    has_reported_hits: bool = False


def audit_requests(
    requests: Sequence[Request],
    answers: Mapping[int, Answer],
    options: Options,
    normalise: Normalise | None = None,
) -> AuditedRun:
    """Audit the requests of a marked test, whose turns are unknown."""
    responses = {n: events_of(answer.body) for n, answer in answers.items() if len(requests) > 1}
    reasoning = {index: reasoning_in(events) for index, events in responses.items()}
    usages = {index: usage_of(events) for index, events in responses.items()}
    hits = [
        index for index, usage in usages.items() if usage and 2 * usage.read > usage.input_tokens
    ]
    masked = _masked(requests, options, normalise)
    run = Run(masked, predecessors(requests), reasoning=reasoning)
    result = audit(run, replace(_tolerance(options), reported_hits=hits))
    everything = range(len(requests))
    finding = None
    if fault := _costliest(result, run, everything, options):
        where = f"request {fault.request + 1} of {len(requests)}"
        finding = _finding(fault, result, where, 0)
    return AuditedRun(run, result, everything, finding, bool(hits))


def audit_conversation(
    conversation: Conversation, options: Options, normalise: Normalise | None = None
) -> AuditedRun:
    run = Run(
        _masked(conversation.sent, options, normalise),
        conversation.predecessors,
        turns=conversation.turn_of,
        reasoning=dict(enumerate(conversation.reasoning)),
    )
    result = audit(run, replace(_tolerance(options), resumed_at=conversation.resumed_at))
    finding = None
    if fault := _costliest(result, run, conversation.main, options):
        turn = conversation.turn_of[fault.request]
        if fault.miss.cause == Cause.HISTORY_REWRITTEN and _keeps_no_history(conversation):
            fault = fault._replace(miss=replace(fault.miss, detail=_NO_HISTORY))
        finding = _finding(fault, result, f"turn {turn} (request {fault.request + 1})", turn)
    return AuditedRun(run, result, conversation.main, finding)


def _keeps_no_history(conversation: Conversation) -> bool:
    """Whether each of several turns opens without any earlier reply, as a new task would."""
    openings = {conversation.turn_of[index]: index for index in reversed(conversation.main)}
    prompts = (conversation.sent[index].prompt for index in openings.values())
    return len(openings) > 1 and not any(map(_has_reply, prompts))


def _has_reply(prompt: Prefix) -> bool:
    return any(block.role == "assistant" or NONCE.search(block.text) for block in prompt.blocks)


def _masked(
    requests: Sequence[Request], options: Options, normalise: Normalise | None
) -> list[Request]:
    def hidden(prompt: Prefix) -> Prefix:
        return (
            normalise(prompt) if normalise else prompt.without(options.allow).masked(options.mask)
        )

    return [replace(request, prompt=hidden(request.prompt)) for request in requests]


def _tolerance(options: Options) -> Tolerance:
    return Tolerance(
        options.allow, options.clear_at_least, options.max_lost_tokens, options.is_survey
    )


def _costliest(result: Audit, run: Run, main: Sequence[int], options: Options) -> Judged | None:
    """The first fault of the cause that loses most over the whole run."""
    losses = Counter[Cause]()
    for fault in result.faults:
        losses[fault.miss.cause] += fault.miss.tokens_lost
    if losses:
        fault = next(
            each for each in result.faults if each.miss.cause == losses.most_common(1)[0][0]
        )
        if is_fork(run, fault.request, fault.miss):
            return fault._replace(miss=replace(fault.miss, advice="fork-differs"))
        return fault
    limit = options.max_input_tokens
    for index in main if limit else ():
        request = run.requests[index]
        if limit and (tokens := request.prompt.tokens) > limit:
            detail = f"it sends about {tokens:,} tokens, and max_input_tokens is {limit:,}"
            miss = Miss(Cause.MAX_INPUT_TOKENS, "token-limit", detail=detail, requests=(request,))
            return Judged(index, index, miss)
    return None


def _finding(fault: Judged, result: Audit, where: str, turn: int) -> Finding:
    others = sum(other.request > fault.request for other in result.faults)
    position = RunPosition(fault.request, fault.earlier, where, turn, others)
    return Finding(when=f"at {where}", miss=fault.miss, position=position)
