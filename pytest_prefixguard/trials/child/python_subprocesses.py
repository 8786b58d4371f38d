"""A Python subprocess of a child is confined and mutated as the child is, for as long as it runs.

This is the child's side. `inside_subprocess.py` is the other.
"""

import json
import pickle
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.capture.subprocess_entry import STARTUP_VARIABLE
from pytest_prefixguard.capture.subprocesses.hooks import hooks
from pytest_prefixguard.mutations import reads, reversal, task_order, world
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.git.state import git_state
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.trials.child import inside_subprocess, subprocess_tracer
from pytest_prefixguard.trials.child.inside_subprocess import State, log_of, shared_state_of
from pytest_prefixguard.trials.protocol import Setup


class Subprocesses:
    def __init__(
        self,
        layout: Layout,
        setup: Setup,
        start: world.World,
        kernel_helps: bool,
        unwatched: Callable[[], AbstractContextManager[None]],
    ) -> None:
        limits = [astuple(layout), setup.writable, setup.allow_hosts, kernel_helps]
        self._settings = json.dumps([limits, start.sets_backwards])
        self._git_folder = str(Path(layout.in_copy(layout.project), ".git"))
        self._log, self._read_so_far = log_of(layout), 0
        self._unwatched = unwatched
        with unwatched():
            self._shared_state = shared_state_of(layout)
        self._has_launched = False
        self._running: list[subprocess.Popen[Any]] = []
        self._known_reads: dict[reads.Read, None] = {}
        self._recordings = 0
        reads.also_collect(self._collect)
        reads.before_each_recording(self._begin_recording)
        hooks.after_answer, hooks.answer_question = self._post, self._before_git

    def prepare(self, launch: Launch) -> None:
        self._has_launched = True
        self._post()
        launch.environment[inside_subprocess.VARIABLE] = self._settings
        launch.environment[STARTUP_VARIABLE] = f"{inside_subprocess.__name__}:start"
        launch.once_started = launch.once_started or self._running.append

    def _post(self) -> None:
        state = State(
            clock.setting,
            list(reversal.in_force),
            task_order.tools_are_running(),
            frozenset(filter(reads.is_spared, list(self._known_reads))),
            subprocess_tracer.current_order(),
            self._recordings,
        )
        with self._unwatched():
            self._shared_state.set(state)

    def _begin_recording(self) -> None:
        """Tell the subprocesses about the mutations that were just applied for a run or a turn."""
        self._recordings += 1
        if self._has_launched:
            self._post()
        self._running[:] = [process for process in self._running if process.poll() is None]
        if self._running:  # it may read the repository without our seeing that
            git_state.before_reading(self._git_folder)

    def _before_git(self, sees_mutations: bool) -> bool:
        """A subprocess is about to run git. Returns whether that is to time out."""
        if sees_mutations:
            git_state.before_reading(self._git_folder)
        else:
            git_state.undo_changes()
        return sees_mutations and git_state.is_under("git-timeout")

    def _collect(self) -> None:
        if not self._has_launched:
            return
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._log.open("rb") as log:
            log.seek(self._read_so_far)
            while True:
                entry = pickle.load(log)
                self._read_so_far = log.tell()
                if isinstance(entry, reads.Read):
                    self._known_reads[entry] = None
                    reads.record(entry)
                else:
                    subprocess_tracer.report(*entry)
