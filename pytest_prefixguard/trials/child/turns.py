"""In a child: run conversations, with mutations applied between their turns."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_prefixguard.cache import head
from pytest_prefixguard.capture.fake_provider import Calls
from pytest_prefixguard.mutations.clock import DAY, MINUTE, STEP
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.trials.agent import NoConversation
from pytest_prefixguard.trials.append_only import Normalise, audit_conversation
from pytest_prefixguard.trials.check import ConversationCheck
from pytest_prefixguard.trials.child.first_run import CheckFiles
from pytest_prefixguard.trials.child.sampler import Sampler
from pytest_prefixguard.trials.child.trial import CLOCK, REPEAT, RESTART, Trial
from pytest_prefixguard.trials.child.turn_trace import TurnTrace, in_installed_agent
from pytest_prefixguard.trials.conversation import Conversation, LiveConversation
from pytest_prefixguard.trials.origins import (
    guess_origin,
    likeliest_first,
    origin_of_error,
    with_mutation,
)
from pytest_prefixguard.trials.results import Finding, Origin, Sample, Verdict
from pytest_prefixguard.trials.samples import failed_sample
from pytest_prefixguard.trials.shrink import smallest_failure

_FIRST_PAUSE = 56 * MINUTE + 7  # past the hour, and past most TTLs; later turns share the rest
_MOST_CALLS = 3
_TURNS_AFTER = 4


class TurnPlan(NamedTuple):
    """One turn: the mutations in force, and the tools that the model calls."""

    mutations: tuple[Mutation, ...]
    calls: Calls
    at_once: bool = True

    def __str__(self) -> str:
        calls = (" and " if self.at_once else ", then ").join(name for name, _ in self.calls)
        under = ", ".join(mutation.name for mutation in self.mutations)
        return (f"calls {calls}" if calls else "no call") + (f"; under {under}" if under else "")


class JudgedConversation(NamedTuple):
    conversation: Conversation | None
    samples: list[Sample]
    """What each turn read, and the error that ended the last."""
    finding: Finding | None
    moment: int
    send: object = None

    @property
    def failed(self) -> bool:
        return bool(self.finding or self.samples[-1].error)

    def has_fault_of(self, other: "JudgedConversation") -> bool:
        own, others = (each.finding.miss if each.finding else None for each in (self, other))
        return self.failed and (own and own.cause) == (others and others.cause)


class TurnsTrial:
    def __init__(
        self,
        check: ConversationCheck,
        normalise: Normalise,
        heartbeat: Callable[[], None],
        files: CheckFiles,
    ) -> None:
        plan = check.plan
        self._check, self._plan, self._files = check, plan, files
        self._normalise, self._heartbeat = normalise, heartbeat
        self.first_moment = 0
        self._moves_clock = plan.options.uses("clock")
        self._mutations = [
            m
            for m in plan.options.active
            if m not in (REPEAT, CLOCK, RESTART) and not m.own_conversation
        ]

    async def judge(self) -> Verdict:
        verdict = await self._judged(self._usual_steps())
        return await self._explored() if self._plan.explore and not verdict.failed else verdict

    def _usual_steps(self) -> list[TurnPlan]:
        together = tuple(mutation for mutation in self._mutations if not mutation.alone)
        worlds = [(), together, *((m,) for m in self._mutations if m.alone)]
        return [
            TurnPlan(worlds[n % len(worlds)], self._plan.calls) for n in range(self._plan.turns)
        ]

    async def _judged(self, steps: Sequence[TurnPlan]) -> Verdict:
        judged = await self._converse(steps, self._moves_clock)
        if not self.first_moment:
            self.first_moment, self._check.conversation = judged.moment, judged.conversation
            self._files.after_run(self._check.first_prefix())
        return await self._explained(judged, steps) if judged.failed else Verdict()

    async def _converse(
        self,
        steps: Sequence[TurnPlan],
        moves_clock: bool,
        *,
        other_window: bool = False,
        traces: Finding | None = None,
    ) -> JudgedConversation:
        """Run one conversation. With `traces`, also look for the line to blame for that finding."""
        samples: list[Sample] = []
        self._files.undo()
        async with LiveConversation(self._plan) as live:
            trace = TurnTrace(traces, live) if traces else None

            async def take() -> Sample:
                self._heartbeat()
                step = steps[len(samples)]
                try:
                    with trace.during(len(samples) + 1) if trace else nullcontext():
                        await live.turn(step.calls, at_once=step.at_once)
                except Exception as error:
                    if not samples:
                        raise
                    return failed_sample(error)
                return Sample()

            sampler = Sampler(take, still_for=0 if moves_clock else DAY)
            morning = sampler.next_morning(other_window=other_window)
            for number, step in enumerate(steps):
                later = (STEP - _FIRST_PAUSE) * (number - 1) // max(self._plan.turns - 2, 1)
                passed = _FIRST_PAUSE + later if number and moves_clock else 0
                samples.append(await sampler.sample(morning + passed, step.mutations))
                if samples[-1].error:
                    return JudgedConversation(None, samples, None, morning)
            conversation = live.conversation()
        finding = audit_conversation(conversation, self._plan.options, self._normalise).finding
        if finding and trace:
            finding = replace(finding, origins=trace.origins())
        return JudgedConversation(conversation, samples, finding, morning, live.send)

    async def _explained(self, judged: JudgedConversation, steps: Sequence[TurnPlan]) -> Verdict:
        """Run the conversation again, up to its fault, under one mutation at a time."""
        finding = judged.finding
        turn = finding.position.turn if finding and finding.position else len(judged.samples)
        # Some faults are told from their harmless look-alikes only by the turns that follow.
        steps = steps[: turn + _TURNS_AFTER] if finding else steps[:turn]
        culprit = None
        kinds_read = {read.kind for sample in judged.samples for read in sample.reads}
        suspects = likeliest_first(self._mutations, kinds_read)
        for suspect in (None, *([CLOCK] if self._moves_clock else []), *suspects):
            alone = [m._replace(mutations=tuple(set(m.mutations) & {suspect})) for m in steps]
            moves_clock = self._moves_clock and suspect is not None
            again = await self._converse(alone, moves_clock, traces=None if suspect else finding)
            if again.has_fault_of(judged):
                culprit = suspect
                break
            if suspect is None and finding and finding.difference and self._moves_clock:
                # One window holds a midnight in some zone, so a difference must show in both.
                other = await self._converse(steps, moves_clock=True, other_window=True)
                if not other.has_fault_of(judged):
                    return await self._without_midnight(judged)
        sample = judged.samples[turn - 1]
        if finding is None:
            name = culprit.name if culprit else "no mutation"
            error = f"in turn {turn}, {sample.error}"
            return Verdict((Finding(name, error=error, origins=origin_of_error(sample)),))

        async def traced() -> tuple[Origin, ...]:
            found = (await self._converse(alone, moves_clock, traces=finding)).finding
            return found.origins if found else ()

        if culprit is None:
            origins = again.finding.origins if again.finding else ()
            origins = origins or await in_installed_agent(again.send, traced)
            return Verdict(in_run=replace(finding, origins=origins))
        origins = guess_origin(sample, culprit.reads) or await traced()
        origins = origins or await in_installed_agent(again.send, traced)
        return Verdict(in_run=with_mutation(finding, culprit, origins))

    async def _without_midnight(self, judged: JudgedConversation) -> Verdict:
        """Judge again in the other window, since the first fault was only a change of date."""
        steps = self._usual_steps()
        other = await self._converse(steps, moves_clock=True, other_window=True)
        self._check.conversation = other.conversation or judged.conversation
        if other.finding and not (await self._converse(steps, moves_clock=False)).failed:
            return Verdict()
        return Verdict(in_run=other.finding)

    async def _explored(self) -> Verdict:
        async def fails(steps: list[TurnPlan]) -> JudgedConversation | None:
            judged = await self._converse(steps, self._moves_clock)
            if judged.finding and judged.finding.difference and self._moves_clock:
                other = await self._converse(steps, moves_clock=True, other_window=True)
                return judged if other.has_fault_of(judged) else None
            return judged if judged.failed else None

        found = await smallest_failure(self._conversations(), self._plan.explore, fails)
        if found is None:
            return Verdict()
        steps, judged = found
        verdict = await self._explained(judged, steps)
        example = tuple(f"turn {number}: {step}" for number, step in enumerate(steps, 1))
        return replace(verdict, example=example)

    def _conversations(self) -> Any:
        from hypothesis import strategies as st

        def some(items: Sequence[Any], **options: Any) -> Any:
            return st.lists(st.sampled_from(items), **options).map(tuple) if items else st.just(())

        mutations = some(self._mutations, max_size=1)
        step = st.builds(
            TurnPlan,
            mutations,
            some(self._plan.calls, max_size=_MOST_CALLS),
            st.booleans().map(lambda apart: not apart),
        )
        return st.lists(step, min_size=2, max_size=self._plan.turns)

    async def judge_later_heads(self) -> Verdict:
        """Treat each further turn as a render, to find what changes the tools or system prompt."""
        self._files.undo()
        async with LiveConversation(self._plan) as live:
            await live.turn()

            async def take() -> Sample:
                self._heartbeat()
                try:
                    await live.turn()
                except NoConversation:
                    raise
                except Exception as error:
                    return failed_sample(error)
                return Sample((self._normalise(head(live.conversation().requests[-1])),))

            sampler = Sampler(take)
            first = await sampler.sample(sampler.next_morning())
            return await Trial(sampler, self._plan.options).judge(first)
