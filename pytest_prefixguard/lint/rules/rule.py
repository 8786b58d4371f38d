"""What a rule is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from textwrap import dedent
from typing import TYPE_CHECKING, NamedTuple

from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.prefix.advice import ADVICE

if TYPE_CHECKING:
    from pytest_prefixguard.lint.resolve.project import Project
    from pytest_prefixguard.lint.sinks.shapes import Sink
    from pytest_prefixguard.lint.syntax.outline import SourceFile
    from pytest_prefixguard.lint.taint.answers import Hits, Source, Trace
    from pytest_prefixguard.lint.taint.solver import Solver

PREFIX = ("prompt", "fills", "description", "tools")


class Rule(NamedTuple):
    code: str
    name: str
    subject: str  # "... reaches the system prompt"
    changes: str  # said at the source
    what: str
    why: str
    example: str
    instead: str
    advice: str = ""  # a key of the advice table
    within_conversation: bool = True
    sources: Sequence[str] = ()
    """The kinds of source that it reports. The hooks and the user's sources are for the first."""

    sinks: Sequence[str] = PREFIX
    """The kinds of sink from which those sources are sought."""

    hooks: Hooks | None = None

    sink_files: Callable[[Project], set[SourceFile]] | None = None
    """Where its sinks are worth a search, if that is not everywhere."""

    at_sink: Callable[[Sink], Hits] | None = None
    """Its own search from each of its sinks, in place of the usual query."""

    search: Callable[[Solver, SourceFile], Iterable[tuple[Sink, Hits]]] | None = None
    """Its own search of each file, for a fault that is not found from a sink."""

    doubt: Callable[[Source, Trace, Sink], str] | None = None
    """Why its confidence in a whole flow is low, or "" where it is high."""

    @property
    def help(self) -> str:
        return ADVICE.get(self.advice, self.advice)

    @property
    def page(self) -> str:
        """The rule's page, in Markdown."""
        return "\n\n".join(
            [
                f"# {self.code}: {self.name}",
                "## What it finds",
                dedent(self.what).strip(),
                "## Why it matters",
                dedent(self.why).strip(),
                "## Example",
                f"```python\n{dedent(self.example).strip()}\n```",
                "## Use instead",
                f"{self.help[0].upper()}{self.help[1:]}.",
                f"```python\n{dedent(self.instead).strip()}\n```\n",
            ]
        )
