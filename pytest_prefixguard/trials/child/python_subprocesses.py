"""A Python subprocess of a child is confined and mutated as the child is at that moment."""

import json
import os
import pickle
from contextlib import ExitStack, suppress
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_prefixguard.capture.launches import Launch, before_each_launch
from pytest_prefixguard.mutations import reads, reversal, world
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.sandbox import confinement
from pytest_prefixguard.sandbox.paths import Layout

if TYPE_CHECKING:
    from pytest_prefixguard.trials.protocol import Setup

_VARIABLE = "PREFIXGUARD_WORLD"
_lifetime = ExitStack()


class Subprocesses:
    def __init__(
        self, layout: Layout, setup: "Setup", start: world.World, kernel_helps: bool
    ) -> None:
        self._limits = [astuple(layout), setup.writable, setup.allow_hosts, kernel_helps]
        self._start = start
        self._log, self._read_so_far = _log_of(layout), 0
        self._has_launched = False
        reads.also_collect(self._collect_reads)

    def prepare(self, launch: Launch) -> None:
        self._has_launched = True
        now = self._start._replace(moment=clock.moment, still_for=clock.still_for)
        launch.environment[_VARIABLE] = json.dumps([self._limits, now, reversal.in_force])
        launch.environment["PREFIXGUARD_STARTUP"] = f"{__name__}:start"

    def _collect_reads(self) -> None:
        if self._has_launched:
            with suppress(OSError, EOFError, pickle.UnpicklingError), self._log.open("rb") as log:
                log.seek(self._read_so_far)
                while True:
                    reads.record(pickle.load(log))
                    self._read_so_far = log.tell()


def start() -> None:
    """Runs in the subprocess, before its own code."""
    (folders, *limits), now, reversed_kinds = json.loads(os.environ[_VARIABLE])
    layout = Layout(*folders)
    log = os.open(_log_of(layout), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    world.install(world.World(*now))
    confinement.confine(layout, *limits)
    _lifetime.enter_context(before_each_launch(lambda it: confinement.aim_at_copy(layout, it)))
    _lifetime.enter_context(reads.recording(on_new=lambda read: os.write(log, pickle.dumps(read))))
    reversal.in_force += reversed_kinds


def _log_of(layout: Layout) -> Path:
    """Where subprocesses write down their reads, so that their lines can be blamed."""
    return Path(layout.scratch, "subprocess-reads")
