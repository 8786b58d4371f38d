"""What a rule may add to the analysis. A hook runs only while its kind of source is sought."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.answers import Hits
    from pytest_prefixguard.lint.taint.graph_state import Write
    from pytest_prefixguard.lint.taint.query import Query
    from pytest_prefixguard.lint.taint.solver import At, Handler
    from pytest_prefixguard.lint.taint.stores import Store
    from pytest_prefixguard.lint.taint.variables import Variable


class SourceUse(NamedTuple):
    """A call that the models list as a source, and what a prompt takes from its result."""

    name: str
    path: tuple[str, ...]  # attributes, keys and calls applied to the result; see query.py
    clipped: bool = False  # only the head of its text is kept
    arguments: int = 0  # positional ones
    keywords: int = 0
    strings: Callable[[], list[str]] = list  # the constants in its positional arguments
    place: str = ""  # its module and function
    near: bool = True  # the way from it to the prompt is short and plain
    has_run: Callable[[str, str], bool] = lambda word, pattern: False
    """Whether a statement of its file that has `word` and matches `pattern` may have run."""
    in_working_directory: Callable[[], bool] = bool

    @property
    def part(self) -> str:
        return self.path[0] if self.path else ""

    @property
    def function(self) -> str:
        return self.name.rpartition(".")[2]

    def asks_for_what_none_has(self, *kinds: type) -> bool:
        """Whether the flow reads an attribute that none of these types has.

        If so, the analysis has mistaken this value for another one.
        """
        return self.part.isidentifier() and not any(hasattr(kind, self.part) for kind in kinds)


class Hooks(NamedTuple):
    fires: Callable[[SourceUse], bool] = lambda use: True
    """Whether a call that the models list is a source, given what is taken from its result."""

    doubt: Callable[[SourceUse], str] = lambda use: ""
    """Why such a source gives findings of low confidence, if it does."""

    expressions: Mapping[type, Handler] = {}
    """By type of node: further sources, at an expression that the value passes through."""

    covers: frozenset[str] = frozenset()
    """The kinds that are not sought behind an expression that is itself a sure source."""

    store: Callable[[Store, Variable, At, Query], Hits] | None = None
    """Further sources, at a statement that writes, removes from or hands on the queried part."""

    placeholder: Callable[[At, Sequence[Write]], bool] | None = None
    """Whether a placeholder that a framework fills in is a source, given the writes of its key."""

    fill: Callable[[Variable, At, Query], Hits] | None = None
    """Further sources of order and length, at a statement that adds to a queried collection."""
