"""Calls of code outside the project. `models/library.toml` says how each one behaves."""

from __future__ import annotations

from collections.abc import Callable

import libcst as cst

from pytest_prefixguard.lint.flow import (
    containers,
    dispatch,
    formatting,
    messages,
    objects,
    sources,
    stores,
    templates,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Call
from pytest_prefixguard.lint.flow.hits import NOTHING, Defined, Hits, Named, Timing, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.syntax import dotted, integer, literal

Values = list[cst.BaseExpression]
Behaviour = Callable[[Call, Values, Want], Hits]


def external(call: Call, name: str, want: Want) -> Hits:
    owner, _, last = name.rpartition(".")
    kind = call.at.flow.models.function_kind(name)
    if kind is None and "()" in owner and isinstance(call.func, cst.Attribute):
        return unknown(call, want) or _named_result(name, want)
    if kind is None:
        kind = "record" if last[:1].isupper() or owner.rpartition(".")[2][:1].isupper() else "pass"
    if want.role == w.NAMES and kind not in _KEEP_IDENTITY:
        if want.path:
            return record(call, want) if kind == "record" else NOTHING
        return containers.builtin(last) if owner == "builtins" else _named_result(name, want)
    return BEHAVIOURS[kind](call, _positional(call), want)


def _named_result(name: str, want: Want) -> Hits:
    is_short = name.count("()") < 3
    return {Named("external", name + "()"): ()} if want == w.IDENTITY and is_short else NOTHING


def unknown(call: Call, want: Want) -> Hits:
    """A method of a value of unknown type, or a function that was handed in."""
    at, func = call.at, call.func
    if not isinstance(func, cst.Attribute):
        # A callback may print its arguments; far from the prompt, that guess is mostly wrong.
        passed = _pass(call, _positional(call), want) if want.reach >= w.REACH - 1 else NOTHING
        return union(at.trace(func, want.under(w.CALL)), passed)
    if want.head == w.SYSTEM:  # `prompt.partial(...)`, `prompt.pipe(model)`
        return at.trace(func.value, want)
    kind = at.flow.models.methods.get(func.attr.value)
    if kind is None:
        follows = want.volatile and w.CALL not in want.path and len(want.path) < 2
        return at.trace(func.value, want.under(func.attr.value, w.CALL)) if follows else NOTHING
    if want.role == w.NAMES and kind not in _KEEP_IDENTITY:
        is_text = kind in ("join", "split", "replace") and not want.path
        return containers.builtin("str") if is_text else NOTHING
    return BEHAVIOURS[kind](call, [func.value, *_positional(call)], want)


def _positional(call: Call) -> Values:
    return [arg.value for arg in call.args if not arg.keyword and arg.star != "**"]


def _keyword(call: Call, name: str) -> cst.BaseExpression | None:
    return next((arg.value for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def is_turn(call: Call) -> bool:
    """Whether a call builds a user's, an assistant's or a tool's message."""
    first = call.args[0].value if len(call.args) > 1 and not call.args[0].keyword else None
    role = _keyword(call, "role") or (first if literal(first) else None)
    return messages.role_of(role) == "turn" or call.at.flow.models.is_turn(dotted(call.func))


def record(call: Call, want: Want) -> Hits:
    return _record(call, _positional(call), want)


def _record(call: Call, values: Values, want: Want) -> Hits:
    """A class of a library: its keywords are taken to be its fields."""
    at = call.at
    if want.volatile and is_turn(call):
        return NOTHING
    pairs = [(a.keyword and a.keyword.value, a.value) for a in call.args if a.value not in values]
    if want.role == w.TEXT and not want.path and "Template" in dotted(call.func):
        return templates.held_by(call, want)
    if want.head == w.SYSTEM:
        is_system = "System" in dotted(call.func)
        return at.trace_all([arg.value for arg in call.args], want.rest() if is_system else want)
    if want.role == w.TOOLS and not want.path:
        fields = at.flow.models.tool_fields
        return union(*[containers.entries(pairs, at, want.tool_field(name)) for name in fields])
    own = want if not want.path or want.head in (w.ORDER, w.EACH) else None
    if want.head in ("content", "text", "name", "stem", "template"):
        own = want.rest()
    return union(containers.entries(pairs, at, want), at.trace_all(values, own))


def _pass(call: Call, values: Values, want: Want) -> Hits:
    """Any argument may show in the result."""
    if want.role in (w.NAMES, w.FOLDER) or want.head not in ("", w.ORDER, w.EACH):
        return NOTHING
    keywords = [arg.value for arg in call.args if arg.keyword]
    return call.at.trace_all([*values, *keywords], want)


def _same(call: Call, values: Values, want: Want) -> Hits:
    return call.at.trace_all(values[:1], want)


def _last(call: Call, values: Values, want: Want) -> Hits:
    return call.at.trace_all(values[-1:], want)


def _any(call: Call, values: Values, want: Want) -> Hits:
    return call.at.trace_all(values, want)


def _copy(call: Call, values: Values, want: Want) -> Hits:
    """`dict(a, b=c)`, `replace(a, b=c)`, `a.model_copy(update=...)`"""
    pairs: list[tuple[str | None, cst.BaseExpression]] = [(None, value) for value in values[:1]]
    for arg in call.args:
        if arg.value not in values:
            name = arg.keyword.value if arg.keyword else None
            pairs.append((None if name == "update" else name, arg.value))
    if values and want == w.IDENTITY and dotted(call.func) != "dict":
        return _same(call, values, want)
    hits = containers.entries(pairs, call.at, want)
    if values and isinstance(values[0], cst.Call | cst.GeneratorExp | cst.ListComp) and want.path:
        hits = union(hits, call.at.trace(values[0], want.rest().under(w.EACH, "[1]")))
    return hits


def _dump(call: Call, values: Values, want: Want) -> Hits:
    """An object as a dict of its fields."""
    at, chosen = call.at, _keyword(call, "include") or _keyword(call, "exclude")
    if chosen and want.volatile and not want.path:
        names = set(sources.strings(chosen, at))
        if chosen is not _keyword(call, "include"):
            kinds = [hit for hit in at.trace(values[0], w.IDENTITY) if isinstance(hit, Defined)]
            names = {name for kind in kinds for name in objects.fields(at.flow, kind.scope)} - names
        return union(*[at.trace(values[0], want.under(name)) for name in sorted(names)])
    return call.at.trace_all(values[:1], want.flagged(w.PRINTED) if want.volatile else want)


def _print(call: Call, values: Values, want: Want) -> Hits:
    printed = want.printed()
    if want.role == w.FOLDER or want.head == w.TEST:
        return _same(call, values, want)
    sort_keys = _keyword(call, "sort_keys")
    sorts = dotted(sort_keys) == "True" if sort_keys else "yaml" in dotted(call.func)
    return call.at.trace_all(values[:1], printed and printed.flagged(w.KEYS_SORTED * sorts))


def _parse(call: Call, values: Values, want: Want) -> Hits:
    """Any part of the result comes from the whole of the argument."""
    if want.role == w.STRINGS:
        return _stored_strings(call.at, call.at.trace_all(values[:1], want.at(())), want)
    if not want.volatile or want.role == w.HISTORY:
        return NOTHING
    keeps = want.head in (w.TEST, w.SIZE)
    return call.at.trace_all(values[:1], want if keeps else want.at(()))


def _stored_strings(at: At, names: Hits, want: Want) -> Hits:
    """Of the name of a data file, the strings that it holds at the wanted place."""
    resources, found = at.flow.project.resources, dict(names)
    for hit, trace in names.items():
        if isinstance(hit, Named) and hit.text.endswith((".yaml", ".yml", ".json", ".toml")):
            del found[hit]
            for path in resources.named(hit.text, trace[0].statement.file.name):
                found |= {Named("string", s): trace for s in resources.strings_at(path, want.path)}
    return found


def _render(call: Call, values: Values, want: Want) -> Hits:
    return (templates.rendered(call, values[0], want, guess=True) or NOTHING) if values else NOTHING


def _split(call: Call, values: Values, want: Want) -> Hits:
    at_date_end = len(values) == 1 or literal(values[1]) in (" ", "T")
    return _parse(call, values, want.flagged(w.CLIPPED * (want.head == "[0]" and at_date_end)))


def _join(call: Call, values: Values, want: Want) -> Hits:
    printed = want.printed() or (want if want.head == w.TEST else None)
    printed = printed and printed._replace(flags=printed.flags & ~w.SHOWN)  # items are strings
    return formatting.built(call.at.trace_all(values, printed), call.node, call.at)


def _replace(call: Call, values: Values, want: Want) -> Hits:
    if all(integer(_keyword(call, unit)) is not None for unit in ("hour", "minute")):
        keeps_seconds = _keyword(call, "second") is None or _keyword(call, "microsecond") is None
        want = want if keeps_seconds else want.without({"PG001"})
    inserted = call.at.trace_all(values[2:3], want.printed())
    return union(_same(call, values, want), formatting.built(inserted, call.node, call.at))


def _substitute(call: Call, values: Values, want: Want) -> Hits:
    """`re.sub(pattern, new, text)`"""
    return call.at.trace_all(values[1:], want.printed())


def _format(call: Call, values: Values, want: Want) -> Hits:
    return formatting.filled(call, values[0], dotted(call.func).rpartition(".")[2], want)


def _strftime(call: Call, values: Values, want: Want) -> Hits:
    form = values[1] if len(values) > 1 else _keyword(call, "format")
    if form is None:
        return _print(call, values, want)
    return formatting.strftime(values[0], form, call.at, want)


def _time_strftime(call: Call, values: Values, want: Want) -> Hits:
    return _strftime(call, values[::-1], want) if len(values) > 1 else NOTHING


def _sorted(call: Call, values: Values, want: Want) -> Hits:
    if want == w.IDENTITY:
        return containers.builtin("list")
    hits = call.at.trace_all(values[:1], containers.items_of(want))
    order = None if want.path else want.sequence()
    return union(hits, call.at.trace_all(values[:1], order and order.without(w.ORDER_CODES)))


def _set(call: Call, values: Values, want: Want) -> Hits:
    if want == w.IDENTITY:
        return containers.builtin("set")
    if not values and call.at.statement.keyword == "return":
        return NOTHING
    return union(sources.unordered(call.node, call.at, want), _sorted(call, values, want))


def _pick(call: Call, values: Values, want: Want) -> Hits:
    """`max`, `min`, `sum`, `next`: one item, or one argument."""
    return call.at.trace_all(values[:1], want.under(w.EACH)) or call.at.trace_all(
        values if len(values) > 1 else (), want.without(w.ORDER_CODES)
    )


def _size(call: Call, values: Values, want: Want) -> Hits:
    if not want.volatile or want.head not in ("", w.TEST):
        return NOTHING
    return call.at.trace_all(values, want.text(want.head or w.SIZE, codes=w.CONTENT_CODES))


def _test(call: Call, values: Values, want: Want) -> Hits:
    return call.at.trace_all(values[:1], want.tested())


def _zip(call: Call, values: Values, want: Want) -> Hits:
    """`zip`; and `enumerate`, which zips a counter in front."""
    columns: list[cst.BaseExpression | None] = [*values]
    if dotted(call.func) == "enumerate":
        columns = [None, *values[:1]]
    if want.head == w.EACH and len(want.path) > 1 and w.is_index(want.path[1]):
        chosen = columns[int(want.path[1][1:-1]) :][:1]
        return call.at.trace_all(chosen, want.at((w.EACH, *want.path[2:])))
    return call.at.trace_all(columns, want)


def _gather(call: Call, values: Values, want: Want) -> Hits:
    found = []
    for index, arg in enumerate(arg for arg in call.args if not arg.keyword):
        found.append(call.at.trace(arg.value, want if arg.star else want.into(w.index_step(index))))
    return union(*found)


def _map(call: Call, values: Values, want: Want) -> Hits:
    function, *iterables = values[-2:] if isinstance(call.func, cst.Attribute) else values
    item = want.into(w.EACH)
    results = call.at.trace(function, item and item.under(w.CALL))
    passes = want if want.head in ("", w.ORDER) or want.path == (w.EACH,) else None
    return union(results, call.at.trace_all(iterables, passes))


def _get(call: Call, values: Values, want: Want) -> Hits:
    """`get`, `pop`, `setdefault` and `getattr`."""
    if len(values) == 1:
        return call.at.trace(values[0], want.under(w.EACH))
    if dotted(call.func) == "getattr" and stores.key_step(values[1]) == w.ANY:
        return call.at.trace_all(values[2:], want)
    names_method = dotted(call.func) == "getattr" and want == w.IDENTITY
    if names_method and (found := dispatch.methods(values[0], stores.key_step(values[1]), call.at)):
        return found
    hits = containers.item(call.node, values[0], values[1], call.at, want)
    return union(hits, call.at.trace_all(values[2:3], want))


def _keys(call: Call, values: Values, want: Want) -> Hits:
    return _view(call.at, values[0], want, (w.EACH,))


def _values(call: Call, values: Values, want: Want) -> Hits:
    return _view(call.at, values[0], want, (w.ANY,))


def _items(call: Call, values: Values, want: Want) -> Hits:
    item = want.into(w.EACH)
    if item and item.head in ("[0]", "[1]"):
        return call.at.trace(values[0], item.rest().under(w.EACH if item.head == "[0]" else w.ANY))
    return _view(call.at, values[0], want, (w.EACH, w.ANY))


def _view(at: At, mapping: cst.BaseExpression, want: Want, parts: tuple[str, ...]) -> Hits:
    if not want.path and want.volatile and len(parts) > 1:
        return at.trace(mapping, want)
    item = want.into(w.EACH)
    found = [at.trace(mapping, item and item.under(part)) for part in parts]
    return union(*found, at.trace(mapping, want.sequence()))


def _field(call: Call, values: Values, want: Want) -> Hits:
    """A field of a dataclass, attrs or pydantic: its default."""
    at = call.at
    factory = _keyword(call, "default_factory") or _keyword(call, "factory")
    if factory and dotted(factory) in ("set", "frozenset"):
        return _set(call._replace(node=factory), [], want)
    made = at.trace(factory, want.under(w.CALL))
    made = at.step(made, call.node, "it is the default of this field", Timing.DEFAULT)
    return union(made, at.trace_all([*values[:1], _keyword(call, "default")], want))


def _read(call: Call, values: Values, want: Want) -> Hits:
    """A file's text does not depend on how its path was found, but a template is known by it."""
    if want.head == "globals" or dotted(call.func).endswith("from_string"):
        return _same(call, values, want) if want.path else _last(call, values, want)
    return _any(call, values, want.at(())) if want.role == w.STRINGS else NOTHING


def _locals(call: Call, values: Values, want: Want) -> Hits:
    return call.at.trace(cst.Name(want.head), want.rest()) if want.head.isidentifier() else NOTHING


def _nothing(call: Call, values: Values, want: Want) -> Hits:
    return NOTHING


BEHAVIOURS: dict[str, Behaviour] = {
    function.__name__[1:]: function
    for function in (
        *(_record, _pass, _same, _last, _any, _copy, _dump, _print, _parse, _split, _join),
        *(
            _replace,
            _substitute,
            _format,
            _render,
            _strftime,
            _time_strftime,
            _sorted,
            _set,
            _pick,
            _size,
        ),
        *(
            _test,
            _zip,
            _gather,
            _map,
            _get,
            _keys,
            _values,
            _items,
            _field,
            _read,
            _locals,
            _nothing,
        ),
    )
}
_KEEP_IDENTITY = frozenset(
    "same last any copy sorted set pick zip gather get keys values items field".split()
)
