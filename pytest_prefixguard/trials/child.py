"""A child process: a quiet pytest session whose world is ours from before the first import."""

import os
import random
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.mutations import pid, reads, restart, world
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.clock import DAY, WINDOWS
from pytest_prefixguard.mutations.git.interception import interceptor
from pytest_prefixguard.trials import other_plugins
from pytest_prefixguard.trials.examiner import CHILD
from pytest_prefixguard.trials.line import Line
from pytest_prefixguard.trials.pytest_internals import key_of, tear_down_until
from pytest_prefixguard.trials.records import ChildLost, Orders, Setup, TestRecord
from pytest_prefixguard.trials.runner import RestartRunner, Runner
from pytest_prefixguard.trials.trial_runner import TrialRunner


class _Session:
    def __init__(self, setup: Setup, line: Line, runner: Runner, importing: ExitStack) -> None:
        self._setup = setup
        self._line = line
        self._runner = runner
        self._importing = importing
        self._names_folders = any(_as_argument(file) != file for file in setup.files)
        self._items: list[pytest.Item] = []
        self._collection_errors: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, object, object]:
        other_plugins.silence_options(config, self._setup.number)
        config.args = list(dict.fromkeys(map(_as_argument, self._setup.files)))
        config.stash[CHILD] = self._runner
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Of a folder that stands for a file in the arguments, only that file is wanted."""
        files = (Path(file) for file in self._setup.files)
        if self._names_folders and not any(file.is_relative_to(collection_path) for file in files):
            return True
        return None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)
        self._line.send()

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            self._collection_errors.append(call.excinfo.exconly().strip().splitlines()[-1])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._importing.close()
        other_plugins.prepare_session(session.config)
        keyed = [(key_of(item), item) for item in self._items]
        by_name = {key.by_name: item for key, item in keyed}
        by_position = {key.by_position: item for key, item in keyed}  # for ids that vary
        self._line.send("ready")
        orders: Orders = self._line.receive()
        self._line.follow_parent()
        items = [by_name.get(k.by_name) or by_position.get(k.by_position) for k in orders.tests]
        for key, item, next_item in zip(orders.tests, items, [*items[1:], None], strict=True):
            if item is None:
                record = TestRecord(
                    error="; ".join(["it was not collected", *self._collection_errors])
                )
            else:
                other_plugins.prepare_test(item)
                record = self._runner.record(item, orders.known.get(key, {}))
            if interceptor.router and (trouble := interceptor.router.trouble()):
                self._line.send(ChildLost(f"git could not be mutated: {trouble}"))
                return True
            self._line.send(record)
            tear_down_until(session, next_item)
        self._line.send("done")
        return True


def _as_argument(file: str) -> str:
    """pytest reads `[` and `::` in an argument as the start of a test's id."""
    while "[" in file or "::" in file:
        file = os.path.dirname(file)
    return file


def _be_born(setup: Setup, root: Path, lifetime: ExitStack) -> None:
    born = setup.restart
    moment, still_for = setup.day + WINDOWS[born.window if born else 0], 0
    if born and "clock" in born.varied:
        moment += restart.time_offset(born.process)
    elif born:
        still_for = DAY
    world.install(root, setup.project, moment, still_for, setup.allow_hosts)
    random.seed(setup.number)
    if born:
        restart.shift_addresses(born.process)
        if "pid" not in born.varied:
            lifetime.enter_context(pid.pretending(getpid=os.getppid()))
        for name in sorted(born.varied):
            if born.process % 4 in BUILT_IN[name].restarts:
                lifetime.enter_context(BUILT_IN[name].apply())


def main() -> None:
    root = Path(sys.argv[1])
    line = Line(root)
    setup: Setup = line.receive()
    sys.argv[:] = ["pytest", *setup.args]
    with ExitStack() as lifetime, ExitStack() as importing:
        _be_born(setup, root, lifetime)
        lifetime.enter_context(Capture(Mode.OFFLINE))
        runner: Runner = TrialRunner(root, line.send)
        if setup.restart:
            import_reads = importing.enter_context(reads.recording())
            runner = RestartRunner(root, line.send, import_reads, setup.day + WINDOWS[0])
        end = setup.args.index("--") if "--" in setup.args else len(setup.args)
        own = [f"--basetemp={root / 'pytest'}"]
        own += [option.format(root=root) for option in setup.overrides]
        # We are imported before pytest can rewrite us.
        own += ["-W", "ignore::pytest.PytestAssertRewriteWarning"]
        args = [*setup.args[:end], *own, *setup.args[end:]]
        status = pytest.main(args, [_Session(setup, line, runner, importing), runner])
    sys.exit(status)
