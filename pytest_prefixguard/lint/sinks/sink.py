"""A sink, and what each shape of sink must provide."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import SourceFile, Statement
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.solver import At, Solver


class Kind(NamedTuple):
    role: str  # what the value is used as
    target: str


KINDS = {
    "prompt": Kind(q.TEXT, "the system prompt"),
    "fills": Kind(q.TEXT, "the system prompt"),
    "description": Kind(q.TEXT, "a tool definition"),
    "tools": Kind(q.TOOLS, "the tool definitions"),
    "listed": Kind(q.TOOLS, "the tool definitions"),
    "history": Kind(q.TEXT, "the history that is sent"),  # its rules have their own searches
    "key": Kind(q.TEXT, "the cache key"),
}


class Sink(NamedTuple):
    kind: str  # a key of [calls] in models/sinks.toml
    value: cst.BaseExpression
    at: At
    label: str
    by_name: bool = False  # only its name says that it is one
    path: tuple[str, ...] = ()  # the part of `value` that enters
    covered: bool = False  # a breakpoint follows it
    field: str = ""  # the field, key or constant whose name alone makes it one
    doubt: str = ""  # why its findings have low confidence
    notices: frozenset[Statement] = frozenset()  # the calls that put this message behind a history
    is_turn: bool = False  # a user's or assistant's message, ahead of the history

    @property
    def target(self) -> str:
        return "a message ahead of the history" if self.is_turn else KINDS[self.kind].target


class Found(NamedTuple):
    """An occurrence of a trigger."""

    file: SourceFile
    word: str
    start: int
    end: int  # after the operator or bracket that follows the word


class Trigger(NamedTuple):
    """A word that a sink is written with. Only the statements that `locate` gives are parsed."""

    word: str
    kind: str  # of the sinks that it finds
    after: re.Pattern[str]
    locate: Callable[[Found], Iterable[Statement]]
    before: tuple[str, ...] = ("",)  # the text ahead of it ends with one of these, then any spaces
    file_has: re.Pattern[bytes] | None = None


class Shape:
    """One way to write a sink. Its triggers narrow the search down, and its match decides."""

    nodes: ClassVar[tuple[type[cst.CSTNode], ...]]
    """The types of node that `match` is given."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.models = solver.models

    def triggers(self, vocabulary: Vocabulary) -> Iterator[Trigger]:
        raise NotImplementedError

    def match(self, node: Any, at: At) -> Iterator[Sink]:
        raise NotImplementedError
