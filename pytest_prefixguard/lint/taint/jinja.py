"""What a Jinja template prints, read with jinja2's own parser."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes

from pytest_prefixguard.lint.taint import query as q

_EXTENSIONS = ("jinja2.ext.do", "jinja2.ext.loopcontrols")
_SORTING = frozenset({"sort", "dictsort", "max", "min", "sum"})
_COUNTING = frozenset({"length", "count"})
_DATING = frozenset({"strftime", "date", "datetimeformat", "timestamp_custom", "format_date"})
_TEXT_METHODS = frozenset(
    "strip lower upper title isoformat astimezone replace split splitlines join format "
    "model_dump model_dump_json dict json".split()
)
_MUSTACHE_FIELD = re.compile(r"\{\{[{&#]?\s*([A-Za-z_][\w.]*)")


class Use(NamedTuple):
    """A part of the context that shows in the output."""

    path: tuple[str, ...]
    line: int
    ordered: bool = True
    form: str = ""  # the date format that it is printed with

    def then(self, *steps: str) -> Use:
        return self._replace(path=self.path + steps)


class Template(NamedTuple):
    uses: list[Use]
    includes: list[str]
    draws: list[int]  # lines that use the `random` filter


Aliases = Mapping[str, list[Use]]


@lru_cache(maxsize=4096)
def read_template(text: str, delimiters: tuple[tuple[str, str], ...] = ()) -> Template:
    template = Template([], [], [])
    try:
        environment = Environment(extensions=_EXTENSIONS, **dict(delimiters))  # type: ignore[arg-type]
        tree = environment.parse(text)
    except (TemplateSyntaxError, AssertionError):  # Mustache, or the tags of an extension
        for field in _MUSTACHE_FIELD.finditer(text):
            line = text.count("\n", 0, field.start()) + 1
            template.uses.append(Use(tuple(field[1].split(".")), line))
        return template
    template.uses.extend(_body(tree.body, {}))
    for node in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        names = [node.template, *node.template.find_all(nodes.Const)]  # type: ignore[attr-defined]
        template.includes.extend(str(n.value) for n in names if isinstance(n, nodes.Const))
    template.draws.extend(f.lineno for f in tree.find_all(nodes.Filter) if f.name == "random")
    return template


def _body(body: list[nodes.Node], outer: Aliases) -> Iterator[Use]:
    aliases = dict(outer)
    for node in body:
        yield from _statement(node, aliases)


def _statement(node: nodes.Node, aliases: dict[str, list[Use]]) -> Iterator[Use]:
    match node:
        case nodes.Output():
            for part in node.nodes:
                yield from _value(part, aliases)
        case nodes.Assign(target=nodes.Name() as target):
            aliases[target.name] = _value(node.node, aliases)
        case nodes.If():
            yield from (use.then(q.TEST) for use in _value(node.test, aliases))
            for branch in (*node.body, *node.elif_, *node.else_):
                yield from _statement(branch, aliases)
        case nodes.For():
            yield from _loop(node, aliases)
        case nodes.With():
            names = [getattr(target, "name", "") for target in node.targets]
            given = {n: _value(value, aliases) for n, value in zip(names, node.values, strict=True)}
            yield from _body(node.body, {**aliases, **given})
        case nodes.Macro():
            yield from _body(node.body, {**aliases, **{arg.name: [] for arg in node.args}})
        case nodes.Include():  # the included file sees the loop's and the block's variables
            yield from (use for uses in aliases.values() for use in uses if q.EACH in use.path)
        case _:
            yield from _body(getattr(node, "body", []), aliases)


def _loop(node: nodes.For, aliases: Aliases) -> Iterator[Use]:
    looped = _value(node.iter, aliases)
    yield from (use.then(q.ORDER) for use in looped)
    names = [
        name.name
        for name in (node.target, *node.target.find_all(nodes.Name))
        if isinstance(name, nodes.Name)
    ]
    method = getattr(getattr(node.iter, "node", None), "attr", getattr(node.iter, "name", ""))
    steps: list[tuple[str, ...]]
    if method in ("items", "dictsort") and len(names) == 2:
        steps = [(q.EACH,), (q.ANY,)]
    elif len(names) == 1:
        steps = [(q.ANY if method == "values" else q.EACH,)]
    else:
        steps = [(q.EACH, q.index_step(index)) for index in range(len(names))]
    bound = {
        name: [use.then(*path)._replace(ordered=True) for use in looped]
        for name, path in zip(names, steps, strict=True)
    }
    yield from _body([*node.body, *node.else_], {**aliases, **bound, "loop": []})


def _value(node: nodes.Node | None, aliases: Aliases) -> list[Use]:
    match node:
        case None:
            return []
        case nodes.Name():
            found = aliases.get(node.name, [Use((node.name,), node.lineno)])
            return [use._replace(line=node.lineno) for use in found]
        case nodes.Getattr():
            return [use.then(node.attr) for use in _value(node.node, aliases)]
        case nodes.Getitem(arg=nodes.Const(value=int() | str() as key)):
            step = key if isinstance(key, str) else q.index_step(key)
            return [use.then(step) for use in _value(node.node, aliases)]
        case nodes.Filter():
            return _applied(node.name, _value(node.node, aliases), node, aliases)
        case nodes.Call(node=nodes.Getattr() as method):
            uses = _value(method.node, aliases)
            if method.attr in (*_TEXT_METHODS, *_DATING, "items", "keys", "values"):
                return _applied(method.attr, uses, node, aliases)
            got = node.args[0] if method.attr == "get" and node.args else None
            steps = (str(got.value),) if isinstance(got, nodes.Const) else (method.attr, q.CALL)
            return [use.then(*steps) for use in uses] + _all(node.args, aliases)
        case nodes.Call():
            called = [use.then(q.CALL) for use in _value(node.node, aliases)]
            return called + _all([*node.args, *node.kwargs], aliases)
        case nodes.CondExpr():
            tests = [use.then(q.TEST) for use in _value(node.test, aliases)]
            return tests + _all([node.expr1, node.expr2], aliases)
        case nodes.Test():
            return []
    return _all(list(node.iter_child_nodes()), aliases)


def _all(children: Iterable[nodes.Node | None], aliases: Aliases) -> list[Use]:
    return [use for child in children for use in _value(child, aliases)]


def _applied(
    name: str, uses: list[Use], node: nodes.Filter | nodes.Call, aliases: Aliases
) -> list[Use]:
    constants = [str(arg.value) for arg in node.args if isinstance(arg, nodes.Const)]
    keywords = {k.key: k.value.value for k in node.kwargs if isinstance(k.value, nodes.Const)}
    if name in _SORTING:
        return [use._replace(ordered=False) for use in uses]
    if name in _COUNTING:
        return [use.then(q.SIZE) for use in uses]
    if name in _DATING:
        return [use._replace(form=constants[0] if constants else "%F") for use in uses]
    if "attribute" in keywords:
        field = str(keywords["attribute"])
        return [part for use in uses for part in (use.then(q.ORDER), use.then(q.EACH, field))]
    return uses + _all(node.args, aliases)
