"""In a child: hold conversations while the world changes between their turns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_prefixguard.cache import head
from pytest_prefixguard.capture.fake_provider import Calls
from pytest_prefixguard.mutations.clock import DAY, MINUTE, STEP
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.trials.append_only import Normalise, lapse_in
from pytest_prefixguard.trials.check import ConversationCheck
from pytest_prefixguard.trials.child.first_run import CheckFiles
from pytest_prefixguard.trials.child.sampler import Sampler
from pytest_prefixguard.trials.child.trial import CLOCK, REPEAT, RESTART, Trial
from pytest_prefixguard.trials.conversation import (
    Conversation,
    LiveConversation,
    NoConversation,
)
from pytest_prefixguard.trials.origins import guess_origin, origin_of_error
from pytest_prefixguard.trials.results import Finding, Lapse, Sample, Verdict
from pytest_prefixguard.trials.samples import failed_sample
from pytest_prefixguard.trials.shrink import smallest_failure

_FIRST_PAUSE = 56 * MINUTE + 7  # over the hour, and past most caches; later turns share the rest
_MOST_CALLS = 3


class Move(NamedTuple):
    """One turn: how the world stands, and what the model does."""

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
    lapse: Lapse | None
    moment: int

    @property
    def failed(self) -> bool:
        return bool(self.lapse or self.samples[-1].error)


class TurnsTrial:
    def __init__(
        self,
        talk: ConversationCheck,
        normalise: Normalise,
        heartbeat: Callable[[], None],
        files: CheckFiles,
    ) -> None:
        plan = talk.plan
        self._talk, self._plan, self._files = talk, plan, files
        self._normalise, self._heartbeat = normalise, heartbeat
        self.first_moment = 0
        self._moves_clock = plan.options.uses("clock")
        self._mutations = [m for m in plan.options.active if m not in (REPEAT, CLOCK, RESTART)]

    async def judge(self) -> Verdict:
        moves = self._usual_moves()
        held = await self._confirmed(moves)
        self._talk.conversation = held.conversation
        if held.failed:
            return await self._explained(held, moves)
        return await self._explored() if self._plan.explore else Verdict()

    def _usual_moves(self) -> list[Move]:
        together = tuple(mutation for mutation in self._mutations if not mutation.alone)
        worlds = [(), together, *((m,) for m in self._mutations if m.alone)]
        return [Move(worlds[n % len(worlds)], self._plan.calls) for n in range(self._plan.turns)]

    async def _confirmed(self, moves: Sequence[Move]) -> JudgedConversation:
        """One window holds a midnight in some zone, so a difference must show in both."""
        held = await self._hold(moves, self._moves_clock)
        if not self.first_moment:
            self.first_moment, self._talk.conversation = held.moment, held.conversation
            self._files.after_run(self._talk.first_prefix())
        if held.lapse and held.lapse.fault.difference and self._moves_clock:
            again = await self._hold(moves, moves_clock=True, other_window=True)
            return held if again.lapse and again.lapse.turn == held.lapse.turn else again
        return held

    async def _hold(
        self, moves: Sequence[Move], moves_clock: bool, other_window: bool = False
    ) -> JudgedConversation:
        samples: list[Sample] = []
        self._files.undo()
        with LiveConversation(self._plan) as talk:

            async def take() -> Sample:
                self._heartbeat()
                move = moves[len(samples)]
                try:
                    await talk.turn(move.calls, at_once=move.at_once)
                except Exception as error:
                    if not samples:
                        raise
                    return failed_sample(error)
                return Sample()

            sampler = Sampler(take, still_for=0 if moves_clock else DAY)
            morning = sampler.next_morning(other_window=other_window)
            for number, move in enumerate(moves):
                later = (STEP - _FIRST_PAUSE) * (number - 1) // max(self._plan.turns - 2, 1)
                passed = _FIRST_PAUSE + later if number and moves_clock else 0
                samples.append(await sampler.sample(morning + passed, move.mutations))
                if samples[-1].error:
                    return JudgedConversation(None, samples, None, morning)
            conversation = talk.conversation()
        return JudgedConversation(
            conversation,
            samples,
            lapse_in(conversation, self._plan.options, self._normalise),
            morning,
        )

    async def _explained(self, held: JudgedConversation, moves: Sequence[Move]) -> Verdict:
        """Hold the conversation again, as far as its fault, under one mutation at a time."""
        turn = held.lapse.turn if held.lapse else len(held.samples)
        culprit = None
        for suspect in (None, *([CLOCK] if self._moves_clock else []), *self._mutations):
            alone = [
                move._replace(mutations=tuple(m for m in move.mutations if m == suspect))
                for move in moves[:turn]
            ]
            moves_clock = self._moves_clock and suspect is not None
            if (await self._hold(alone, moves_clock)).failed:
                culprit = suspect
                break
        sample = held.samples[turn - 1]
        if held.lapse is None:
            name = culprit.name if culprit else "no mutation"
            error = f"in turn {turn}, {sample.error}"
            return Verdict((Finding(name, "", "", None, error, origin_of_error(sample)),))
        if culprit is None:
            return Verdict(lapse=held.lapse)
        origins = guess_origin(sample, culprit.reads)
        return Verdict(lapse=replace(held.lapse, mutation=culprit.name, origins=origins))

    async def _explored(self) -> Verdict:
        async def fails(moves: list[Move]) -> JudgedConversation | None:
            held = await self._confirmed(moves)
            return held if held.failed else None

        found = await smallest_failure(self._conversations(), self._plan.explore, fails)
        if found is None:
            return Verdict()
        moves, held = found
        verdict = await self._explained(held, moves)
        example = tuple(f"turn {number}: {move}" for number, move in enumerate(moves, 1))
        return replace(verdict, example=example)

    def _conversations(self) -> Any:
        from hypothesis import strategies as st

        def some(items: Sequence[Any], **options: Any) -> Any:
            return st.lists(st.sampled_from(items), **options).map(tuple) if items else st.just(())

        mutations = some(self._mutations, max_size=1)
        move = st.builds(
            Move,
            mutations,
            some(self._plan.calls, max_size=_MOST_CALLS),
            st.booleans().map(lambda apart: not apart),
        )
        return st.lists(move, min_size=2, max_size=self._plan.turns)

    async def judge_later_heads(self) -> Verdict:
        """Treat each further turn of one agent as a render, and so find what moves its head."""
        self._files.undo()
        with LiveConversation(self._plan) as talk:
            await talk.turn()

            async def take() -> Sample:
                self._heartbeat()
                try:
                    await talk.turn()
                except NoConversation:
                    raise
                except Exception as error:
                    return failed_sample(error)
                return Sample((self._normalise(head(talk.conversation().requests[-1])),))

            sampler = Sampler(take)
            first = await sampler.sample(sampler.next_morning())
            return await Trial(sampler, self._plan.options).judge(first)
