"""The plugin's state for one pytest session, in the user's process or in a child."""

import os
from collections.abc import Sequence

import pytest

from pytest_prefixguard.guard.errors import PrefixChanged, PrefixUnchecked
from pytest_prefixguard.guard.guarded_test import GuardedTest
from pytest_prefixguard.guard.notes import junit_properties
from pytest_prefixguard.guard.settings import session_options
from pytest_prefixguard.guard.verdicts import Unmutated, VerdictBook
from pytest_prefixguard.trials.examiner import CHILD, WATCH
from pytest_prefixguard.trials.pytest_internals import has_own_outcome

_RUNS_NO_TEST = ("collectonly", "setuponly", "setupplan")
_OUR_ERRORS = (PrefixChanged, PrefixUnchecked, pytest.UsageError)


class GuardSession:
    def __init__(
        self,
        config: pytest.Config,
        environ: dict[str, str],
        path: list[str],
        shared: str | None = None,
    ) -> None:
        self._options = session_options(config)
        self._child = config.stash.get(CHILD, None)
        self._book = VerdictBook(config, self._options, environ, path)
        self._search_path = environ.get("PATH", os.defpath)
        self._shared = shared
        self._running: dict[pytest.Item, GuardedTest] = {}
        config.add_cleanup(self._close_all)

    def run_trials(self, session: pytest.Session, items: Sequence[pytest.Item]) -> None:
        """Before any test runs here, so that no fixture of ours holds a port."""
        option = session.config.option
        will_stop = session.testsfailed and not option.continue_on_collection_errors
        if (
            self._child
            or will_stop
            or option.prefixguard_off
            or any(getattr(option, name, False) for name in _RUNS_NO_TEST)
        ):
            return
        if items := [item for item in items if not item.get_closest_marker("skip")]:
            self._book.fill(items, self._shared)

    def guard(self, item: pytest.Item) -> GuardedTest:
        if item not in self._running:
            is_off = item.config.option.prefixguard_off
            examiner = self._child or (Unmutated() if is_off else self._book)
            self._running[item] = GuardedTest(item, self._options, examiner, self._search_path)
        return self._running[item]

    def before_call(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if test := self._running.get(item):
            test.before_call()

    def after_call(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if (test := self._running.get(item)) and not has_own_outcome(item):
            test.after_call()

    def annotate(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        if item not in self._running:
            return
        if call.when == "teardown":
            self._running.pop(item).close()
            if not self._child:
                del item.stash[WATCH]
        elif call.when == "call":
            vars(report)["prefixguard"] = self._running[item].notes
            if not self._child:
                # Each subtest and each rerun reports a call of its own.
                others = [
                    p for p in item.user_properties if not str(p[0]).startswith("prefixguard.")
                ]
                item.user_properties[:] = [*others, *junit_properties(self._running[item].notes)]
            error = call.excinfo
            if error and report.failed and error.errisinstance(_OUR_ERRORS):
                in_test = any(entry.path == item.path for entry in error.traceback)
                if not in_test:  # the marker's failure has no frame worth showing
                    report.longrepr = error.getrepr(style="no", chain=False)

    def _close_all(self) -> None:
        while self._running:
            self._running.popitem()[1].close()
