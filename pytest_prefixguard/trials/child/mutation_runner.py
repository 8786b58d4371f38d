"""In the first child: judge each check under the mutations that one process can apply."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from pytest_prefixguard import terms
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import DAY, STEP, WINDOWS, clock
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.cause import HEAD_CAUSES
from pytest_prefixguard.trials import comparing
from pytest_prefixguard.trials.agent import NoConversation
from pytest_prefixguard.trials.append_only import AuditedRun, audit_requests
from pytest_prefixguard.trials.check import (
    TRAFFIC,
    Check,
    ConversationCheck,
    Inputs,
    Render,
    SharingCheck,
)
from pytest_prefixguard.trials.child import blame, long_history, resume
from pytest_prefixguard.trials.child.first_run import CheckFiles
from pytest_prefixguard.trials.child.runner import OUTCOMES, Runner
from pytest_prefixguard.trials.child.sampler import BrokenMutation, Sampler
from pytest_prefixguard.trials.child.subprocess_tracer import TracerWithSubprocesses
from pytest_prefixguard.trials.child.tracer import Sighting, last_line_before, origin_among
from pytest_prefixguard.trials.child.trial import REPEAT, RESTART, Trial
from pytest_prefixguard.trials.child.turns import TurnsTrial
from pytest_prefixguard.trials.clues import BREAKPOINTS, clues_for
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.origins import guess_origin, origin_of_error, with_mutation
from pytest_prefixguard.trials.protocol import WHOLE_TEST, CheckRecord, TestKey, plan_for
from pytest_prefixguard.trials.results import Finding, Sample, Verdict
from pytest_prefixguard.trials.samples import failed_sample, finish
from pytest_prefixguard.trials.shrink import smallest_failure

_INPUTS_TRIED = 100


class _MayBeLeftOver(Exception):
    """A run differs from the first, perhaps only through what an earlier run left behind."""


class MutationRunner(Runner):
    """Changes the world around each render, and around each run of a marked test."""

    async def run_check(
        self, item: pytest.Item, check: Check
    ) -> tuple[tuple[Prefix, ...], Verdict]:
        if check.index in self._known or self._job.whole_tests:
            return await check.render(), self._known.get(check.index, Verdict())
        files = CheckFiles(self.isolation, check)
        self._record.first_runs[check.index] = files.first_run
        try:
            if item.config.option.prefixguard_off:
                prefixes, record = await check.render(), CheckRecord()
                files.after_run(prefixes)
            elif check.sharing:
                prefixes, record = await self._judge_sharing(check, check.sharing, files)
            elif check.conversation_check:
                prefixes, record = await self._judge_conversation(
                    item, check, check.conversation_check, files
                )
            else:
                prefixes, record = await self._judge_render(item, check, check.render, files)
        except BrokenMutation as error:
            files.undo()
            prefixes = await check.render()
            record = CheckRecord(verdict=Verdict(problem=str(error)))
        except OUTCOMES as error:
            files.after_run(error=error)
            # The fixture's own renders have turned it into PrefixUnchecked.
            reason = error if isinstance(error, NoConversation) else error.__context__
            if isinstance(reason, NoConversation):
                problem = f"{terms.NO_CONVERSATION}{reason}"
                self._record.checks[check.index] = CheckRecord(verdict=Verdict(problem=problem))
            raise
        if check.inputs and not record.verdict.failed:
            record.verdict = await self._judge_inputs(item, check, check.inputs) or record.verdict
        self._record.checks[check.index], self._known[check.index] = record, record.verdict
        return prefixes, record.verdict

    async def _judge_render(
        self, item: pytest.Item, check: Check, render: Render, files: CheckFiles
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

        sampler = Sampler(take, files.undo, starts_anew=check.is_command)
        first = await sampler.sample(sampler.next_morning())
        files.after_run(rendered[0])
        self._record.moments[check.index] = sampler.start
        record = await _judge(
            sampler, first, check.options, check.source, bool(check.conversation_check)
        )
        return rendered[0], record

    async def _judge_sharing(
        self, check: Check, sharing: SharingCheck, files: CheckFiles
    ) -> tuple[tuple[Prefix, ...], CheckRecord]:
        self._heartbeat()
        files.after_run(prefixes := await check.render())
        if (finding := sharing.finding(check.options)) and finding.miss and finding.position:
            again = partial(sharing.render, sharing.values[finding.position.request])
            finding = replace(finding, origins=await blame.by_tracing(finding.miss, again))
        return prefixes, CheckRecord(check.source, Verdict(in_run=finding))

    async def _judge_conversation(
        self,
        item: pytest.Item,
        check: Check,
        conversation_check: ConversationCheck,
        files: CheckFiles,
    ) -> tuple[tuple[Prefix, ...], CheckRecord]:
        normaliser = self._normaliser(item)
        normalise = partial(normaliser.one, options=check.options)
        trial = TurnsTrial(conversation_check, normalise, self._heartbeat, files)
        verdict = await trial.judge()
        in_run, across_turns = verdict.in_run, check.options.stable_across == "turns"
        prefixes, record = await self._judge_render(item, check, conversation_check.opening, files)
        # Those of the first agent, which found no earlier agent's files.
        if first := files.first_prefixes:
            record.sample = Sample(normaliser(first, check.options))
            self._record.moments[check.index] = trial.first_moment
        moves_head = in_run and in_run.miss and in_run.miss.cause in HEAD_CAUSES and in_run.mutation
        if not record.verdict.failed and (moves_head or (across_turns and not verdict.failed)):
            record.verdict = await trial.judge_later_heads()
        findings = record.verdict.findings or verdict.findings
        record.verdict = replace(
            record.verdict, findings=findings, in_run=in_run, example=verdict.example
        )
        if not record.verdict.failed and long_history.applies(conversation_check.plan):
            long = await long_history.LongHistory(
                conversation_check.plan, normalise, self._heartbeat, files.undo
            ).judge()
            record.verdict = replace(long, untouched=record.verdict.untouched)
        if (
            not record.verdict.failed
            and conversation_check.conversation
            and resume.applies(conversation_check.plan)
        ):
            record.handover = await resume.first_half(
                conversation_check.plan,
                conversation_check.conversation,
                files,
                normaliser,
                self._heartbeat,
            )
        clock.move_to(clock.moment)
        return prefixes, record

    async def _judge_inputs(
        self, item: pytest.Item, check: Check, inputs: Inputs
    ) -> Verdict | None:
        """Try the values of `inputs=` with the clock stopped, so that only the value can matter."""
        clock.move_to(clock.moment, still_for=DAY)
        _, first = await self._render(item, check, check.render)

        async def fails(value: object) -> Finding | None:
            try:
                _, sample = await self._render(item, check, partial(inputs.render, value))
            except OUTCOMES as error:
                sample = failed_sample(error)
            if not comparing.differs(first, sample):
                return None
            miss = comparing.miss_between(first, sample, "input-in-prefix")
            return Finding("inputs", "with the input", miss, sample.error, origin_of_error(sample))

        found = await smallest_failure(inputs.strategy, _INPUTS_TRIED, fails)
        if found and (miss := found[1].miss) and not found[1].error:
            origins = await blame.by_tracing(miss, partial(inputs.render, found[0]))
            found = found[0], replace(found[1], origins=origins)
        clock.move_to(clock.moment)
        return found and Verdict((found[1],), example=(repr(found[0]),))

    def _run_all(self, key: TestKey, item: pytest.Item) -> None:
        if not self._job.whole_tests:
            self._first_run(Sampler(partial(self._take, item)))
            return
        try:
            self._judge_whole_test(item, from_scratch=False)
        except _MayBeLeftOver:
            self._record.error = ""
            self._start_from_scratch(item)
            self._judge_whole_test(item, from_scratch=True)

    async def _take(self, item: pytest.Item) -> Sample:
        return self._run_once(item)

    def _first_run(self, sampler: Sampler) -> Sample:
        self._record.moments[WHOLE_TEST] = moment = sampler.next_morning()
        return finish(sampler.sample(moment))

    def _start_from_scratch(self, item: pytest.Item) -> None:
        self.isolation.restore(self._files_before, thoroughly=True)
        self.tear_down(item.session, None)
        self._keep_files()

    def _judge_whole_test(self, item: pytest.Item, *, from_scratch: bool) -> None:
        """Judge a marked test.

        Runs share session fixtures, for speed, until one of them differs.
        """
        samples: list[Sample] = []

        async def take() -> Sample:
            samples.append(self._run_once(item))
            return samples[-1]

        def undo() -> None:
            if from_scratch:
                self._start_from_scratch(item)
                return
            self.isolation.restore(self._files_before)
            if len(samples) > 1 and comparing.differs(samples[0], samples[-1]):
                unseen_writes = self.isolation.restore(self._files_before, thoroughly=True)
                if self.fixtures.alive or unseen_writes:
                    raise _MayBeLeftOver

        shares_fixtures = bool(self.fixtures.alive)  # with an earlier test
        sampler = Sampler(take, undo)
        first = self._first_run(sampler)
        files_after = self.isolation.checkpoint()
        if not first.prefixes and shares_fixtures and not from_scratch:
            raise _MayBeLeftOver
        if not first.prefixes:
            self._record.error = self._record.error or first.error
            return
        traffic = item.stash[TRAFFIC]
        audited = self._audited(item)
        in_run = audited.finding
        record = finish(_judge(sampler, first, traffic.options, traffic.source, bool(traffic.sent)))
        if in_run:
            in_run = finish(self._traced(item, sampler, in_run, audited.run.turns))
        elif traffic.options.stable_across == "turns" and traffic.sent:
            in_run = self._finding_between_requests(item)
        record.verdict = replace(record.verdict, in_run=in_run)
        self._record.checks[WHOLE_TEST] = record
        self.isolation.restore(files_after)

    def _audited(self, item: pytest.Item) -> AuditedRun:
        traffic = item.stash[TRAFFIC]
        normalise = partial(self._normaliser(item).one, options=traffic.options)
        return audit_requests(traffic.sent, traffic.answers, traffic.options, normalise)

    async def _traced(
        self, item: pytest.Item, sampler: Sampler, finding: Finding, turns: Sequence[int]
    ) -> Finding:
        """Trace the test again to find the finding's origin.

        `turns` has, for each request, the index of the first request of its user turn.
        """
        assert finding.miss
        assert finding.position
        clues, (request, earlier) = clues_for(finding.miss), finding.position[:2]
        sightings: list[Sighting] = []
        tracer = TracerWithSubprocesses(
            clues, lambda: len(item.stash[TRAFFIC].sent), sightings.append
        )
        # An agent may set a breakpoint once, as it starts.
        wanted = {*range(turns[earlier], request + 1), *([0] if BREAKPOINTS in clues else [])}
        tracer.is_wanted = wanted.__contains__
        with tracer.tracing():
            await sampler.sample(sampler.next_morning())
        origins = origin_among(sightings, clues, request, earlier)
        return replace(finding, origins=origins or last_line_before(sightings, request))

    def _finding_between_requests(self, item: pytest.Item) -> Finding | None:
        """Apply each mutation between the test's requests, as `stable_across="turns"` asks."""
        options = item.stash[TRAFFIC].options
        for mutation in (m for m in options.for_renders if m not in (REPEAT, RESTART)):
            findings = (self._finding_under(item, mutation, window) for window in (0, 1))
            if (finding := next(findings)) and next(findings):
                return finding
        return None

    def _finding_under(self, item: pytest.Item, mutation: Mutation, window: int) -> Finding | None:
        morning = clock.fresh_day() + WINDOWS[window]
        clock.move_to(morning)
        self.isolation.restore(self._files_before)
        with ExitStack() as world, clock.moving_freezes(morning), reads.recording() as log:

            def change_once() -> None:
                if clock.moment == morning:
                    clock.move_to(morning + STEP)
                    world.enter_context(mutation.apply())

            with Capture(Mode.OFFLINE, on_request=change_once):
                self._run_once(item)
        finding = self._audited(item).finding
        origins = guess_origin(Sample(reads=tuple(log)), mutation.reads)
        return finding and with_mutation(finding, mutation, origins)


async def _judge(
    sampler: Sampler, first: Sample, options: Options, source: reads.Place | None, has_turns: bool
) -> CheckRecord:
    accepts_late_changes = has_turns and options.stable_across == "turns"
    trial = Trial(sampler, options, accepts_late_changes=accepts_late_changes)
    verdict = await trial.judge(first)
    # Leave the clock running for the rest of the test.
    clock.move_to(clock.moment)
    explained, first = tuple(trial.explained), replace(first, reads=())
    return CheckRecord(source, verdict, plan_for(options), explained, first, accepts_late_changes)
