"""What the parent and its children send each other.

The parent sends a `Setup`, and the child answers `READY` once it has collected its tests. For
each `Job` the child then sends one `TestRecord` for each test, and `READY` again. `STOP` ends it.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_prefixguard.capture.replay import RecordedResponse
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.reads import Place
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.sandbox.archive import Entry
from pytest_prefixguard.sandbox.folder_changes import Change
from pytest_prefixguard.sandbox.snapshot import Snapshot
from pytest_prefixguard.trials.conversation import Conversation, Paused
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.results import Sample, Span, Verdict
from pytest_prefixguard.trials.samples import Normaliser

GREETING = b"prefixguard child\n"
READY, STOP = "ready", "stop"
WORKING = "working"
"""A heartbeat, after which the time limit starts again."""
CLEANING_UP = "cleaning up"
"""No time limit applies until the child's next message."""
GRACE_SECONDS = 5
"""How long an interrupted child may take to begin its clean-up."""

WHOLE_TEST = -1
"""Stands for what a marked test sends or observes. Other checks count from 0 within a test."""


class ChildLost(Exception):
    """A child could not start, crashed, hung or gave up. The message is written for the user."""


class TestKey(NamedTuple):
    """Identifies a test across processes.

    Unlike a node id, it does not depend on the arguments or on xdist's groups.
    """

    path: str
    function: str
    name: str
    positions: tuple[int, ...]
    values: str
    """The parameters, if they are plain data."""

    def ways_to_match(self) -> list[tuple[object, ...]]:
        """Return keys by which to find this test in another process, the surest first.

        Parameters may come from a set, or differ in each process.
        """
        ways = [(self.name, self.values), (self.values,), (self.name,), (self.positions,)]
        return [
            (self.path, self.function, number, *way) for number, way in enumerate(ways) if way[0]
        ]


Verdicts = dict[TestKey, dict[int, Verdict]]


class RestartPlan(NamedTuple):
    processes: int
    varied: frozenset[str]
    """The mutations with which every second process starts."""


_ALWAYS_VARIED = {name for name, m in BUILT_IN.items() if m.default and m.from_start} | {"clock"}


def varied_from_start(options: Options) -> frozenset[str]:
    chosen = {mutation.name for mutation in options.active if mutation.from_start}
    return frozenset((_ALWAYS_VARIED | chosen) - options.skip.keys())


def plan_for(options: Options) -> RestartPlan | None:
    if not options.uses("restart"):
        return None
    return RestartPlan(max(options.restarts, 2), varied_from_start(options))


class Restart(NamedTuple):
    process: int
    varied: frozenset[str]
    window: int = 0
    is_probe: bool = False
    """It is compared with the mutating child, which stands for process 0."""

    @property
    def is_mutated(self) -> bool:
        return self.process % 2 == 1


@dataclass(frozen=True)
class Setup:
    """All that a child needs before it collects."""

    args: list[str]
    folder: Path
    """Where pytest was started."""
    root: Path
    snapshot: Snapshot
    day: int
    allow_hosts: tuple[str, ...]
    overrides: list[str]
    """Options that go after the user's. `{scratch}` stands for the child's folder."""
    worker_input: dict[str, Any] | None = None
    """What xdist tells the worker that is this child's parent."""
    https_ban: int | None = None
    """A descriptor that the child inherits. See `kernel.https_ban`."""
    files: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    restart: Restart | None = None
    """None for the child that mutates around each render."""
    parent_pid: int = field(default_factory=os.getpid)
    """On Windows, a child's `os.getppid()` may be that of a launcher of its own."""

    @property
    def number(self) -> int:
        """Seeds what differs between children: 0 for the mutating one, and restarts from 1."""
        restart = self.restart
        return 0 if restart is None else 1 if restart.is_probe else restart.process + 2


class Handover(NamedTuple):
    """All that a new process needs to resume a conversation."""

    paused: Paused
    moment: int
    varied: frozenset[str]
    """The mutations with which that process must start."""
    normaliser: Normaliser
    """That of the first process, whose paths the stored history may hold."""
    temporary_files: dict[str, list[Change]]
    copied_files: dict[str, Entry | None]
    """What was written or removed in the project and the home folder, by the user's own paths."""


@dataclass(frozen=True)
class Job:
    tests: list[TestKey]
    whole_tests: bool
    """Judge what each test sends and observes, rather than its calls of the fixture."""
    known: Verdicts = field(default_factory=dict)
    """Verdicts to repeat, so that a test takes the path that it takes in the parent."""
    responses: dict[TestKey, list[RecordedResponse]] = field(default_factory=dict)
    """What each test's own run was answered."""
    moments: dict[TestKey, dict[int, int]] = field(default_factory=dict)
    """For the probe: when the mutating child began each test and each check."""
    handovers: dict[TestKey, dict[int, Handover]] = field(default_factory=dict)
    """If there are any, the job is to resume these conversations."""


@dataclass
class CheckRecord:
    source: Place | None = None
    """The render, or the marked test."""
    verdict: Verdict = field(default_factory=Verdict)
    plan: RestartPlan | None = None
    explained: tuple[Span, ...] = ()
    """The lines that the verdict already accounts for."""
    sample: Sample = field(default_factory=Sample)
    """What the first run gave."""
    accepts_late_changes: bool = False
    """Set by `stable_across="turns"`: only a change ahead of most of the shared text counts."""
    handover: Handover | None = None


@dataclass
class FirstRun:
    """A check's first render or conversation, for a parent that must not repeat it."""

    side_effect: str = ""
    """What it did after a fake reply, such as "writes notes.txt". Empty if it is safe to repeat."""
    prefixes: tuple[Prefix, ...] = ()
    conversation: Conversation | None = None
    files: dict[str, list[Change]] = field(default_factory=dict)
    """What it wrote or removed in the test's temporary folders, by the folder's name."""


@dataclass
class TestRecord:
    checks: dict[int, CheckRecord] = field(default_factory=dict)
    first_runs: dict[int, FirstRun] = field(default_factory=dict)
    moments: dict[int, int] = field(default_factory=dict)
    error: str = ""
    """Why the test ended early in the child, if it did."""
