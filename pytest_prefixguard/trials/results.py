"""What a run gives, and what is concluded from several."""

from dataclasses import dataclass

from pytest_prefixguard.cache.breaks import Break
from pytest_prefixguard.mutations.reads import Read
from pytest_prefixguard.prefix import Difference, Prefix

Position = tuple[int, int]
Span = tuple[Position, Position]
"""From one (line, word) of a prefix to another."""


@dataclass(frozen=True)
class Sample:
    """What one render, or one run of a marked test, gave."""

    prefixes: tuple[Prefix, ...] = ()
    error: str = ""
    raised_at: Read | None = None
    reads: tuple[Read, ...] = ()
    pid: int = 0
    is_assertion: bool = False
    """The error is one of the test's own assertions, which need not hold under a mutation."""
    may_be_chance: bool = False
    """The code drew at random, so two processes that agree prove little."""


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
