"""In a Python subprocess of a child: apply the child's mutations, and log each read."""

import json
import os
import pickle
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.capture.launches import Launch, before_each_launch
from pytest_prefixguard.capture.subprocesses.hooks import hooks
from pytest_prefixguard.capture.subprocesses.link import Link
from pytest_prefixguard.mutations import reads, reversal, task_order, world
from pytest_prefixguard.mutations.clock import Setting, clock
from pytest_prefixguard.mutations.git import stalling
from pytest_prefixguard.mutations.git.commands import GitUse
from pytest_prefixguard.sandbox import bytecode, confinement
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.system.files import open_private
from pytest_prefixguard.trials.child.shared_value import SharedValue
from pytest_prefixguard.trials.child.subprocess_tracer import OrderedTrace, TraceOrder

VARIABLE = "PREFIXGUARD_WORLD"
_LEAST_STILL_SECONDS = 20  # a stopped clock must stay stopped until the program's imports are done
_ENTRY_POINT = re.compile(rb"^\s*from (\w+)[\w.]* import \w+$(?=(?s:.*)sys\.exit\()", re.MULTILINE)
_lifetime = ExitStack()


class State(NamedTuple):
    clock: Setting
    reversed_kinds: list[str]
    tools_are_running: bool
    spared: frozenset[reads.Read]
    trace: TraceOrder | None
    recording: int
    """Counts the child's runs and turns. A read is reported again in each of them."""


def log_of(layout: Layout) -> Path:
    """Return the file in which subprocesses log their reads and the tracer's sightings."""
    return Path(layout.scratch, "subprocess-reads")


def shared_state_of(layout: Layout) -> SharedValue[State]:
    return SharedValue(Path(layout.scratch, "subprocess-world"))


class _Follower:
    def __init__(self, layout: Layout, sets_backwards: bool) -> None:
        with open_private(log_of(layout)) as log:
            self._log = os.dup(log.fileno())  # it stays open for as long as the process lives
        self._shared_state, self._trace = shared_state_of(layout), OrderedTrace(self._write)
        self._link = Link.from_environment()
        self._git_times_out = False
        state = self._shared_state.get_if_changed()
        assert state
        self._state = state
        world.install(world.World(state.clock.moment, state.clock.still_for, sets_backwards))
        stalling.install(lambda: self._git_times_out)
        self._reads = _lifetime.enter_context(reads.recording(on_new=self._write))
        _lifetime.enter_context(reads.sparing(lambda read: read in self._state.spared))
        self._set_clock(state.clock)
        self._adopt(state)

    def catch_up(self) -> None:
        if state := self._shared_state.get_if_changed():
            self._adopt(state)

    def before_launch(self, launch: Launch) -> None:
        if self._link and (use := GitUse.of(launch)).runs_git:
            self._git_times_out = self._link.consult(reads.note("git") and not use.only_writes)
            if self._git_times_out:
                launch.once_started = stalling.stall

    def _adopt(self, state: State) -> None:
        earlier, self._state = self._state, state
        if (state.clock, state.recording) != (earlier.clock, earlier.recording):
            self._reads.clear()
            self._set_clock(state.clock)
        reversal.in_force[:] = state.reversed_kinds
        task_order.on_parallel_calls(state.tools_are_running)
        self._trace.follow(state.trace)

    def _set_clock(self, setting: Setting) -> None:
        still_for = setting.still_for and max(setting.still_for, _LEAST_STILL_SECONDS)
        clock.follow(setting._replace(still_for=still_for))

    def _write(self, entry: object) -> None:
        with suppress(OSError):  # a daemon closes all of its files
            os.write(self._log, pickle.dumps(entry))


def start() -> None:
    """Runs before the subprocess's own code."""
    (folders, *limits), sets_backwards = json.loads(os.environ[VARIABLE])
    layout = Layout(*folders)
    bytecode.cache_in(layout.scratch)
    reads.claim_own_packages(layout.project)
    _claim_installed_program()
    follower = _Follower(layout, sets_backwards)
    confinement.confine(layout, *limits)
    _lifetime.enter_context(before_each_launch(lambda it: confinement.aim_at_copy(layout, it)))
    _lifetime.enter_context(before_each_launch(follower.before_launch))
    reads.before_each_read(follower.catch_up)
    hooks.after_answer = follower.catch_up
    hooks.find_sender = lambda: reads.find_sender() or ()


def _claim_installed_program() -> None:
    """Treat a program in site-packages as the project, so that its lines can be blamed."""
    if sys.argv[0] == "-m":
        module = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
        reads.claim_program(module.partition(".")[0])
    elif (script := Path(sys.argv[0])).parent.name in ("bin", "Scripts") and (
        found := _ENTRY_POINT.search(_code_of(script))
    ):
        reads.claim_program(found[1].decode(), launcher=os.path.abspath(script))


def _code_of(script: Path) -> bytes:
    """The start of an installed script. On Windows it is an `.exe` with a zip file at its end."""
    if script.suffix.lower() == ".exe":
        import zipfile

        with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(script) as archive:
            return archive.read("__main__.py").replace(b"\r\n", b"\n")
    elif not script.suffix:
        with suppress(OSError), script.open("rb") as file:
            return file.read(2048)
    return b""
