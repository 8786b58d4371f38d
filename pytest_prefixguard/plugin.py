"""pytest's hooks. The rest of the package is imported only when a test or a setting needs it."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_prefixguard.option_table import OPTIONS, SESSION_KEYS

if TYPE_CHECKING:
    from pytest_prefixguard.guard.fixture import PrefixGuard
    from pytest_prefixguard.guard.session import GuardSession

_SWITCHES = {
    "all": "guard every test that sends a model request, marked or not",
    "off": "skip the mutated runs, for a quick local loop",
}
_START = pytest.StashKey[dict[str, Any]]()
_SESSION: pytest.StashKey[GuardSession] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("prefixguard", "prompt prefix stability")
    for name, option in OPTIONS.items():
        if name in SESSION_KEYS:
            flag = f"--prefixguard-{name.replace('_', '-')}"
            purpose = option.help + "; may be repeated" * option.adds_up
            group.addoption(flag, action="append", metavar=option.metavar, help=purpose)
    for flag, purpose in _SWITCHES.items():
        group.addoption(f"--prefixguard-{flag}", action="store_true", help=purpose)
    group.addoption("--prefixguard-report", metavar="FILE", help="write each check there, as JSON")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    # Taken before the user's imports: a run id that they export must not reach every child.
    _start(early_config)
    return (yield)


def _start(config: pytest.Config) -> dict[str, Any]:
    return config.stash.setdefault(_START, {"environ": dict(os.environ), "path": list(sys.path)})


def _session(config: pytest.Config) -> GuardSession:
    if _SESSION not in config.stash:
        from pytest_prefixguard.guard.session import GuardSession

        start = getattr(config, "workerinput", {}).get("prefixguard") or _start(config)
        config.stash[_SESSION] = GuardSession(config, **start)
    return config.stash[_SESSION]


def _is_guarded(item: pytest.Item) -> bool:
    if item.config.getoption("prefixguard_all") and isinstance(item, pytest.Function):
        return True
    return "prefixguard" in getattr(item, "fixturenames", ()) or bool(
        item.get_closest_marker("prefixguard")
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "prefixguard(**options): fail if the tools or system prompt that this test sends "
        "change with the clock, git, the process or the like",
    )
    config.pluginmanager.register(_Summary(config))
    if config.option.prefixguard_report:
        from pytest_prefixguard.guard.ci_reports import check_report_path

        check_report_path(config)
    from pytest_prefixguard.config import find_pyproject

    pyproject = find_pyproject(config.rootpath)
    has_flags = any(config.getoption(f"prefixguard_{name}") for name in SESSION_KEYS)
    if has_flags or (pyproject and b"tool.prefixguard" in pyproject.read_bytes()):
        _session(config)  # reports bad settings now, as a usage error


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Under xdist, workers share the controller's start and a private folder for verdicts."""
    from tempfile import TemporaryDirectory

    start = _start(node.config)
    if "shared" not in start:
        folder = TemporaryDirectory(prefix="prefixguard-", ignore_cleanup_errors=True)
        node.config.add_cleanup(folder.cleanup)
        start["shared"] = folder.name
    node.workerinput["prefixguard"] = start


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    if guarded := [item for item in session.items if _is_guarded(item)]:
        with _session(session.config).running(session, guarded):
            return (yield)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    if _is_guarded(item):
        _session(item.config).guard(item)
    return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    if session := item.config.stash.get(_SESSION, None):
        session.before_call(item)
    yield
    if session := item.config.stash.get(_SESSION, None):
        session.after_call(item)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if session := item.config.stash.get(_SESSION, None):
        session.annotate(item, call, report)
    return report


@pytest.fixture
def prefixguard(request: pytest.FixtureRequest) -> PrefixGuard:
    """Check that a prompt prefix stays the same while the world changes around it."""
    return _session(request.config).fixture(request)


class _Summary:
    """Gathers from reports, which reach the controller under xdist too."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._notes: dict[str, list[dict[str, Any]]] = {}
        self._closing_lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if notes := getattr(report, "prefixguard", None):
            self._notes[report.nodeid] = notes

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = self._config
        if hasattr(config, "workerinput") or config.option.collectonly:
            return
        on_github = os.environ.get("GITHUB_ACTIONS") or os.environ.get("GITHUB_STEP_SUMMARY")
        if config.option.prefixguard_report or (self._notes and on_github):
            from pytest_prefixguard.guard.ci_reports import publish

            try:
                self._closing_lines = publish(self._notes, config)
            except OSError as error:
                self._closing_lines = [f"prefixguard cannot write its report: {error}"]
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._notes:
            from pytest_prefixguard.guard.summary import summary_lines

            terminalreporter.write_sep("=", "prefixguard")
            for line in summary_lines(self._notes, verbose=terminalreporter.verbosity > 0):
                terminalreporter.write_line(line)
        if self._config.option.prefixguard_off:
            terminalreporter.write_line(
                "--prefixguard-off: no mutation ran, so no prefix is known to be stable"
            )
        for line in self._closing_lines:
            terminalreporter.write_line(line)
