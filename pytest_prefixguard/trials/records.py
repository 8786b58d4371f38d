"""What the parent and its children tell each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.cache.breaks import Break
from pytest_prefixguard.mutations.reads import Place, Read
from pytest_prefixguard.prefix import Difference, Prefix

WHOLE_TEST = -1
"""Stands for what a marked test sends or observes. Other checks count from 0 within a test."""

Position = tuple[int, int]
Span = tuple[Position, Position]
"""From one (line, word) of a prefix to another."""


class ChildLost(Exception):
    """A child could not start, crashed, hung or gave up. The message is written for the user."""


class TestKey(NamedTuple):
    """Unlike a node id, it does not depend on the arguments or on xdist's groups."""

    path: str
    function: str
    name: str
    parameters: tuple[int, ...]

    @property
    def by_name(self) -> tuple[str, str, str]:
        return self.path, self.function, self.name

    @property
    def by_position(self) -> tuple[str, str, tuple[int, ...]]:
        return self.path, self.function, self.parameters


@dataclass(frozen=True)
class Sample:
    """What one render, or one run of a marked test, gave."""

    prefixes: tuple[Prefix, ...] = ()
    error: str = ""
    raised_at: Read | None = None
    reads: tuple[Read, ...] = ()
    pid: int = 0


@dataclass(frozen=True)
class Origin:
    read: Read
    probable: bool = False


@dataclass(frozen=True)
class Finding:
    """One mutation's effect: a difference, or else an error."""

    mutation: str
    when: str
    advice: str
    difference: Difference | None = None
    error: str = ""
    origins: tuple[Origin, ...] = ()
    is_inferred: bool = False
    """Recognised in the text rather than seen to change, so a restart that shows it goes first."""


@dataclass(frozen=True)
class Lapse:
    """The first request of a conversation that would miss the cache, or be refused."""

    fault: Break
    where: str
    turn: int = 0
    others: int = 0
    """How many later requests have a fault too."""
    mutation: str = ""
    """Set where it takes one to show it."""
    origins: tuple[Origin, ...] = ()


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    problem: str = ""
    """Why the check could not be made."""
    untouched: tuple[str, ...] = ()
    """Mutations whose part of the world the code never read."""
    lapse: Lapse | None = None
    example: tuple[str, ...] = ()
    """The input or the conversation that Hypothesis found, and shrank."""

    @property
    def failed(self) -> bool:
        return bool(self.findings or self.problem or self.lapse)


class RestartPlan(NamedTuple):
    processes: int
    varied: frozenset[str]
    """The mutations under which some of the processes start."""


@dataclass
class CheckRecord:
    source: Place | None = None
    """The render, or the marked test."""
    verdict: Verdict = Verdict()
    plan: RestartPlan | None = None
    explained: tuple[Span, ...] = ()
    """The lines that the verdict already accounts for."""
    sample: Sample = Sample()


@dataclass
class TestRecord:
    checks: dict[int, CheckRecord] = field(default_factory=dict)
    error: str = ""
    """Why the test ended early in the child, if it did."""


Verdicts = dict[TestKey, dict[int, Verdict]]


class Restart(NamedTuple):
    process: int
    varied: frozenset[str]
    window: int = 0


@dataclass(frozen=True)
class Setup:
    """All that a child needs before it collects."""

    args: list[str]
    folder: Path
    project: Path
    day: int
    allow_hosts: tuple[str, ...]
    overrides: list[str]
    """Options that go after the user's. `{root}` stands for the child's folder."""
    files: list[str] = field(default_factory=list)
    restart: Restart | None = None
    """None for the child that mutates around each render."""

    @property
    def number(self) -> int:
        """Seeds what differs between children: 0 for the first, and restarts from 1."""
        return self.restart.process + 1 if self.restart else 0


@dataclass(frozen=True)
class Orders:
    tests: list[TestKey]
    known: Verdicts
    """Verdicts to replay, so that a test takes the path that it will take in the parent."""
