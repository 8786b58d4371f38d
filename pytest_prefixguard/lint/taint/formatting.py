"""Text built from values: f-strings, t-strings, `%`, `format`, `string.Template`, `strftime`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from string import Formatter

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import literal
from pytest_prefixguard.lint.taint import containers, sources, templates, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Step, then, union
from pytest_prefixguard.lint.taint.date_formats import shows_time_of_day
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Call

UNSEEN_TEMPLATE = "it is offered to a template whose text cannot be seen"
BUILT = "it is formatted into text"

_PERCENT_KEYS = re.compile(r"%\((\w+)\)")
_DOLLAR_KEYS = re.compile(r"\$\{?(\w+)")
_FIELD_STEPS = re.compile(r"[^.\[\]]+")


def built(hits: Hits, node: cst.CSTNode, at: At) -> Hits:
    return then(hits, Step(at.statement, node, BUILT)) if hits else hits


def under_format(query: Query, formats: Iterable[str]) -> Query:
    """Drop the clock from the query if every format that may print it stops at the day."""
    dated = [text for text in formats if "%" in text or "YY" in text]
    coarse = dated and not any(map(shows_time_of_day, dated))
    return query.without({volatility.CLOCK}) if coarse else query


def fixed_text(node: cst.CSTNode) -> str:
    """Of a string, with a NUL for each replacement field."""
    parts = getattr(node, "parts", ())
    return literal(node) or "".join(getattr(part, "value", "\0") for part in parts)


def fields(node: cst.BaseExpression, at: At, query: Query) -> Hits:
    """An f-string or a t-string."""
    printed = query.printed()
    if printed is None:
        return NOTHING
    parts = node.parts  # type: ignore[attr-defined]
    found: list[Hits] = []
    if query.role == q.STRINGS:
        found.append({Named("string", fixed_text(node)): (Step(at.statement, node, ""),)})
    for index, part in enumerate(parts):
        if expression := getattr(part, "expression", None):
            inner = (
                printed._replace(flags=printed.flags & ~q.CLIPPED)
                if index and printed.volatile
                else printed
            )
            hits = at.trace(expression, inner)
            if hits and part.format_spec:
                formats = [text for spec in part.format_spec for text in _spec_texts(spec, at)]
                hits = at.trace(expression, under_format(inner, formats))
            found.append(then(hits, Step(at.statement, expression, "")))
    return built(union(*found), node, at)


def _spec_texts(spec: cst.CSTNode, at: At) -> list[str]:
    expression = getattr(spec, "expression", None)
    return sources.strings(expression, at) if expression else [getattr(spec, "value", "")]


def strftime(moment: cst.CSTNode | None, form: cst.CSTNode, at: At, query: Query) -> Hits:
    printed = query.printed() or query.tested()
    if printed is None or not printed.volatile:
        return NOTHING
    printed = printed.at(())
    hits = at.trace(moment, printed)
    return at.trace(moment, under_format(printed, sources.strings(form, at))) if hits else hits


def percent(node: cst.BinaryOperation, at: At, query: Query) -> Hits:
    printed = query.printed()
    if printed is None:
        return at.trace(node.left, query)
    values = at.trace(node.right, printed)
    if values and printed.volatile:
        keys = [
            key for text in sources.strings(node.left, at) for key in _PERCENT_KEYS.findall(text)
        ]
        if keys:
            values = union(*[at.trace(node.right, printed.under(key)) for key in keys])
    return built(union(at.trace(node.left, printed), values), node, at)


def argument(call: Call, query: Query) -> Hits:
    """The part of a call's keywords, or of the mappings that it is given, that `query` names."""
    pairs = [(arg.keyword and arg.keyword.value, arg.value) for arg in call.args]
    return containers.entries(pairs, call.at, query)


def filled(call: Call, template: cst.BaseExpression, method: str, query: Query) -> Hits:
    """`template.format(...)` and its like. A value counts only where the template prints it."""
    at, printed = call.at, query.printed()
    if printed is None:
        return NOTHING
    values = at.trace_all([arg.value for arg in call.args], printed)
    if printed.volatile and (values or any(arg.star for arg in call.args)):
        if "substitute" in method:
            texts = templates.texts(template, at)
            keys = [key for text in texts for key in _DOLLAR_KEYS.findall(text.content)]
            values = union(*[argument(call, printed.under(k)) for k in keys]) if keys else values
        elif slots := slots_in(template, at):
            values = union(*[_slot(call, steps, spec, printed) for steps, spec in slots])
        elif values and all(arg.star for arg in call.args):
            values = at.step(values, call.node, UNSEEN_TEMPLATE)
    own = at.trace(template, printed)
    if own and printed.volatile:  # arrow and pendulum spell `strftime` as `format`
        own = at.trace(template, under_format(printed, _own_formats(call)))
    return built(union(own, values), call.node, at)


def _own_formats(call: Call) -> list[str]:
    only = call.args[0] if len(call.args) == 1 and not call.args[0].keyword else None
    return [text for text in sources.strings(only and only.value, call.at) if "YY" in text]


def slots_in(template: cst.CSTNode, at: At) -> list[tuple[list[str], str]]:
    return [slot for text in templates.texts(template, at) for slot in slots_of(text.content)]


def slots_of(text: str) -> list[tuple[list[str], str]]:
    """The path and format of each replacement field."""
    try:
        named = [(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None]
    except ValueError:
        return []
    slots = []
    for position, (name, spec) in enumerate(named):
        numbered = f"{position}{name}" if name[:1] in ".[" else name
        slots.append((_FIELD_STEPS.findall(numbered), spec or ""))
    return slots


def _slot(call: Call, steps: list[str], spec: str, printed: Query) -> Hits:
    path = [q.index_step(int(step)) if step.isdecimal() else step for step in steps]
    query = under_format(printed, [spec])
    if not steps or not steps[0].isdecimal():
        return argument(call, query.under(*path))
    positional = [arg for arg in call.args if not arg.keyword and arg.star != "**"]
    if any(arg.star for arg in positional):
        return call.at.trace_all([arg.value for arg in positional], query)
    chosen = positional[int(steps[0]) :][:1]
    return call.at.trace_all([arg.value for arg in chosen], query.under(*path[1:]))
