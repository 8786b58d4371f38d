"""Questions and hits as text that a later run can read. The user's own text stays out of it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import libcst as cst
import orjson

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.flow.engine import Key
from pytest_prefixguard.lint.flow.formatting import fixed_text
from pytest_prefixguard.lint.flow.hits import (
    Defined,
    Hit,
    Hits,
    Named,
    Param,
    Source,
    Step,
    Timing,
    Trace,
)
from pytest_prefixguard.lint.flow.want import Want, is_code
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.syntax import Spot, Syntax
from pytest_prefixguard.lint.reuse.anchors import Anchors

_MOST_STEPS = 1000  # in one answer; along a chain, more would add up to the square of its length


class NotWrittenError(Exception):
    """It has no lasting form, or that would hold the user's text."""


class Notation:
    def __init__(self, anchors: Anchors, syntax: Syntax, stored: Mapping[str, Any]) -> None:
        self._anchors, self._syntax = anchors, syntax
        self._wants: list[str] = stored.get("wants", [])
        self._want_numbers = {text: number for number, text in enumerate(self._wants)}
        self._steps = {row[0]: row for row in stored.get("steps", ()) if row[1] in anchors.places}
        self._step_numbers: dict[tuple[Any, ...], int] = {
            tuple(row[1:]): number for number, row in self._steps.items()
        }
        self._last_step: int = stored.get("last_step", 0)
        self.key = cache(self._write_key)
        self.hits_of = cache(self._read_hits)
        self._want, self._step = cache(self._read_want), cache(self._read_step)
        self._want_number, self._step_number = cache(self._write_want), cache(self._write_step)
        self._statement = cache(anchors.statement)
        self._hit_row, self._text_at = cache(self._write_hit), cache(self._read_text)
        self._trace_rows: dict[int, tuple[Trace, list[int]]] = {}

    def to_json(self) -> dict[str, Any]:
        return {
            "wants": self._wants,
            "steps": [*self._steps.values()],
            "last_step": self._last_step,
        }

    def _write_key(self, key: Key) -> str:
        words = []
        for part in key:
            kind = type(part)
            if kind is str:
                words.append(part)
            elif kind is Want:
                words.append(f"?{self._want_number(part)}")
            elif kind is Statement or kind is Scope:
                words.append(f"@{self._anchors.number(statement := part)}")
            elif kind is tuple:
                words.append(f"({self.key(part)})")
            else:  # a node of the statement before it
                words.append(",".join(map(str, self._write_node(statement, part))))
        return " ".join(words)

    def key_of(self, text: str) -> Key | None:
        """Only of names, statements and wants. None if one of the statements is gone."""
        read = {"?": self._want, "@": self._statement}
        try:
            return tuple(read[w[0]](int(w[1:])) if w[0] in read else w for w in text.split())
        except KeyError:
            return None

    def hits(self, hits: Hits) -> str:
        if sum(map(len, hits.values())) > _MOST_STEPS:
            raise NotWrittenError
        rows = []
        for hit, trace in hits.items():
            if type(hit) is Named and hit.kind == "string" and hit.text != self._text_at(trace[0]):
                raise NotWrittenError  # it is from a YAML file or the like
            rows.append((self._trace_row(trace), self._hit_row(hit)))
        try:
            return orjson.dumps(rows).decode()
        except orjson.JSONEncodeError:  # a module's path is no Unicode
            raise NotWrittenError from None

    def _trace_row(self, trace: Trace) -> list[int]:
        """Answers share their traces, and hashing one is slow."""
        if id(trace) not in self._trace_rows:
            self._trace_rows[id(trace)] = trace, [*map(self._step_number, trace)]
        return self._trace_rows[id(trace)][1]

    def _read_hits(self, text: str) -> Hits:
        hits = {}
        for numbers, row in orjson.loads(text):
            trace = tuple(map(self._step, numbers))
            hits[self._read_hit(row, trace)] = trace
        return hits

    def _write_hit(self, hit: Hit) -> tuple[Any, ...]:
        anchor = self._anchors.number
        match hit:
            case Param(scope, name, want):
                return "param", anchor(scope), name, self._want_number(want)
            case Defined(kind, scope):
                return "defined", anchor(scope), kind
            case Source(code, statement, node, far):
                return "source", anchor(statement), code, far, *self._write_node(statement, node)
            case Named("string"):  # its first step shows where the text stands
                return ("string",)
            case Named(kind, text):
                if kind == "external" and not all(map(is_code, text.replace("()", "").split("."))):
                    raise NotWrittenError
                return "named", kind, text

    def _read_hit(self, row: list[Any], trace: Trace) -> Hit:
        form, *rest = row
        if form == "string":
            return Named(form, self._text_at(trace[0]))
        if form == "named":
            return Named(*rest)
        statement = self._statement(rest[0])
        if form == "source":
            _, code, far, *node = rest
            return Source(
                code, statement, self._found(statement, Spot(*node) if node else None), far
            )
        assert isinstance(statement, Scope)
        if form == "param":
            return Param(statement, rest[1], self._want(rest[2]))
        return Defined(rest[1], statement)

    def _read_text(self, step: Step) -> str:
        node = self._found(step.statement, step.node)
        return fixed_text(node) if isinstance(node, cst.CSTNode) else ""

    def _write_want(self, want: Want) -> int:
        if not all(map(is_code, want.path)):
            raise NotWrittenError
        codes = ",".join(sorted(want.codes))
        text = " ".join((want.role, codes, str(want.flags), str(want.reach), *want.path))
        if text not in self._want_numbers:
            self._want_numbers[text] = len(self._wants)
            self._wants.append(text)
        return self._want_numbers[text]

    def _read_want(self, number: int) -> Want:
        role, codes, flags, reach, *path = self._wants[number].split(" ")
        return Want(role, frozenset(codes.split(",")) - {""}, tuple(path), int(flags), int(reach))

    def _write_step(self, step: Step) -> int:
        statement, node, note, timing = step
        anchor = self._anchors.number(statement)
        row = (anchor, note, timing and timing.name, *self._write_node(statement, node))
        if row not in self._step_numbers:
            number = self._step_numbers[row] = self._last_step = self._last_step + 1
            self._steps[number] = (number, *row)
        return self._step_numbers[row]

    def _read_step(self, number: int) -> Step:
        """Its node is left as a spot: few steps are ever reported, and parsing is slow."""
        _, anchor, note, timing, *node = self._steps[number]
        spot = Spot(*node) if node else None
        return Step(self._statement(anchor), spot, note, timing and Timing[timing])

    def _write_node(
        self, statement: Statement, node: cst.CSTNode | Spot | Place | None
    ) -> tuple[Any, ...]:
        if node is None or isinstance(node, Spot):
            return node or ()
        # A place in a template, or among a class's bases, may move while its anchor stays.
        if isinstance(node, Place) or statement.keyword == "class":
            raise NotWrittenError
        if not (spot := self._syntax.spot_of(statement, node)):
            raise NotWrittenError
        return spot

    def _found(
        self, statement: Statement, node: cst.CSTNode | Spot | Place | None
    ) -> cst.CSTNode | Place | None:
        return self._syntax.node_at(statement, node) if isinstance(node, Spot) else node
