"""Hold back the reports of a marked test until its children have given their verdict.

Children replay what the test's own run was answered, so they run after it. They also wait until
its fixtures are torn down, since they set up the same ones. This needs private parts of pluggy
and xdist, and they are all used here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import pytest

_HELD_HOOKS = ("pytest_runtest_logreport", "pytest_runtest_logfinish")


class HeldReports:
    def __init__(self, config: pytest.Config) -> None:
        self.items: dict[str, pytest.Item] = {}
        self._calls: dict[str, list[tuple[Any, ...]]] = {}
        self._manager = cast(Any, config.pluginmanager)
        self._call_hook = self._manager._inner_hookexec
        self._manager._inner_hookexec = self._call_or_hold

    def hold(self, item: pytest.Item) -> None:
        """Hold back the test's reports, from the next one on."""
        self.items[item.nodeid], self._calls[item.nodeid] = item, []

    def reports_of(self, item: pytest.Item) -> list[pytest.TestReport]:
        return [call[2]["report"] for call in self._calls[item.nodeid] if "report" in call[2]]

    def release(self, item: pytest.Item) -> None:
        del self.items[item.nodeid]
        with self._as_current_item(item):
            for call in self._calls.pop(item.nodeid):
                self._call_hook(*call)

    def _call_or_hold(self, name: str, hooks: Any, arguments: Any, first_result: bool) -> Any:
        if self._calls and name in _HELD_HOOKS:
            nodeid = arguments.get("nodeid") or arguments["report"].nodeid
            if nodeid in self._calls:
                self._calls[nodeid].append((name, hooks, arguments, first_result))
                return []
        return self._call_hook(name, hooks, arguments, first_result)

    @contextmanager
    def _as_current_item(self, item: pytest.Item) -> Iterator[None]:
        """Make the item look like the running test.

        An xdist worker expects each report to be of the test that it is running.
        """
        plugins = self._manager.get_plugins() if hasattr(item.config, "workerinput") else ()
        worker = next((each for each in plugins if type(each).__name__ == "WorkerInteractor"), None)
        if worker is None or item.session.items[worker.item_index] is item:
            yield
            return
        current, worker.item_index = worker.item_index, item.session.items.index(item)
        try:
            yield
        finally:
            worker.item_index = current


def amend(item: pytest.Item, report: pytest.TestReport, judge: Callable[[], None]) -> Any:
    """Give a passed call the outcome of `judge`, as if that had run at the end of the test."""
    call = pytest.CallInfo.from_call(
        judge, "call", reraise=(pytest.exit.Exception, KeyboardInterrupt)
    )
    if call.excinfo:
        manager = item.config.pluginmanager
        # Other plugins may look for the test's fixtures, which are gone.
        own = [manager.get_plugin(name) for name in ("runner", "skipping")]
        others = [plugin for plugin in manager.get_plugins() if plugin not in own]
        failed = manager.subset_hook_caller("pytest_runtest_makereport", others)(
            item=item, call=call
        )
        report.outcome, report.longrepr = failed.outcome, failed.longrepr
        vars(report).pop("wasxfail", None)
        vars(report).update({"wasxfail": failed.wasxfail} if hasattr(failed, "wasxfail") else {})
    return call
