"""What a run gives, and what is concluded from several."""

from dataclasses import dataclass
from typing import NamedTuple

from pytest_prefixguard.cache.miss import Miss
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
    """One fault: a miss, or else an error that a mutation provoked."""

    mutation: str = ""
    """The mutation that causes the fault. Empty if the fault shows without one."""
    when: str = ""
    """Completes the sentence "the system prompt changes ..."."""
    miss: Miss | None = None
    error: str = ""
    origins: tuple[Origin, ...] = ()
    position: "RunPosition | None" = None
    """Set for a miss within one run of requests."""

    @property
    def difference(self) -> Difference | None:
        return self.miss.difference if self.miss else None

    @property
    def tokens_lost(self) -> int:
        return self.miss.tokens_lost if self.miss else 0


class RunPosition(NamedTuple):
    request: int
    earlier: int
    where: str
    """Such as "turn 2 (request 3)"."""
    turn: int = 0
    others: int = 0
    """How many later requests have a fault too."""


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    """What differs between runs."""
    problem: str = ""
    """Why the check could not be made."""
    untouched: tuple[str, ...] = ()
    """The mutations that changed nothing that the code read."""
    stopped_early: bool = False
    """The runs were slow, so no further mutation was tried after one had failed."""
    in_run: Finding | None = None
    """The costliest fault among the requests of one run, such as a conversation."""
    remarks: tuple[str, ...] = ()
    """What the user should know of a check that passes, such as a mutation that did not apply."""
    accepted: tuple[tuple[str, Miss], ...] = ()
    """The accepted misses of conversations that ran only in a child, each with its kind."""
    example: tuple[str, ...] = ()
    """The input or the conversation that Hypothesis found, and shrank."""

    @property
    def by_cost(self) -> list[Finding]:
        """Return the findings, the costliest first.

        A mutation that explains the run's own fault goes ahead of it.
        """
        # Values of different lengths at one place lose about the same, and keep their order.
        most = max((each.tokens_lost for each in self.findings), default=0)
        ranked = sorted(self.findings, key=lambda f: (not f.miss, f.tokens_lost < 0.9 * most - 16))
        own = self.in_run
        if own is None or own.miss is None:
            return ranked
        causes = [each.miss.cause for each in ranked if each.miss]
        is_dearer = not causes or own.tokens_lost > ranked[0].tokens_lost
        return [own, *ranked] if is_dearer and own.miss.cause not in causes else [*ranked, own]

    @property
    def failed(self) -> bool:
        return bool(self.findings or self.problem or self.in_run)
