"""Run guarded tests, as often as their checks need, and record what they give."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pytest

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.replay import RecordedResponse
from pytest_prefixguard.mutations.git.state import git_state
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.check import TRAFFIC, Check, Render
from pytest_prefixguard.trials.child.isolation import Isolation
from pytest_prefixguard.trials.fixture_scopes import WideFixtures
from pytest_prefixguard.trials.protocol import CLEANING_UP, WORKING, Job, TestKey, TestRecord
from pytest_prefixguard.trials.pytest_internals import run_unreported, tear_down_until
from pytest_prefixguard.trials.results import Sample, Verdict
from pytest_prefixguard.trials.samples import Normaliser, describe, failed_sample

OUTCOMES = (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception)


class Runner:
    """A pytest plugin, and the checker of the tests that it runs."""

    def __init__(self, isolation: Isolation, tell_parent: Callable[[str], None]) -> None:
        self.isolation = isolation
        self.fixtures = WideFixtures()
        vars(self.fixtures)["after_setup"] = self._keep_files
        self._tell_parent = tell_parent
        self._job = Job([], whole_tests=False)
        self._record = TestRecord()
        self._known: dict[int, Verdict] = {}
        self._responses: Sequence[RecordedResponse] = ()
        self._error: BaseException | None = None
        self._error_output = ""
        self._files_before = isolation.checkpoint()
        """What each run of the current test starts from."""

    @contextmanager
    def running_job(self, job: Job) -> Iterator[None]:
        """Run a job. Only marked tests keep their writes, as they have in the user's own tree."""
        self._job, before = job, self.isolation.checkpoint()
        yield
        if not job.whole_tests:  # a later job may run these tests again
            self.isolation.restore(before)

    def record(self, key: TestKey, item: pytest.Item) -> TestRecord:
        self._record, self._known = TestRecord(), dict(self._job.known.get(key, {}))
        self._responses = self._job.responses.get(key, ())
        self._keep_files()
        self._run_all(key, item)
        return self._record

    def tear_down(self, session: pytest.Session, next_item: pytest.Item | None) -> None:
        self._tell_parent(CLEANING_UP)
        tear_down_until(session, next_item)
        self._tell_parent(WORKING)

    def whole_test(self, item: pytest.Item) -> Verdict:
        return Verdict()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool:
        run_unreported(item)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        self._tell_parent(CLEANING_UP)
        try:
            return (yield)
        finally:
            self._tell_parent(WORKING)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and call.when != "teardown":
            self._error = error = call.excinfo.value
            self._error_output = f"{error}\n{getattr(error, 'stderr', '')}\n{report.capstderr}"
        return report

    def _run_all(self, key: TestKey, item: pytest.Item) -> None:
        raise NotImplementedError

    def _keep_files(self) -> None:
        self._files_before = self.isolation.checkpoint()

    def _heartbeat(self) -> None:
        self._tell_parent(WORKING)

    def _normaliser(self, item: pytest.Item) -> Normaliser:
        return Normaliser(self.isolation.layout, item.name)

    def _run_once(self, item: pytest.Item) -> Sample:
        self._heartbeat()
        self._error = None
        git_state.begin_run()
        if isinstance(getattr(item.config.option, "randomly_seed", None), int):
            item.config.option.randomly_seed += 1  # else every run would draw the same numbers
        with Capture(Mode.OFFLINE, replay=self._responses):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        traffic = item.stash.get(TRAFFIC, None)
        heads = self._normaliser(item)(traffic.heads(), traffic.options) if traffic else ()
        return self._sample_of_run(heads)

    def _sample_of_run(self, heads: tuple[Prefix, ...]) -> Sample:
        if self._error is None:
            return Sample(heads, "" if heads else "the test sent no tools or system prompt")
        advice = self.isolation.advice_on_refusals(self._error_output)
        self._record.error = self._record.error or describe(self._error) + advice
        sample = failed_sample(self._error, heads)
        # Its assertions need not hold under a mutation, but what it sent still counts.
        is_assertion = isinstance(self._error, AssertionError | pytest.fail.Exception)
        return replace(sample, is_assertion=True) if heads and is_assertion else sample

    async def _render(
        self, item: pytest.Item, check: Check, render: Render
    ) -> tuple[tuple[Prefix, ...], Sample]:
        self._heartbeat()
        prefixes = await render()
        return prefixes, Sample(self._normaliser(item)(prefixes, check.options))
