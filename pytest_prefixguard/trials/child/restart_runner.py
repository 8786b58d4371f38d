"""In a restarted child: render each check once, under the mutations that it started with."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pytest

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import DAY, STEP, WINDOWS, clock
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.check import TRAFFIC, Check
from pytest_prefixguard.trials.child import resume
from pytest_prefixguard.trials.child.first_run import CheckFiles
from pytest_prefixguard.trials.child.isolation import Isolation
from pytest_prefixguard.trials.child.relevance import by_relevance, names_used
from pytest_prefixguard.trials.child.runner import OUTCOMES, Runner
from pytest_prefixguard.trials.protocol import WHOLE_TEST, CheckRecord, Handover, Setup, TestKey
from pytest_prefixguard.trials.results import Sample, Verdict
from pytest_prefixguard.trials.samples import failed_sample

_STILL_SECONDS = 5


class RestartRunner(Runner):
    def __init__(
        self,
        isolation: Isolation,
        tell_parent: Callable[[str], None],
        setup: Setup,
        import_reads: dict[reads.Read, None],
    ) -> None:
        super().__init__(isolation, tell_parent)
        self._import_reads = import_reads
        self._first_moment = setup.day + WINDOWS[0]
        self._lead = (STEP if setup.restart and "clock" in setup.restart.varied else 0) + (
            DAY if setup.restart and "midnight" in setup.restart.varied else 0
        )
        """How far the probe's clock is ahead of the mutating child's."""
        self._moments: dict[int, int] = {}
        self._handovers: dict[int, Handover] = {}
        self._test_reads: dict[reads.Read, None] = {}
        self._moves_freezes = False
        self._is_for_blame = not (setup.restart and setup.restart.is_probe)
        self._names_used: set[str] = set()

    async def run_check(
        self, item: pytest.Item, check: Check
    ) -> tuple[tuple[Prefix, ...], Verdict]:
        known = self._known.get(check.index, Verdict())
        if self._job.whole_tests or check.sharing:
            return await check.render(), known
        if self._job.handovers:
            return await self._resume(item, check), known
        # The rest of the test matters only if a later check does.
        is_last = all(index <= check.index for index in self._known)
        render = (
            check.conversation_check.opening
            if check.conversation_check and is_last
            else check.render
        )
        try:
            with self._at_moment_of(check.index):
                prefixes, sample = await self._render(item, check, render)
        except OUTCOMES as error:
            self._keep(check.index, check.source, failed_sample(error))
            raise
        self._keep(check.index, check.source, sample)
        if render is not check.render:
            pytest.skip("only the first prefix is needed here")
        return prefixes, known

    async def _resume(self, item: pytest.Item, check: Check) -> tuple[Prefix, ...]:
        if check.conversation_check and (handover := self._handovers.get(check.index)):
            files = CheckFiles(self.isolation, check)
            verdict = await resume.second_half(
                check.conversation_check.plan, handover, files, self._normaliser(item)
            )
            self._record.checks[check.index] = CheckRecord(check.source, verdict)
            files.undo()
        if check.index >= max(self._handovers):
            pytest.skip("no later check has a conversation to resume")
        return await check.render()

    def _run_all(self, key: TestKey, item: pytest.Item) -> None:
        self._moments, self._moves_freezes = self._job.moments.get(key, {}), True
        self._handovers = self._job.handovers.get(key, {})
        self._sample(item)
        reached = {index for index, check in self._record.checks.items() if check.sample.prefixes}
        wanted = {WHOLE_TEST} if self._job.whole_tests else self._known.keys()
        if clock.met_freeze and not reached >= wanted and not self._handovers:
            # It may have asserted on its frozen time before the check.
            self._moves_freezes = False
            self.isolation.restore(self._files_before)
            self._sample(item)

    @contextmanager
    def _at_moment_of(self, index: int) -> Iterator[None]:
        """Set the probe's clock to the mutating child's day, so that a date is the same in both."""
        since = self._moments.get(index, self._first_moment)
        moment = since + self._lead if index in self._moments else clock.moment
        if index in self._moments or clock.still_for:
            clock.move_to(moment, still_for=_STILL_SECONDS if clock.still_for else 0)
        with clock.moving_freezes(since if self._moves_freezes else None):
            yield

    def _sample(self, item: pytest.Item) -> None:
        clock.met_freeze = False
        with (
            self._at_moment_of(WHOLE_TEST),
            reads.recording() as self._test_reads,
            names_used(is_wanted=self._is_for_blame) as self._names_used,
        ):
            sample = self._run_once(item)
        if self._job.whole_tests and TRAFFIC in item.stash:
            self._keep(WHOLE_TEST, item.stash[TRAFFIC].source, sample)

    def _keep(self, index: int, source: reads.Place | None, sample: Sample) -> None:
        reads.collect_others()
        earlier = list(self._import_reads)
        earlier = by_relevance(earlier, self._names_used) if self._is_for_blame else earlier
        made = (*earlier, *self._test_reads)
        by_chance = not self.isolation.orders_sets or any(
            read.kind in ("draw", "object-set") and read.library is None for read in made
        )
        sample = replace(sample, reads=made, pid=os.getpid(), may_be_chance=by_chance)
        self._record.checks[index] = CheckRecord(source, sample=sample)
