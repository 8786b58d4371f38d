"""Inside a child: run guarded tests, as often as their checks need, and record what they give."""

import os
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.git.interception import interceptor
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.examiner import WATCH, Check, Render
from pytest_prefixguard.trials.pytest_internals import run_unreported
from pytest_prefixguard.trials.records import (
    WHOLE_TEST,
    CheckRecord,
    Sample,
    TestRecord,
    Verdict,
)
from pytest_prefixguard.trials.samples import Normaliser, describe, failed_sample

OUTCOMES = (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception)
_STILL_SECONDS = 5


class Runner:
    """A pytest plugin, and the examiner of the tests that it runs."""

    def __init__(self, root: Path, heartbeat: Callable[[], None]) -> None:
        self._root = root
        self._heartbeat = heartbeat
        self._record = TestRecord()
        self._known: dict[int, Verdict] = {}
        self._error: BaseException | None = None

    def record(self, item: pytest.Item, known: dict[int, Verdict]) -> TestRecord:
        self._record, self._known = TestRecord(), dict(known)
        self._run_all(item)
        return self._record

    def whole_test(self, item: pytest.Item) -> Verdict:
        return Verdict()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool:
        run_unreported(item)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, object, object]:
        report = yield
        if call.excinfo and call.when != "teardown":
            self._error = call.excinfo.value
        return report

    def _run_all(self, item: pytest.Item) -> None:
        raise NotImplementedError

    def _run_once(self, item: pytest.Item) -> Sample:
        self._heartbeat()
        self._error = None
        interceptor.forget_repositories()
        if isinstance(getattr(item.config.option, "randomly_seed", None), int):
            item.config.option.randomly_seed += 1  # else every run would draw the same numbers
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        watch = item.stash.get(WATCH, None)
        heads = Normaliser(self._root, item.name)(watch.heads(), watch.options) if watch else ()
        return self._sample_of_run(heads)

    def _sample_of_run(self, heads: tuple[Prefix, ...]) -> Sample:
        if self._error is None:
            return Sample(heads, "" if heads else "the test sent no tools or system prompt")
        self._record.error = self._record.error or describe(self._error)
        # Its assertions were written for its usual world and replies; what it sent still counts.
        if heads and isinstance(self._error, AssertionError | pytest.fail.Exception):
            return Sample(heads)
        return failed_sample(self._error, heads)

    async def _render(
        self, item: pytest.Item, check: Check, render: Render
    ) -> tuple[tuple[Prefix, ...], Sample]:
        self._heartbeat()
        prefixes = await render()
        return prefixes, Sample(Normaliser(self._root, item.name)(prefixes, check.options))


class RestartRunner(Runner):
    """Renders each check once, in the world into which this process was born."""

    def __init__(
        self,
        root: Path,
        heartbeat: Callable[[], None],
        import_reads: dict[reads.Read, None],
        first_moment: int,
    ) -> None:
        super().__init__(root, heartbeat)
        self._import_reads = import_reads
        self._first_moment = first_moment
        self._test_reads: dict[reads.Read, None] = {}
        self._sent: dict[Prefix, Prefix] = {}

    async def examine(self, item: pytest.Item, check: Check) -> tuple[tuple[Prefix, ...], Verdict]:
        # The rest of the test matters only if a later check does.
        is_last = all(0 <= index <= check.index for index in self._known)
        render = check.talk.opening if check.talk and is_last else check.render
        try:
            prefixes, sample = await self._render(item, check, render)
        except OUTCOMES as error:
            self._keep(check.index, check.source, failed_sample(error))
            raise
        self._keep(check.index, check.source, sample)
        if render is not check.render:
            pytest.skip("only the first prefix is needed here")
        return prefixes, self._known.get(check.index, Verdict())

    def _run_all(self, item: pytest.Item) -> None:
        if clock.still_for:
            clock.move_to(clock.moment, still_for=_STILL_SECONDS)
        with clock.moving_freezes(self._first_moment):
            self._sample(item)
        reached = {index for index, check in self._record.checks.items() if check.sample.prefixes}
        if clock.met_freeze and not reached >= self._known.keys():
            self._sample(item)  # it may have asserted on its frozen time before the check

    def _sample(self, item: pytest.Item) -> None:
        clock.met_freeze = False
        with reads.recording() as self._test_reads:
            sample = self._run_once(item)
        if WHOLE_TEST in self._known and WATCH in item.stash:
            self._keep(WHOLE_TEST, item.stash[WATCH].source, sample)

    def _keep(self, index: int, source: reads.Place | None, sample: Sample) -> None:
        # One object for equal prefixes, which the pickler then sends only once.
        prefixes = tuple(self._sent.setdefault(prefix, prefix) for prefix in sample.prefixes)
        made = (*self._import_reads, *self._test_reads)
        sample = replace(sample, prefixes=prefixes, reads=made, pid=os.getpid())
        self._record.checks[index] = CheckRecord(source, sample=sample)
