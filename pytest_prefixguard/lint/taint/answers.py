"""The answers to a query."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.taint.query import Query


class Timing(Enum):
    """What a step says about how often the value is computed."""

    IMPORT = "once a process"
    INIT = "once an object"
    DEFAULT = "once an object, by a function that the class holds"
    BUILT = "the object is built here"
    LAZY = "a function, called whenever its value is needed"


class Step(NamedTuple):
    statement: Statement
    node: cst.CSTNode | Place | None  # a place, in a template
    note: str
    timing: Timing | None = None
    doubt: str = ""  # why a finding through here has low confidence


class Source(NamedTuple):
    kind: str  # see volatility.py
    statement: Statement
    node: cst.CSTNode | Place | None
    far: bool = False  # the search had spread widely when it came here
    doubt: str = ""  # why a finding from here has low confidence


class Param(NamedTuple):
    """The value depends on this part of a parameter."""

    scope: Scope
    name: str
    query: Query


class Defined(NamedTuple):
    kind: str  # "function", "method" (bound), "class", "instance" (or of a subclass), "exact"
    scope: Scope


class Named(NamedTuple):
    kind: str  # "module", "external" (a dotted name), "string", "builtin" (a type), "cwd"
    text: str


Hit = Source | Param | Defined | Named
Trace = tuple[Step, ...]  # in the direction in which the value moves
Hits = dict[Hit, Trace]  # shared between answers, so never changed once returned

NOTHING: Hits = {}


def union(*parts: Hits) -> Hits:
    """All hits, each with the first trace that found it."""
    first = merged = NOTHING
    for part in parts:
        if not first:
            first = merged = part
        elif part and part is not first:
            merged = dict(first) if merged is first else merged
            for hit, trace in part.items():
                merged.setdefault(hit, trace)
    return merged


def then(hits: Hits, *steps: Step) -> Hits:
    """The hits, with their values carried on through `steps`."""
    return {hit: trace + steps for hit, trace in hits.items()} if hits and steps else hits


def doubted(hits: Hits, doubt: str) -> Hits:
    """Return the hits with low confidence in each source.

    A sure flow from the same source is kept as a separate hit.
    """
    return {
        hit._replace(doubt=hit.doubt or doubt) if isinstance(hit, Source) else hit: trace
        for hit, trace in hits.items()
    }
