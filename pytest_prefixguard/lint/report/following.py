"""How much fixed text follows a value in its prompt. A cache loses only that text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from pytest_prefixguard.lint.sinks.requests import enclosing
from pytest_prefixguard.lint.sinks.shapes import Sink
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Statement
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.trees import dotted, walk
from pytest_prefixguard.lint.taint import sources, stores, templates
from pytest_prefixguard.lint.taint.answers import Step, Trace
from pytest_prefixguard.lint.taint.solver import At

_LITTLE = 200  # characters
_BRANCH_TAG = re.compile(r"\{%[-+]?\s*(if|for|elif|else|endif|endfor)\b.*?%\}")


def is_at_the_end(trace: Trace, sink: Sink) -> bool:
    solver, length, carriers = sink.at.solver, 0, set[str]()
    steps = (*trace, Step(sink.at.statement, None, ""))
    stages = [(where, list(group)) for where, group in groupby(steps, lambda s: s.statement)]
    for index, (statement, group) in enumerate(stages):
        at, tree = At(solver, statement), solver.syntax.tree(statement)
        tree = sink.value if statement is sink.at.statement else tree
        length += sum(_rest_of_template(s.node) for s in group if isinstance(s.node, Place))
        named = (n for n in (walk(tree) if tree else ()) if _last_name(n) in carriers)
        nodes = (step.node for step in group if isinstance(step.node, cst.CSTNode))
        if carrier := next(named, None) or next(nodes, None):
            for outer, inner in pairwise(enclosing(tree, carrier)):
                length += sum(_after(outer, inner, at))
        written = stores.stores_of(solver, statement)
        if index + 1 < len(stages):
            length += sum(_added_later(at, stages[index + 1][0]))
        carriers = {statement.scope.name, *written}
        carriers |= {s.steps[-1] for found in written.values() for s in found if s.steps}
        carriers |= {name for step in group for name in re.findall(r"as `(\w+)`", step.note)}
    return length < _LITTLE


def _last_name(node: cst.CSTNode) -> str:
    return node.value if isinstance(node, cst.Name) else ""


def _rest_of_template(place: Place) -> int:
    if place.path.endswith(".py"):
        return _LITTLE
    lines = Path(place.path).read_text(encoding="utf-8", errors="replace").splitlines()
    length, depth, is_other_branch = 0, 0, False
    for piece in _BRANCH_TAG.split("".join(lines[place.line :])):
        if piece in ("if", "for"):
            depth += 1
        elif piece in ("endif", "endfor"):
            is_other_branch = is_other_branch and depth > 0
            depth = max(depth - 1, 0)
        elif piece in ("elif", "else"):
            is_other_branch = is_other_branch or depth == 0
        elif not is_other_branch:
            length += len(piece)
    return length


def _after(outer: cst.CSTNode, inner: cst.CSTNode, at: At) -> Iterator[int]:
    """The lengths of what `outer` puts behind its part `inner`."""
    if isinstance(outer, cst.BinaryOperation):
        if inner is outer.left:
            yield _length(outer.right, at)
        elif isinstance(outer.operator, cst.Modulo):
            yield _length(outer.left, at)
    elif isinstance(outer, cst.FormattedString | cst.List | cst.Tuple):
        parts = outer.parts if isinstance(outer, cst.FormattedString) else outer.elements
        later = parts[next(n for n, part in enumerate(parts) if part is inner) + 1 :]
        yield from (_length(part, at) for part in later)
    elif (
        isinstance(outer, cst.Call)
        and isinstance(inner, cst.Arg)
        and isinstance(outer.func, cst.Attribute)
        and re.match("format|.*substitute", outer.func.attr.value)
    ):
        field = rf"[{{$]{inner.keyword.value if inner.keyword else ''}"
        texts = [text.content for text in templates.texts(outer.func.value, at)]
        yield max((len(re.split(field, t, maxsplit=1)[-1]) for t in texts), default=_LITTLE)


def _length(node: cst.CSTNode, at: At) -> int:
    if isinstance(node, cst.FormattedStringText):
        return len(node.value)
    if isinstance(node, cst.FormattedStringExpression):
        node = node.expression
    elif isinstance(node, cst.BaseElement):
        node = node.value
    if any(dotted(part).isupper() for part in walk(node) if isinstance(part, cst.Name)):
        return _LITTLE  # a constant may be built in ways that `strings` does not measure
    return sum(map(len, sources.strings(node, at)))


def _added_later(at: At, reader: Statement) -> Iterator[int]:
    """The lengths of what is added to the variable that `at` writes, before `reader` reads it."""
    statement = at.statement
    stop = reader.start if reader.scope is statement.scope else statement.scope.stop
    for name in stores.stores_of(at.solver, statement):
        for later in statement.scope.mentions(name) if name not in ("", "self") else ():
            if statement.start < later.start < stop:
                for store in stores.stores_of(at.solver, later).get(name, ()):
                    if store.kind == stores.ADD and store.value:
                        yield _length(store.value, at.moved(later))
