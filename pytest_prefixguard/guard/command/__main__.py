"""Run the session in silence, and print its result. The one argument is the order, as JSON."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard.guard.command import wording
from pytest_prefixguard.guard.command.order import Order
from pytest_prefixguard.guard.command.ticker import ticking
from pytest_prefixguard.guard.errors import PrefixChanged
from pytest_prefixguard.trials.check import TRAFFIC
from pytest_prefixguard.trials.options import Options

_FOLDER = Path(__file__).parent
_STABLE, _CHANGED, _UNCHECKED, _INTERRUPTED = 0, 1, 2, 130


class _Result:
    """A pytest plugin that keeps what became of the one test."""

    def __init__(self) -> None:
        self.note: dict[str, Any] = {}
        self.options = Options()
        self.error: BaseException | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self.error = self.error or (call.excinfo.value if call.excinfo else None)
        if TRAFFIC in item.stash:
            self.options = item.stash[TRAFFIC].options

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for note in getattr(report, "prefixguard", ()):
            self.note = note


def _pytest_arguments(order: Order) -> list[str]:
    """None of the user's pytest settings, conftest files and plugins is loaded."""
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return [
        *("-p", "pytest_prefixguard.plugin", "-p", "no:cacheprovider", "-c", os.devnull),
        *("--noconftest", "--assert=plain", "--import-mode=importlib", "--tb=no"),
        *(f"--rootdir={Path.cwd()}", f"--confcutdir={_FOLDER}"),
        *order.flags,
        str(_FOLDER / "check.py"),
    ]


def main() -> int:
    order, result, errors = Order(**json.loads(sys.argv[1])), _Result(), io.StringIO()
    order.export()
    with ticking(), redirect_stdout(io.StringIO()), redirect_stderr(errors):
        status = pytest.main(_pytest_arguments(order), [result])
    if status == pytest.ExitCode.INTERRUPTED:
        return _INTERRUPTED
    if not result.note and not result.error:
        print(wording.wrong_call(errors.getvalue()), file=sys.stderr)
        return _UNCHECKED
    problem = str(result.error) if result.error else wording.lack_of_prefix(result.note)
    code = _CHANGED if isinstance(result.error, PrefixChanged) else _UNCHECKED * bool(problem)
    verdict = {_STABLE: "stable", _CHANGED: "changed", _UNCHECKED: "unchecked"}[code]
    lines = wording.report(verdict, problem, result.note, result.options, order)
    with suppress(BrokenPipeError), open(os.dup(1), "w", errors="backslashreplace") as output:
        print(*lines, sep="\n", file=output)
    return code


if __name__ == "__main__":
    sys.exit(main())
