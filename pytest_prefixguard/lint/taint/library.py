"""Calls of code outside the project. `models/library.toml` says how each one behaves."""

from __future__ import annotations

from collections.abc import Callable

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.trees import dotted, integer, literal
from pytest_prefixguard.lint.taint import (
    call_graph,
    constants,
    containers,
    formatting,
    messages,
    objects,
    sources,
    stores,
    templates,
    volatility,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Defined, Hits, Named, Timing, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Call

Values = list[cst.BaseExpression]
Behaviour = Callable[[Call, Values, Query], Hits]


def external(call: Call, name: str, query: Query) -> Hits:
    owner, _, last = name.rpartition(".")
    kind = call.at.solver.models.function_kind(name)
    if kind is None and "()" in owner and isinstance(call.func, cst.Attribute):
        return unknown(call, query) or _named_result(name, query)
    if kind is None:
        kind = "record" if last[:1].isupper() or owner.rpartition(".")[2][:1].isupper() else "pass"
    if query.role == q.NAMES and kind not in _KEEP_IDENTITY:
        if query.path:
            return record(call, query) if kind == "record" else NOTHING
        return containers.builtin(last) if owner == "builtins" else _named_result(name, query)
    return BEHAVIOURS[kind](call, _positional(call), query)


def _named_result(name: str, query: Query) -> Hits:
    is_short = name.count("()") < 3
    return {Named("external", name + "()"): ()} if query == q.IDENTITY and is_short else NOTHING


def unknown(call: Call, query: Query) -> Hits:
    """A method of a value of unknown type, or a function that was handed in."""
    at, func = call.at, call.func
    if not isinstance(func, cst.Attribute):
        # A callback may print its arguments; far from the prompt, that guess is mostly wrong.
        passed = _pass(call, _positional(call), query) if query.reach >= q.REACH - 1 else NOTHING
        return union(at.trace(func, query.under(q.CALL)), passed)
    if query.head == q.SYSTEM:  # `prompt.partial(...)`, `prompt.pipe(model)`
        return at.trace(func.value, query)
    kind = at.solver.models.methods.get(func.attr.value)
    if kind is None:
        follows = query.volatile and q.CALL not in query.path and len(query.path) < 2
        return at.trace(func.value, query.under(func.attr.value, q.CALL)) if follows else NOTHING
    if query.role == q.NAMES and kind not in _KEEP_IDENTITY:
        is_text = kind in ("join", "split", "replace") and not query.path
        return containers.builtin("str") if is_text else NOTHING
    return BEHAVIOURS[kind](call, [func.value, *_positional(call)], query)


def _positional(call: Call) -> Values:
    return [arg.value for arg in call.args if not arg.keyword and arg.star != "**"]


def _keyword(call: Call, name: str) -> cst.BaseExpression | None:
    return next((arg.value for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def is_turn(call: Call) -> bool:
    """Whether a call builds a user's, an assistant's or a tool's message."""
    first = call.args[0].value if len(call.args) > 1 and not call.args[0].keyword else None
    role = (
        _keyword(call, "role")
        or _keyword(call, "message_type")
        or (first if literal(first) else None)
    )
    return messages.role_of(role) == "turn" or call.at.solver.models.is_turn(dotted(call.func))


def record(call: Call, query: Query) -> Hits:
    return _record(call, _positional(call), query)


def _record(call: Call, values: Values, query: Query) -> Hits:
    """Trace a library's class, whose keywords are taken to be its fields."""
    at = call.at
    if query.volatile and is_turn(call):
        return NOTHING
    pairs = [(a.keyword and a.keyword.value, a.value) for a in call.args if a.value not in values]
    if query.role == q.TEXT and not query.path and "Template" in dotted(call.func):
        return templates.held_by(call, query)
    if query.head == q.SYSTEM:
        is_system = "System" in dotted(call.func)
        return at.trace_all([arg.value for arg in call.args], query.rest() if is_system else query)
    if query.role == q.TOOLS and not query.path:
        fields = at.solver.models.tool_fields
        return union(*[containers.entries(pairs, at, query.tool_field(name)) for name in fields])
    own = query if not query.path or query.head in (q.ORDER, q.EACH) else None
    if query.head in ("content", "text", "name", "stem", "template"):
        own = query.rest()
    return union(containers.entries(pairs, at, query), at.trace_all(values, own))


def _pass(call: Call, values: Values, query: Query) -> Hits:
    """Trace a function in whose result any argument may show."""
    if query.role in (q.NAMES, q.FOLDER) or query.head not in ("", q.ORDER, q.EACH):
        return NOTHING
    keywords = [arg.value for arg in call.args if arg.keyword]
    return call.at.trace_all([*values, *keywords], query)


def _same(call: Call, values: Values, query: Query) -> Hits:
    return call.at.trace_all(values[:1], query)


def _last(call: Call, values: Values, query: Query) -> Hits:
    return call.at.trace_all(values[-1:], query)


def _any(call: Call, values: Values, query: Query) -> Hits:
    return call.at.trace_all(values, query)


def _copy(call: Call, values: Values, query: Query) -> Hits:
    """`dict(a, b=c)`, `replace(a, b=c)`, `a.model_copy(update=...)`"""
    pairs: list[tuple[str | None, cst.BaseExpression]] = [(None, value) for value in values[:1]]
    for arg in call.args:
        if arg.value not in values:
            name = arg.keyword.value if arg.keyword else None
            pairs.append((None if name == "update" else name, arg.value))
    if values and query == q.IDENTITY and dotted(call.func) != "dict":
        return _same(call, values, query)
    hits = containers.entries(pairs, call.at, query)
    if values and isinstance(values[0], cst.Call | cst.GeneratorExp | cst.ListComp) and query.path:
        hits = union(hits, call.at.trace(values[0], query.rest().under(q.EACH, "[1]")))
    return hits


def _dump(call: Call, values: Values, query: Query) -> Hits:
    """An object as a dict of its fields."""
    at, chosen = call.at, _keyword(call, "include") or _keyword(call, "exclude")
    if chosen and query.volatile and not query.path:
        names = set(sources.strings(chosen, at))
        if chosen is not _keyword(call, "include"):
            kinds = [hit for hit in at.trace(values[0], q.IDENTITY) if isinstance(hit, Defined)]
            names = {
                name for kind in kinds for name in objects.fields(at.solver, kind.scope)
            } - names
        return union(*[at.trace(values[0], query.under(name)) for name in sorted(names)])
    return call.at.trace_all(values[:1], query.flagged(q.PRINTED) if query.volatile else query)


def _print(call: Call, values: Values, query: Query) -> Hits:
    printed = query.printed()
    if query.role == q.FOLDER or query.head == q.TEST:
        return _same(call, values, query)
    sort_keys = _keyword(call, "sort_keys")
    sorts = dotted(sort_keys) == "True" if sort_keys else "yaml" in dotted(call.func)
    return call.at.trace_all(values[:1], printed and printed.flagged(q.KEYS_SORTED * sorts))


def _parse(call: Call, values: Values, query: Query) -> Hits:
    """Trace a parser, for which any part of the result comes from the whole argument."""
    if query.role == q.STRINGS:
        return _stored_strings(call.at, call.at.trace_all(values[:1], query.at(())), query)
    if not query.volatile:
        return NOTHING
    keeps = query.head in (q.TEST, q.SIZE)
    return call.at.trace_all(values[:1], query if keeps else query.at(()))


def _stored_strings(at: At, names: Hits, query: Query) -> Hits:
    """Of the name of a data file, the strings that it holds at the wanted place."""
    resources, found = at.solver.project.resources, dict(names)
    for hit, trace in names.items():
        if isinstance(hit, Named) and hit.text.endswith((".yaml", ".yml", ".json", ".toml")):
            del found[hit]
            for path in resources.named(hit.text, trace[0].statement.file.name):
                found |= {Named("string", s): trace for s in resources.strings_at(path, query.path)}
    return found


def _render(call: Call, values: Values, query: Query) -> Hits:
    return (
        (templates.rendered(call, values[0], query, guess=True) or NOTHING) if values else NOTHING
    )


def _split(call: Call, values: Values, query: Query) -> Hits:
    at_date_end = len(values) == 1 or literal(values[1]) in (" ", "T")
    return _parse(call, values, query.flagged(q.CLIPPED * (query.head == "[0]" and at_date_end)))


def _join(call: Call, values: Values, query: Query) -> Hits:
    printed = query.printed() or (query if query.head == q.TEST else None)
    printed = printed and printed._replace(flags=printed.flags & ~q.SHOWN)  # items are strings
    return formatting.built(call.at.trace_all(values, printed), call.node, call.at)


def _replace(call: Call, values: Values, query: Query) -> Hits:
    if all(integer(_keyword(call, unit)) is not None for unit in ("hour", "minute")):
        keeps_seconds = _keyword(call, "second") is None or _keyword(call, "microsecond") is None
        query = query if keeps_seconds else query.without({volatility.CLOCK})
    inserted = call.at.trace_all(values[2:3], query.printed())
    return union(_same(call, values, query), formatting.built(inserted, call.node, call.at))


def _substitute(call: Call, values: Values, query: Query) -> Hits:
    """`re.sub(pattern, new, text)`"""
    return call.at.trace_all(values[1:], query.printed())


def _format(call: Call, values: Values, query: Query) -> Hits:
    return formatting.filled(call, values[0], dotted(call.func).rpartition(".")[2], query)


def _strftime(call: Call, values: Values, query: Query) -> Hits:
    form = values[1] if len(values) > 1 else _keyword(call, "format")
    if form is None:
        return _print(call, values, query)
    return formatting.strftime(values[0], form, call.at, query)


def _time_strftime(call: Call, values: Values, query: Query) -> Hits:
    return _strftime(call, values[::-1], query) if len(values) > 1 else NOTHING


def _sorted(call: Call, values: Values, query: Query) -> Hits:
    if query == q.IDENTITY:
        return containers.builtin("list")
    hits = call.at.trace_all(values[:1], containers.items_of(query))
    order = None if query.path else query.sequence()
    return union(hits, call.at.trace_all(values[:1], order and order.without(volatility.ORDERS)))


def _set(call: Call, values: Values, query: Query) -> Hits:
    if query == q.IDENTITY:
        return containers.builtin("set")
    if not values and call.at.statement.keyword == "return":
        return NOTHING
    return union(sources.unordered(call.node, call.at, query), _sorted(call, values, query))


def _pick(call: Call, values: Values, query: Query) -> Hits:
    """`max`, `min`, `sum`, `next`: one item, or one argument."""
    return call.at.trace_all(values[:1], query.under(q.EACH)) or call.at.trace_all(
        values if len(values) > 1 else (), query.without(volatility.ORDERS)
    )


def _size(call: Call, values: Values, query: Query) -> Hits:
    if not query.volatile or query.head not in ("", q.TEST):
        return NOTHING
    return call.at.trace_all(values, query.text(query.head or q.SIZE, kinds=volatility.CONTENTS))


def _test(call: Call, values: Values, query: Query) -> Hits:
    return call.at.trace_all(values[:1], query.tested())


def _zip(call: Call, values: Values, query: Query) -> Hits:
    """`zip`; and `enumerate`, which zips a counter in front."""
    columns: list[cst.BaseExpression | None] = [*values]
    if dotted(call.func) == "enumerate":
        columns = [None, *values[:1]]
    if query.head == q.EACH and len(query.path) > 1 and q.is_index(query.path[1]):
        chosen = columns[int(query.path[1][1:-1]) :][:1]
        return call.at.trace_all(chosen, query.at((q.EACH, *query.path[2:])))
    return call.at.trace_all(columns, query)


def _gather(call: Call, values: Values, query: Query) -> Hits:
    found = []
    for index, arg in enumerate(arg for arg in call.args if not arg.keyword):
        found.append(
            call.at.trace(arg.value, query if arg.star else query.into(q.index_step(index)))
        )
    return union(*found)


def _map(call: Call, values: Values, query: Query) -> Hits:
    function, *iterables = values[-2:] if isinstance(call.func, cst.Attribute) else values
    item = query.into(q.EACH)
    results = call.at.trace(function, item and item.under(q.CALL))
    passes = query if query.head in ("", q.ORDER) or query.path == (q.EACH,) else None
    return union(results, call.at.trace_all(iterables, passes))


def _get(call: Call, values: Values, query: Query) -> Hits:
    """`get`, `pop`, `setdefault` and `getattr`."""
    if len(values) == 1:
        return call.at.trace(values[0], query.under(q.EACH))
    if dotted(call.func) == "getattr" and stores.key_step(values[1]) == q.ANY:
        passed = constants.key_of(values[1], call.at) if query.volatile else None
        named = call.at.trace(values[0], query.under(passed)) if passed else NOTHING
        return union(named, call.at.trace_all(values[2:], query))
    names_method = dotted(call.func) == "getattr" and query == q.IDENTITY
    if names_method and (
        found := call_graph.methods(values[0], stores.key_step(values[1]), call.at)
    ):
        return found
    hits = containers.item(call.node, values[0], values[1], call.at, query)
    return union(hits, call.at.trace_all(values[2:3], query))


def _keys(call: Call, values: Values, query: Query) -> Hits:
    return _view(call.at, values[0], query, (q.EACH,))


def _values(call: Call, values: Values, query: Query) -> Hits:
    return _view(call.at, values[0], query, (q.ANY,))


def _items(call: Call, values: Values, query: Query) -> Hits:
    item = query.into(q.EACH)
    if item and item.head in ("[0]", "[1]"):
        return call.at.trace(values[0], item.rest().under(q.EACH if item.head == "[0]" else q.ANY))
    return _view(call.at, values[0], query, (q.EACH, q.ANY))


def _view(at: At, mapping: cst.BaseExpression, query: Query, parts: tuple[str, ...]) -> Hits:
    if not query.path and query.volatile and len(parts) > 1:
        return at.trace(mapping, query)
    item = query.into(q.EACH)
    found = [at.trace(mapping, item and item.under(part)) for part in parts]
    return union(*found, at.trace(mapping, query.sequence()))


def _field(call: Call, values: Values, query: Query) -> Hits:
    """A field of a dataclass, attrs or pydantic: its default."""
    at = call.at
    factory = _keyword(call, "default_factory") or _keyword(call, "factory")
    if factory and dotted(factory) in ("set", "frozenset"):
        return _set(call._replace(node=factory), [], query)
    made = at.trace(factory, query.under(q.CALL))
    made = at.step(made, call.node, "it is the default of this field", Timing.DEFAULT)
    return union(made, at.trace_all([*values[:1], _keyword(call, "default")], query))


def _read(call: Call, values: Values, query: Query) -> Hits:
    """Trace a file read.

    Its text does not depend on its path, but the path identifies a template.
    """
    if query.head == "globals" or dotted(call.func).endswith("from_string"):
        return _same(call, values, query) if query.path else _last(call, values, query)
    return _any(call, values, query.at(())) if query.role == q.STRINGS else NOTHING


def _locals(call: Call, values: Values, query: Query) -> Hits:
    return (
        call.at.trace(cst.Name(query.head), query.rest()) if query.head.isidentifier() else NOTHING
    )


def _nothing(call: Call, values: Values, query: Query) -> Hits:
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
