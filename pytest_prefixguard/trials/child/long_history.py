"""`long-history`: one more conversation, which grows until the agent has to make room."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from pytest_prefixguard.cache.changes import find_change
from pytest_prefixguard.mutations.clock import DAY, WINDOWS, clock
from pytest_prefixguard.mutations.conversations import LONG_HISTORY
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.fake_text import filler
from pytest_prefixguard.trials.append_only import Normalise, audit_conversation
from pytest_prefixguard.trials.child.turn_trace import TurnTrace, in_installed_agent
from pytest_prefixguard.trials.conversation import LiveConversation, Plan
from pytest_prefixguard.trials.results import Finding, Origin, Verdict
from pytest_prefixguard.trials.samples import describe

_MOST_TURNS = 80
_SHARE = 0.05  # of the current request, for the user's turn and again for the reply
_LEAST_PADDING = 100  # tokens
_TURNS_AFTER_EVICTION = 2


def applies(plan: Plan) -> bool:
    """Whether to run it. With `replies` or `max_input_tokens`, the user has chosen the length."""
    options = plan.options
    return options.uses(LONG_HISTORY.name) and not options.replies and not options.max_input_tokens


@dataclass
class LongHistory:
    plan: Plan
    normalise: Normalise
    heartbeat: Callable[[], None]
    undo: Callable[[], None]
    _origins: tuple[Origin, ...] = ()

    async def judge(self) -> Verdict:
        live, remark = await self._grow()
        if not live.has_asked():
            return Verdict(remarks=(remark,))
        audited = audit_conversation(live.conversation(), self.plan.options, self.normalise)
        if finding := audited.finding:
            traced = partial(self._traced, finding)
            origins = await traced() or await in_installed_agent(live.send, traced)
            return Verdict(in_run=replace(finding, mutation=LONG_HISTORY.name, origins=origins))
        accepted = (
            (
                f"{each.kind} in a long history",
                replace(each.miss, requests=_without_text(each.miss.requests)),
            )
            for each in audited.audit.accepted
        )
        return Verdict(remarks=(remark,) if remark else (), accepted=tuple(accepted))

    async def _traced(self, finding: Finding) -> tuple[Origin, ...]:
        await self._grow(traces=finding)
        return self._origins

    async def _grow(self, traces: Finding | None = None) -> tuple[LiveConversation, str]:
        """Run the conversation with the clock stopped, so that only the history changes."""
        self.undo()
        clock.move_to(clock.fresh_day() + WINDOWS[0], still_for=DAY)
        latest: Request | None = None
        evictions: list[int] = []
        last_turn = traces.position.turn if traces and traces.position else _MOST_TURNS
        async with LiveConversation(self.plan, reply_share=_SHARE) as live:
            trace = TurnTrace(traces, live) if traces else None
            while (number := live.turns_taken + 1) <= last_turn:
                self.heartbeat()
                size = latest.prompt.tokens if latest else 0
                padding = filler(max(round(_SHARE * size), _LEAST_PADDING), seed=1000 + number)
                try:
                    with trace.during(number) if trace else nullcontext():
                        await live.turn(padding=padding if latest else "")
                except Exception as error:  # as when the agent refuses so long a message
                    return live, f"long-history ended at about {size:,} tokens: {describe(error)}"
                if not live.has_asked():
                    continue
                request = live.largest_request()
                if (
                    latest
                    and request.prompt.tokens < size * (1 + _SHARE / 2)
                    and find_change(latest, request)
                ):
                    evictions.append(number)
                latest = request
                if len(evictions) == 2 or request.prompt.tokens >= self.plan.options.grow_to:
                    is_recent = evictions and number - evictions[-1] < _TURNS_AFTER_EVICTION
                    last_turn = min(last_turn, number + _TURNS_AFTER_EVICTION * bool(is_recent))
        self._origins = trace.origins() if trace else ()
        return live, ""


def _without_text(requests: tuple[Request, ...]) -> tuple[Request, ...]:
    """Drop the requests' text. Only the model is needed to price a miss."""
    return tuple(Request(request.api, request.model, Prefix()) for request in requests)
