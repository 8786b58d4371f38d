"""Rendering a template: which of the values that it is given does it print?"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.taint import containers, formatting, parameters, sources, volatility
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Named, Step, then, union
from pytest_prefixguard.lint.taint.hooks import SourceUse
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Call, Solver, fact

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.jinja import Use

Delimiters = tuple[tuple[str, str], ...]
Context = Callable[[Query], Hits]

HELD_VALUES = ("globals", "partial_variables", "functions", "defaults")
_DELIMITER = r"\b((?:variable|block|comment)_(?:start|end)_string)\s*=\s*[\"']([^\"']+)"
_YAML_ENTRY = re.compile(r"(?m)^( *)(?=(\w+):(.*(?:\n(?:\1 .*| *$))*))")
_BUILT_IN = {
    "now": volatility.CLOCK,
    "utcnow": volatility.CLOCK,
    "uuid": volatility.RANDOM,
    "uuid4": volatility.RANDOM,
    "lipsum": volatility.RANDOM,
}


class Text(NamedTuple):
    content: str
    path: str | None  # of its file; None for a Python string
    origin: Step | None = None

    def place(self, solver: Solver, line: int, word: str) -> Place:
        if self.origin is None:
            row = self.content.split("\n")[line - 1]
            return Place(self.path or "", line, max(row.find(word), 0) + 1, len(word))
        file = self.origin.statement.file
        start = file.offset_of(solver.syntax.place(self.origin.statement, self.origin.node))
        row = self.content.split("\n")[line - 1]
        snippet = row[max(row.find(word), 0) :][:20]
        found = (file.text.find(s, start, self.origin.statement.end) for s in (snippet, word))
        return file.place(next((at for at in found if at >= 0), start), len(word))


def texts(node: cst.CSTNode | None, at: At, reach: int = 1) -> list[Text]:
    """The strings and files that a template may be made from."""
    found = []
    for hit, trace in parameters.resolve(node, at, Query(q.STRINGS, reach=reach)).items():
        if isinstance(hit, Named):
            near = trace[0].statement.file.name
            paths = at.solver.project.resources.named(hit.text, near)
            found += [Text(at.solver.project.resources.text(path), path) for path in paths]
            if not paths:
                found.append(Text(hit.text, None, trace[0]))
    return found


def delimiters_near(at: At) -> Delimiters:
    file = at.statement.file
    if not any(map(file.has_word, ("variable_start_string", "block_start_string"))):
        return ()
    return tuple(sorted(dict(file.matches(_DELIMITER)).items()))


def jinja_texts(node: cst.CSTNode | None, at: At) -> list[Text]:
    marks = ("{{", "{%", *(mark for _, mark in delimiters_near(at)[-1:]))
    return [t for t in texts(node, at, 2) if t.path or any(mark in t.content for mark in marks)]


def rendered(call: Call, template: cst.BaseExpression, query: Query, *, guess: bool) -> Hits | None:
    """`template.render(...)`. None where the template is unknown, unless we may `guess`."""
    at, printed = call.at, query.printed()
    if printed is None or not printed.volatile:
        return at.trace(template, printed) if guess else None
    given = call._replace(args=tuple(arg for arg in call.args if arg.value is not template))

    def context(part: Query) -> Hits:
        held = [at.trace(template, part.under(field)) for field in HELD_VALUES if _has(at, field)]
        return union(formatting.argument(given, part), *held)

    known = jinja_texts(template, at)
    if not known and not guess:
        return None
    guessed = None if known else _all_system_templates(at.solver, delimiters_near(at))
    if guessed is not None:
        known = guessed
    if known or guessed is not None:
        values = printed_by(known, context, at, printed)
    else:
        # Any value may be printed; but a set is as likely to be there for `in`.
        values = at.trace_all(
            [arg.value for arg in given.args], printed.without({volatility.SET_ORDER})
        )
    own = at.trace(template, printed._replace(flags=printed.flags & ~q.SHOWN))
    return formatting.built(union(own, values), call.node, at)


def _has(at: At, word: str) -> bool:
    return at.solver.project.words.has(word)


def filled_in(call: Call, query: Query) -> Hits:
    """`chain.invoke({...})`: the values that the system messages of a chat template print."""
    at, found = call.at, []
    holder = getattr(call.func, "value", None)
    for hit in parameters.resolve(holder, at, Query(q.STRINGS, path=(q.SYSTEM,))):
        for steps, spec in formatting.slots_of(hit.text) if isinstance(hit, Named) else ():
            part = formatting.under_format(query, [spec]).flagged(q.PRINTED).under(*steps)
            found.append(formatting.argument(call, part) if steps else NOTHING)
    return union(*found)


def held_by(call: Call, query: Query) -> Hits:
    """A template object as a prompt: its text, and the values that it already holds."""
    at = call.at
    pairs = [(arg.keyword.value, arg.value) for arg in call.args if arg.keyword]
    bodies = [arg.value for arg in call.args[:1] if not arg.keyword]
    bodies += [value for name, value in pairs if name in ("template", "prompt", "messages")]

    def context(part: Query) -> Hits:
        return union(*[containers.entries(pairs, at, part.under(field)) for field in HELD_VALUES])

    found = [at.trace_all(bodies, query)]
    for body in bodies:
        found.append(printed_by(jinja_texts(body, at), context, at, query))
        for steps, spec in formatting.slots_in(body, at):
            found.append(context(formatting.under_format(query, [spec]).under(*steps)))
    return union(*found)


def printed_by(known: list[Text], context: Context, at: At, query: Query) -> Hits:
    solver, found = at.solver, []
    answers: dict[Query, Hits] = {}
    for text, uses, draws in _with_includes(solver, known, delimiters_near(at)):
        for line in draws:
            found.append(
                sources.found(volatility.RANDOM, text.place(solver, line, "random"), at, query)
            )
        for use in uses:
            name, part = use.path[0], _part(use, query)
            if part not in answers:
                answers[part] = context(part) if _has(at, name) else NOTHING
            if hits := answers[part]:
                step = Step(
                    at.statement, text.place(solver, use.line, name), "the template prints it"
                )
                found.append(then(hits, step))
                continue
            kind = _BUILT_IN.get(name) if use.path[1:2] == (q.CALL,) else None
            if kind and solver.hooks[kind].fires(SourceUse(name, use.path[2:])):
                found.append(sources.found(kind, text.place(solver, use.line, name), at, part))
    return union(*found)


def _part(use: Use, query: Query) -> Query:
    last = use.path[-1]
    part = query.sequence() if last == q.ORDER else query.tested() if last == q.TEST else query
    part = formatting.under_format(part or query, [use.form]).at(use.path)
    return part if use.ordered else part.without(volatility.ORDERS)


def _with_includes(
    solver: Solver, known: list[Text], delimiters: Delimiters
) -> Iterator[tuple[Text, list[Use], list[int]]]:
    resources, pending = solver.project.resources, list(known)
    seen = {text.path for text in known}
    for text in pending:
        from pytest_prefixguard.lint.taint.jinja import read_template  # jinja2 is slow to import

        template = read_template(text.content, delimiters)
        yield text, template.uses, template.draws
        near = text.path or (text.origin.statement.file.name if text.origin else "")
        for name in template.includes:
            for path in resources.named(name, near):
                if path not in seen:
                    seen.add(path)
                    pending.append(Text(resources.text(path), path))


def _configured_templates(solver: Solver) -> Iterator[Text]:
    """System templates that are entries of YAML files, each on the lines that it has there."""
    resources = solver.project.resources
    for path in (path for path in resources.listing() if path.endswith((".yaml", ".yml"))):
        text = resources.text(path)
        for entry in _YAML_ENTRY.finditer(text) if solver.models.is_system_key(text) else ():
            key, value = entry[2], entry[3]
            if solver.models.is_system_key(key) and ("template" in key or "{{" in value):
                above = "\n" * text.count("\n", 0, entry.start())
                yield Text(f"{above}{entry[1]}{key}:{value}", path)


@fact
def _all_system_templates(solver: Solver, delimiters: Delimiters) -> list[Text] | None:
    """Return the project's likely system templates, for one that is chosen at run time."""
    resources = solver.project.resources
    paths = [
        path for path in resources.listing() if solver.models.is_template(path.replace(os.sep, "/"))
    ]
    every = [Text(resources.text(path), path) for path in paths]
    configured = list(_configured_templates(solver))
    if not every and not configured:
        return None
    included = {
        inner.path
        for text in every
        for inner, _, _ in list(_with_includes(solver, [text], delimiters))[1:]
    }
    return configured + [
        text
        for text in every
        if text.path not in included
        and solver.models.is_system_template(os.path.basename(text.path or ""))
    ]
