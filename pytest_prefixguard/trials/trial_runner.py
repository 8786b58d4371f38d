"""In the first child: judge each check under the mutations that one process can apply."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from pytest_prefixguard.cache.grouping import predecessors
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import DAY, STEP, WINDOWS, clock
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials import blame, comparing
from pytest_prefixguard.trials.examiner import WATCH, Check, Inputs, Render, Talking
from pytest_prefixguard.trials.judging import audited, lapse_among
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.records import (
    WHOLE_TEST,
    CheckRecord,
    Finding,
    Lapse,
    Sample,
    Verdict,
)
from pytest_prefixguard.trials.restarts import plan_for
from pytest_prefixguard.trials.runner import OUTCOMES, Runner
from pytest_prefixguard.trials.samples import Normaliser, failed_sample, finish
from pytest_prefixguard.trials.scenes import BrokenMutation, Stage
from pytest_prefixguard.trials.search import smallest_failure
from pytest_prefixguard.trials.trial import REPEAT, RESTART, Trial
from pytest_prefixguard.trials.turns import TurnsTrial

_INPUTS_TRIED = 100
_HEAD_CAUSES = ("model-changed", "params-changed", "tools-changed", "system-changed")


class TrialRunner(Runner):
    """Changes the world around each render, and around each run of a marked test."""

    async def examine(self, item: pytest.Item, check: Check) -> tuple[tuple[Prefix, ...], Verdict]:
        if check.index in self._known:
            return await check.render(), self._known[check.index]
        try:
            if check.talk:
                prefixes, record = await self._judge_talk(item, check, check.talk)
            else:
                prefixes, record = await self._judge_render(item, check, check.render)
        except BrokenMutation as error:
            prefixes, record = (
                await check.render(),
                CheckRecord(verdict=Verdict(problem=str(error))),
            )
        if check.inputs and not record.verdict.failed:
            record.verdict = await self._judge_inputs(item, check, check.inputs) or record.verdict
        self._record.checks[check.index], self._known[check.index] = record, record.verdict
        return prefixes, record.verdict

    async def _judge_render(
        self, item: pytest.Item, check: Check, render: Render
    ) -> tuple[tuple[Prefix, ...], CheckRecord]:
        rendered: list[tuple[Prefix, ...]] = []

        async def take() -> Sample:
            try:
                prefixes, sample = await self._render(item, check, render)
            except OUTCOMES as error:
                if not rendered:
                    raise
                return failed_sample(error)
            rendered[:] = rendered or [prefixes]
            return sample

        stage = Stage(take)
        first = await stage.scene(stage.next_morning())
        record = await _judge(stage, first, check.options, check.source)
        return rendered[0], record

    async def _judge_talk(
        self, item: pytest.Item, check: Check, talk: Talking
    ) -> tuple[tuple[Prefix, ...], CheckRecord]:
        normalise = partial(Normaliser(self._root, item.name).one, options=check.options)
        trial = TurnsTrial(talk.plan, normalise, self._heartbeat)
        verdict = await trial.judge()
        talk.conversation = trial.conversation
        lapse, across_turns = verdict.lapse, check.options.stable_across == "turns"
        if across_turns:
            prefixes, record = await talk.opening(), CheckRecord(check.source)
        else:
            prefixes, record = await self._judge_render(item, check, talk.opening)
        moves_head = bool(lapse and lapse.fault.cause in _HEAD_CAUSES and lapse.mutation)
        if not record.verdict.failed and (moves_head or (across_turns and not verdict.failed)):
            record.verdict = await trial.judge_later_heads()
        findings = record.verdict.findings or verdict.findings
        record.verdict = replace(
            record.verdict, findings=findings, lapse=lapse, example=verdict.example
        )
        clock.move_to(clock.moment)
        return prefixes, record

    async def _judge_inputs(
        self, item: pytest.Item, check: Check, inputs: Inputs
    ) -> Verdict | None:
        """The clock stands, so that whatever differs is the value's doing."""
        clock.move_to(clock.moment, still_for=DAY)
        _, first = await self._render(item, check, check.render)

        async def fails(value: object) -> Finding | None:
            try:
                _, sample = await self._render(item, check, partial(inputs.render, value))
            except OUTCOMES as error:
                sample = failed_sample(error)
            if not comparing.differs(first, sample):
                return None
            difference, origins = comparing.difference(first, sample), blame.raiser(sample)
            return Finding(
                "inputs", "with the input", "input-in-prefix", difference, sample.error, origins
            )

        found = await smallest_failure(inputs.strategy, _INPUTS_TRIED, fails)
        clock.move_to(clock.moment)
        return found and Verdict((found[1],), example=(repr(found[0]),))

    def _run_all(self, item: pytest.Item) -> None:
        async def take() -> Sample:
            return self._run_once(item)

        stage = Stage(take)
        first = finish(stage.scene(stage.next_morning()))
        if not first.prefixes:
            self._record.error = self._record.error or first.error
            return
        watch = item.stash[WATCH]
        if watch.options.stable_across == "turns" and watch.sent:
            self._record.checks[WHOLE_TEST] = CheckRecord(watch.source, self._judge_requests(item))
            return
        if clock.moment != stage.start:  # the test's own checks have moved the clock
            stage = Stage(take)
            first = finish(stage.scene(stage.next_morning()))
        self._record.checks[WHOLE_TEST] = finish(_judge(stage, first, watch.options, watch.source))

    def _judge_requests(self, item: pytest.Item) -> Verdict:
        """A snapshot for each conversation is accepted, so change the world inside the test."""
        options = item.stash[WATCH].options
        for mutation in (m for m in options.active if m not in (REPEAT, RESTART)):
            lapses = (self._lapse_under(item, mutation, window) for window in (0, 1))
            if (lapse := next(lapses)) and next(lapses):
                return Verdict(lapse=lapse)
        return Verdict()

    def _lapse_under(self, item: pytest.Item, mutation: Mutation, window: int) -> Lapse | None:
        morning = clock.fresh_day() + WINDOWS[window]
        clock.move_to(morning)
        with ExitStack() as world, clock.moving_freezes(morning), reads.recording() as log:

            def change_once() -> None:
                if clock.moment == morning:
                    clock.move_to(morning + STEP)
                    world.enter_context(mutation.apply())

            with Capture(Mode.OFFLINE, on_request=change_once):
                self._run_once(item)
        watch = item.stash[WATCH]
        normalise = partial(Normaliser(self._root, item.name).one, options=watch.options)
        result = audited(watch.sent, predecessors(watch.sent), watch.options, normalise)
        lapse, origins = (
            lapse_among(watch.sent, result, watch.options),
            blame.guess(Sample(reads=tuple(log)), mutation.reads),
        )
        return lapse and replace(lapse, mutation=mutation.name, origins=origins)


async def _judge(
    stage: Stage, first: Sample, options: Options, source: reads.Place | None
) -> CheckRecord:
    trial = Trial(stage, options)
    verdict = await trial.judge(first)
    # Leave the clock running for the rest of the test.
    clock.move_to(clock.moment)
    usual = Sample(error=first.error)
    return CheckRecord(source, verdict, plan_for(options), tuple(trial.explained), usual)
