"""A child process: a quiet pytest session, patched for mutations before the first import."""

import atexit
import gc
import os
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from pytest_prefixguard.mutations import date_command, reads
from pytest_prefixguard.mutations.git.state import git_state
from pytest_prefixguard.system.files import remove_tree
from pytest_prefixguard.trials.check import CHILD
from pytest_prefixguard.trials.child import other_plugins
from pytest_prefixguard.trials.child.ipc import Connection
from pytest_prefixguard.trials.child.isolation import Isolation
from pytest_prefixguard.trials.child.mutation_runner import MutationRunner
from pytest_prefixguard.trials.child.restart_runner import RestartRunner
from pytest_prefixguard.trials.child.runner import Runner
from pytest_prefixguard.trials.protocol import (
    CLEANING_UP,
    READY,
    STOP,
    ChildLost,
    Job,
    Setup,
    TestRecord,
)
from pytest_prefixguard.trials.pytest_internals import key_of, skip_rewriting_plugins


class _Session:
    def __init__(
        self, setup: Setup, parent: Connection, runner: Runner, importing: ExitStack
    ) -> None:
        self._setup, self._parent, self._runner, self._importing = setup, parent, runner, importing
        self._files = list(map(runner.isolation.layout.moved, setup.files))
        self._items: dict[tuple[object, ...], pytest.Item] = {}
        self._collection_errors: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, object, object]:
        other_plugins.silence_options(config, self._setup.number)
        config.args = list(dict.fromkeys(map(_as_argument, self._files)))
        config.stash[CHILD] = self._runner
        if self._setup.worker_input:  # fixtures name their databases after the worker
            config.workerinput, config.workeroutput = self._setup.worker_input, {}
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Of a folder that stands for a file in the arguments, only that file is wanted."""
        if all(_as_argument(file) == file for file in self._files):
            return None
        return not any(Path(file).is_relative_to(collection_path) for file in self._files) or None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items |= dict.fromkeys(key_of(item).ways_to_match(), item)
        self._parent.send()

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            self._collection_errors.append(call.excinfo.exconly().strip().splitlines()[-1])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._importing.close()
        other_plugins.prepare_session(session.config)
        while True:
            self._parent.send(READY)
            if (job := self._parent.receive()) == STOP or not self._run(session, job):
                return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._parent.send(CLEANING_UP)
        return (yield)

    def _run(self, session: pytest.Session, job: Job) -> bool:
        """Returns whether this child can go on."""
        matches = ((self._items.get(way) for way in key.ways_to_match()) for key in job.tests)
        items = [next(filter(None, each), None) for each in matches]
        with self._runner.running_job(job):
            for key, item, next_item in zip(job.tests, items, [*items[1:], None], strict=True):
                if item is None:
                    error = "; ".join(["it was not collected", *self._collection_errors])
                    record = TestRecord(error=error + self._runner.isolation.advice_on_refusals(""))
                else:
                    other_plugins.prepare_test(item)
                    record = self._runner.record(key, item)
                if trouble := _trouble_with_mutations():
                    self._parent.send(ChildLost(trouble))
                    return False
                self._parent.send(record)
                self._runner.tear_down(session, next_item)
        return True


def _trouble_with_mutations() -> str:
    """Why the last test's runs prove nothing, if so."""
    if date_command.unmoved:
        return (
            f"on Windows the clock cannot be moved for the command `{date_command.unmoved[0]}`; "
            "read the time in Python, or mock the command"
        )
    return git_state.trouble and f"git could not be mutated: {git_state.trouble}"


def _as_argument(file: str) -> str:
    """Return a path as an argument for pytest, which reads `[` and `::` as part of a test id."""
    while "[" in file or "::" in file:
        file = os.path.dirname(file)
    return file


def _pytest_arguments(setup: Setup, isolation: Isolation) -> list[str]:
    layout = isolation.layout
    args = [layout.with_project_moved(arg) for arg in setup.args]
    own = [f"--basetemp={layout.scratch}/pytest", f"--rootdir={layout.moved(str(setup.root))}"]
    own += [option.format(scratch=layout.scratch) for option in setup.overrides]
    own += ["-W", "ignore::pytest.PytestAssertRewriteWarning"]  # we were imported before pytest
    end = args.index("--") if "--" in args else len(args)
    sys.argv[:] = ["pytest", *args]
    return [*args[:end], *own, *args[end:]]


def main(scratch: str) -> None:
    parent = Connection()
    setup: Setup = parent.first_message()
    lifetime, importing = ExitStack(), ExitStack()
    try:
        isolation = Isolation(setup, scratch, lifetime)
    except OSError as error:
        parent.send(ChildLost(f"the project could not be copied for mutated runs: {error}"))
        return
    parent.listen()
    # Imports make little garbage, and collecting during them takes a fifth of their time.
    importing.callback(gc.enable)
    importing.callback(gc.freeze)
    runner: Runner = MutationRunner(isolation, parent.send)
    if setup.restart:
        import_reads = importing.enter_context(reads.recording())
        runner = RestartRunner(isolation, parent.send, setup, import_reads)
    # The parent has stored no rewritten plugin, so each child would compile them all again.
    if sys.flags.dont_write_bytecode:
        skip_rewriting_plugins()
    try:
        plugins = [_Session(setup, parent, runner, importing), runner, runner.fixtures]
        status = pytest.main(_pytest_arguments(setup, isolation), plugins)
    finally:
        parent.send(CLEANING_UP)
        atexit._run_exitfuncs()
        if parent.is_orphan:
            parent.end_process_group()
    with isolation.unwatched():  # children remove their copies side by side, which is quicker
        remove_tree(isolation.layout.copy)
    sys.stdout.flush()
    os._exit(status)  # without freeing each module, or waiting for a thread that a test left
