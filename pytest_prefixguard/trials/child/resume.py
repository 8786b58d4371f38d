"""`resume`: one child runs the first half of a conversation, and another process continues it."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from pytest_prefixguard.capture.fake_provider import NONCE
from pytest_prefixguard.mutations.clock import DAY, STEP, WINDOWS, clock
from pytest_prefixguard.mutations.conversations import RESUME
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.trials.agent import takes_session_id
from pytest_prefixguard.trials.append_only import audit_conversation
from pytest_prefixguard.trials.child.first_run import CheckFiles
from pytest_prefixguard.trials.child.turn_trace import TurnTrace
from pytest_prefixguard.trials.conversation import Conversation, LiveConversation, Plan
from pytest_prefixguard.trials.origins import origin_of_error
from pytest_prefixguard.trials.protocol import Handover, varied_from_start
from pytest_prefixguard.trials.results import Finding, Origin, Verdict
from pytest_prefixguard.trials.samples import Normaliser, failed_sample

_TURNS_AFTER = 2


def applies(plan: Plan) -> bool:
    return plan.options.uses(RESUME.name) and takes_session_id(plan.make_agent)


async def first_half(
    plan: Plan,
    whole: Conversation,
    files: CheckFiles,
    normaliser: Normaliser,
    heartbeat: Callable[[], None],
) -> Handover:
    """Run the first half, and return what the next process needs.

    `whole` is the uninterrupted conversation. It shows on which turns the agent evicts, and we do
    not pause just before those.
    """
    accepted = audit_conversation(whole, plan.options).audit.accepted
    busy = {whole.turn_of[each.request] for each in accepted}
    half = next((n for n in range(plan.turns // 2, 0, -1) if n + 1 not in busy), 1)
    files.undo()
    moment = _morning_without_midnight()
    clock.move_to(moment, still_for=0 if plan.options.uses("clock") else DAY)
    async with LiveConversation(plan) as live:
        for _ in range(half):
            heartbeat()
            await live.turn()
        paused = live.paused()
        paused = paused._replace(exchanges=list(paused.exchanges))
    return Handover(paused, moment, varied_from_start(plan.options), normaliser, *files.written())


def _morning_without_midnight() -> int:
    """Choose a time from which the local date stays the same until the other process resumes."""
    mornings = [clock.fresh_day() + window for window in WINDOWS]
    return next(m for m in mornings if time.localtime(m)[:3] == time.localtime(m + STEP + 60)[:3])


async def second_half(
    plan: Plan, handover: Handover, files: CheckFiles, normaliser: Normaliser
) -> Verdict:
    def normalise(prompt: Prefix) -> Prefix:
        return normaliser.one(handover.normaliser.one(prompt, plan.options), plan.options)

    try:
        conversation, _ = await _go_on(plan, handover, files)
    except Exception as error:
        sample = failed_sample(error)
        return Verdict((Finding(RESUME.name, error=sample.error, origins=origin_of_error(sample)),))
    if not _has_history(plan, conversation, handover):
        why = "the new process started with no history; if the agent stores one, use tmp_path"
        return Verdict(remarks=(f"resume did not apply: {why}",))
    finding = audit_conversation(conversation, plan.options, normalise).finding
    if (
        not finding
        or not finding.position
        or finding.position.request < len(handover.paused.exchanges)
    ):
        return Verdict()
    _, origins = await _go_on(plan, handover, files, traces=finding)
    miss = finding.miss
    if miss and miss.advice not in ("json-reserialised", "result-order", "key-order"):
        miss = replace(miss, advice="resume-drift")
    return Verdict(in_run=replace(finding, mutation=RESUME.name, miss=miss, origins=origins))


async def _go_on(
    plan: Plan, handover: Handover, files: CheckFiles, traces: Finding | None = None
) -> tuple[Conversation, tuple[Origin, ...]]:
    files.take_over(handover)
    moves_clock = "clock" in handover.varied
    clock.move_to(handover.moment + STEP * moves_clock, still_for=0 if moves_clock else DAY)
    async with LiveConversation(plan, resumes=handover.paused) as live:
        trace = TurnTrace(traces, live) if traces else None
        for _ in range(_TURNS_AFTER):
            with trace.during(live.turns_taken + 1) if trace else nullcontext():
                await live.turn()
        return live.conversation(), trace.origins() if trace else ()


def _has_history(plan: Plan, conversation: Conversation, handover: Handover) -> bool:
    """Whether the resumed agent has loaded its history.

    Any earlier reply or user turn counts, even inside a summary. Built-in examples do not.
    """
    if conversation.resumed_at is None:
        return False
    paused, first = handover.paused, conversation.requests[0]
    resumed = conversation.sent[conversation.resumed_at]
    # A call that summarises the stored history comes before the agent's own request.
    since = conversation.sent[len(paused.exchanges) : conversation.resumed_at + 1]
    text = "\n".join(request.prompt.text for request in since)
    # Turns from `say=` come round again, so they prove nothing.
    unique_turns = () if plan.user.given else (turn.text for turn in paused.turns)
    return (
        any(int(number) <= len(paused.exchanges) for number in NONCE.findall(text))
        or any(turn in text for turn in unique_turns)
        or _replies_in(resumed) > _replies_in(first)
    )


def _replies_in(request: Request) -> int:
    return sum(block.role == "assistant" for block in request.prompt.blocks)
