"""In a child: hold conversations while the world changes between their turns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_prefixguard.cache import head
from pytest_prefixguard.capture.fake_provider import Calls
from pytest_prefixguard.mutations.clock import DAY, MINUTE, STEP
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.trials import blame
from pytest_prefixguard.trials.judging import Normalise, lapse_in
from pytest_prefixguard.trials.records import Finding, Lapse, Sample, Verdict
from pytest_prefixguard.trials.samples import failed_sample
from pytest_prefixguard.trials.scenes import Stage
from pytest_prefixguard.trials.search import smallest_failure
from pytest_prefixguard.trials.talk import Conversation, NoConversation, Plan, Talk
from pytest_prefixguard.trials.trial import CLOCK, REPEAT, RESTART, Trial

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


class Held(NamedTuple):
    conversation: Conversation | None
    samples: list[Sample]
    """What each turn read, and the error that ended the last."""
    lapse: Lapse | None

    @property
    def failed(self) -> bool:
        return bool(self.lapse or self.samples[-1].error)


class TurnsTrial:
    def __init__(self, plan: Plan, normalise: Normalise, heartbeat: Callable[[], None]) -> None:
        self._plan, self._normalise, self._heartbeat = plan, normalise, heartbeat
        self._moves_clock = plan.options.uses("clock")
        self._mutations = [m for m in plan.options.active if m not in (REPEAT, CLOCK, RESTART)]
        self.conversation: Conversation | None = None

    async def judge(self) -> Verdict:
        moves = self._usual_moves()
        held = await self._confirmed(moves)
        self.conversation = held.conversation
        if held.failed:
            return await self._explained(held, moves)
        return await self._explored() if self._plan.explore else Verdict()

    def _usual_moves(self) -> list[Move]:
        together = tuple(mutation for mutation in self._mutations if not mutation.alone)
        worlds = [(), together, *((m,) for m in self._mutations if m.alone)]
        return [Move(worlds[n % len(worlds)], self._plan.calls) for n in range(self._plan.turns)]

    async def _confirmed(self, moves: Sequence[Move]) -> Held:
        """One window holds a midnight in some zone, so a difference must show in both."""
        held = await self._hold(moves, self._moves_clock)
        if held.lapse and held.lapse.fault.difference and self._moves_clock:
            again = await self._hold(moves, moves_clock=True, other_window=True)
            return held if again.lapse and again.lapse.turn == held.lapse.turn else again
        return held

    async def _hold(
        self, moves: Sequence[Move], moves_clock: bool, other_window: bool = False
    ) -> Held:
        samples: list[Sample] = []
        with Talk(self._plan) as talk:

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

            stage = Stage(take, still_for=0 if moves_clock else DAY)
            morning = stage.next_morning(other_window=other_window)
            for number, move in enumerate(moves):
                later = (STEP - _FIRST_PAUSE) * (number - 1) // max(self._plan.turns - 2, 1)
                passed = _FIRST_PAUSE + later if number and moves_clock else 0
                samples.append(await stage.scene(morning + passed, move.mutations))
                if samples[-1].error:
                    return Held(None, samples, None)
            conversation = talk.conversation()
        return Held(
            conversation, samples, lapse_in(conversation, self._plan.options, self._normalise)
        )

    async def _explained(self, held: Held, moves: Sequence[Move]) -> Verdict:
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
            return Verdict((Finding(name, "", "", None, error, blame.raiser(sample)),))
        if culprit is None:
            return Verdict(lapse=held.lapse)
        origins = blame.guess(sample, culprit.reads)
        return Verdict(lapse=replace(held.lapse, mutation=culprit.name, origins=origins))

    async def _explored(self) -> Verdict:
        async def fails(moves: list[Move]) -> Held | None:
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
        with Talk(self._plan) as talk:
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

            stage = Stage(take)
            first = await stage.scene(stage.next_morning())
            return await Trial(stage, self._plan.options).judge(first)
