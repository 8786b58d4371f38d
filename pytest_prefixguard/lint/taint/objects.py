"""Instances of the project's classes, and what their fields hold."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.finder import Usage
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import (
    call_graph,
    callers,
    calls,
    classes,
    library,
    parameters,
    sources,
    stores,
    templates,
    typed,
    variables,
    write_targets,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import (
    NOTHING,
    Defined,
    Hits,
    Param,
    Timing,
    then,
    union,
)
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.sizes import is_large_class
from pytest_prefixguard.lint.taint.solver import CONSTRUCTORS, At, Call, Solver, cached_query, fact

MOST_SETTERS = 12  # files; an attribute that more of them set is too common to tell apart

_WRITTEN = Usage(
    ".", r"(\s*+\+?=(?!=)\s*+(?!None\n|True\n|False\n)|\.(?:append|extend) *\()", r"(?<!\sself)\.\Z"
)
_HOLDER = re.compile(r"([^\W\d]\w*\.)+")
_FIELD = r"(\w+)\s*:(?!\s*(?:\w+\.)?(?:ClassVar|KW_ONLY))"
_TEXT_FIELDS = ("content", "text")


def method_name(method: Scope, on_instance: bool) -> Defined:
    bound = method.decorated("classmethod") or (
        on_instance and not method.decorated("staticmethod")
    )
    return Defined("method" if bound else "function", method)


def definition(solver: Solver, scope: Scope, query: Query) -> Hits:
    """A function or class, as a value."""
    if query.role == q.NAMES and not query.path:
        return {Defined("class" if scope.keyword == "class" else "function", scope): ()}
    if scope.keyword == "def":
        return calls.function_value(solver, scope, query)
    if query.head == q.CALL:
        return any_instance(solver, scope, query.rest())
    if found := classes.methods(solver, scope, query.head, False) if query.path else None:
        return union(*[calls.function_value(solver, method, query.rest()) for method in found])
    return _class_value(solver, scope, query) if query.path else NOTHING


def receiver(call: Call, method: Scope, query: Query) -> Hits:
    """The object that a method is called on."""
    at = call.at
    if isinstance(call.func, cst.Attribute):
        node = call.func.value
        node = cst.Name("self") if dotted(node) == "super()" else node
        if any(isinstance(kind, Defined) for kind in at.trace(node, q.IDENTITY)):
            return at.trace(node, query)
    if method.name == "__init__" or not method.owner:
        return NOTHING
    return any_instance(at.solver, method.owner, query)


def shared_field(solver: Solver, scope: Scope, name: str, query: Query) -> Hits | None:
    """Trace a field of a parameter whose class is large, for all instances at once.

    Small records are followed one by one. An agent or a session is passed everywhere and has many
    fields, so one answer for each field serves all of its readers.
    """
    if not query.head.isidentifier() or query.role == q.NAMES or query.head in _TEXT_FIELDS:
        return None
    if not (owners := _large_classes(solver, scope, name)):
        return None
    for writer in variables.writers(solver, scope, name, query.head).statements:
        bound, changed, _ = write_targets.targets_of(solver, writer)
        if name in bound or (
            (name, query.head) in changed and "=" in writer.code.partition("(")[0]
        ):
            return None
    if query.reach <= 0:
        return NOTHING
    wide = query._replace(reach=3 if query.reach > 3 else query.reach // 2)
    return union(*[_closed_field(solver, cls, wide) for cls in owners])


@cached_query
def _closed_field(solver: Solver, cls: Scope, query: Query) -> Hits:
    return parameters.close(solver, any_instance(solver, cls, query))


@fact
def _large_classes(solver: Solver, scope: Scope, name: str) -> list[Scope]:
    while scope.keyword == "def" and not variables.writers(solver, scope, name, "").local:
        scope = scope.scope
    if name not in scope.parameters:
        return []
    kinds = parameters.symbol(solver, scope, name, q.IDENTITY)
    found = [kind.scope for kind in kinds if isinstance(kind, Defined) and kind.kind == "instance"]
    is_large = any(
        is_large_class(solver, c) for cls in found for c in classes.ancestry(solver, cls)
    )
    return found if is_large else []


def any_instance(solver: Solver, cls: Scope, query: Query) -> Hits:
    """An object that may have been built anywhere, of this class or a subclass."""
    if not query.path:
        return {Defined("instance", cls): ()} if query.role == q.NAMES else NOTHING
    if not query.head.isidentifier():
        return _protocol(solver, cls, query, True)
    return _any_instance(solver, cls, query)


@cached_query
def _any_instance(solver: Solver, cls: Scope, query: Query) -> Hits:
    name = query.head
    if found := classes.methods(solver, cls, name, True):
        return union(*[_method_value(solver, method, query.rest()) for method in found])
    ancestors = classes.ancestry(solver, cls)
    if query.role == q.NAMES:
        own = _class_value(solver, cls, query)
        return own or union(
            *[_left_by(solver, m, query) for m in _writing(solver, ancestors, name)]
        )
    below = classes.descendants(solver, cls)
    parts = [_class_value(solver, c, query) for c in (cls, *below)]
    writing = _writing(solver, ancestors + below, name)
    if each := query.spread(q.cost_of(len(writing) // 2)):
        parts += [_left_by(solver, method, each) for method in writing]
    # Every message of the program has the text fields.
    if name not in _TEXT_FIELDS:
        given = [_given(solver, c, query) for c in (cls, *below) if _is_record(solver, c)]
        parts += [*given, _set_from_outside(solver, cls, query)]
        if not any(given) and len(query.path) > 1:
            parts.append(_field_type(solver, cls, query))
    return union(*parts)


def _method_value(solver: Solver, method: Scope, query: Query) -> Hits:
    if call_graph.is_property(method):
        return calls.summary(solver, method, query, None)
    if query == q.IDENTITY:
        return {method_name(method, True): ()}
    return calls.function_value(solver, method, query)


def _protocol(solver: Solver, cls: Scope, query: Query, overrides: bool) -> Hits:
    iterated = query.head in (q.EACH, q.ORDER)
    name = "__iter__" if iterated else "__call__" if query.head == q.CALL else ""
    found = classes.methods(solver, cls, name, overrides) if name else []
    return union(
        *[calls.summary(solver, m, query if iterated else query.rest(), None) for m in found]
    )


def _class_statement(solver: Solver, cls: Scope, name: str) -> Statement | None:
    for known in classes.ancestry(solver, cls):
        for statement in reversed(variables.writers(solver, known, name, "").statements):
            if name in write_targets.targets_of(solver, statement).bound:
                return statement
    return None


def _class_value(solver: Solver, cls: Scope, query: Query) -> Hits:
    statement = _class_statement(solver, cls, query.head)
    if statement is None:
        return NOTHING
    variable = variables.Variable(solver, statement.scope, query.head, query.rest(), None)
    if "=" not in statement.code and not isinstance(statement, Scope):
        return _field_type(solver, cls, query) if query.role == q.NAMES else NOTHING
    return solver.ask_anywhere(("class", statement, query), lambda: variable.after(statement))


def _field_type(solver: Solver, cls: Scope, query: Query) -> Hits:
    statement = _class_statement(solver, cls, query.head)
    tree = statement and not statement.keyword and solver.syntax.tree(statement)
    if statement and isinstance(tree, cst.AnnAssign):
        return typed.annotated(tree.annotation.annotation, At(solver, statement), query.rest())
    return NOTHING


def _writing(solver: Solver, family: list[Scope], name: str) -> list[Scope]:
    return [method for cls in family for method in _writing_methods(solver, cls, name)]


@fact
def _writing_methods(solver: Solver, cls: Scope, name: str) -> list[Scope]:
    """The methods, and closures in them, that may write `self.name`."""
    found = []
    for statement, _ in cls.uses(name, Usage("self.")):
        if ("self", name) in write_targets.targets_of(solver, statement).changed:
            found.append(statement.scope)
    if classes.has_foreign_base(solver, cls):  # `super().__init__(name=...)` sets a field too
        found += [m for m in classes.own_methods(cls, "__init__") if m.mentions(name)]
    return list(dict.fromkeys(found))


def _left_by(solver: Solver, method: Scope, query: Query) -> Hits:
    hits = variables.shared(solver, method, "self", query)
    return {hit: trace for hit, trace in hits.items() if hit != Param(method, "self", query)}


@fact
def fields(solver: Solver, cls: Scope) -> list[str]:
    """The annotated fields of a dataclass or model, in the order of its constructor."""
    ancestors = reversed(classes.ancestry(solver, cls))
    return list(dict.fromkeys(name for each in ancestors for name in each.beginnings(_FIELD)))


def _is_record(solver: Solver, cls: Scope) -> bool:
    return not classes.methods(solver, cls, "__init__", False)


def _field_argument(call: Call, cls: Scope, query: Query) -> Hits | None:
    names, name = fields(call.at.solver, cls), query.head
    for index, arg in enumerate(call.args):
        given = arg.keyword.value if arg.keyword else names[index : index + 1]
        if not arg.star and given in (name, [name]):
            hits = call.at.trace(arg.value, query.rest())
            return call.at.step(hits, arg.value, f"it becomes the field `{name}` of {cls.name}")
    spread = [arg.value for arg in call.args if arg.star == "**"]
    return call.at.trace_all(spread, query) or None


def _given(solver: Solver, cls: Scope, query: Query) -> Hits:
    names = fields(solver, cls)
    position = names.index(query.head) if query.head in names else None
    made = callers.calling(solver, cls, query.head, position, query)
    own = [(call, far) for call, _, far in made if not (query.volatile and library.is_turn(call))]
    return union(*[_field_argument(call, cls, far) or NOTHING for call, far in own])


def _set_from_outside(solver: Solver, cls: Scope, query: Query) -> Hits:
    """`agent.name = ...`, where `agent` is of this class."""
    family = {*classes.ancestry(solver, cls), *classes.descendants(solver, cls)}
    found = []
    writes = _outside_writes(solver, query.head)
    farther = query.spread(q.cost_of(len(writes)))
    for statement, root, node in writes if farther else ():
        assert farther
        at = At(solver, statement)
        if any(isinstance(k, Defined) and k.scope in family for k in at.trace(node, q.IDENTITY)):
            inner = farther.under(*stores.target_of(node)[1])
            hits = variables.Variable(solver, statement.scope, root, inner, None).after(statement)
            found.append(
                {h: t for h, t in hits.items() if h != Param(statement.scope, root, inner)}
            )
    return union(*found)


@fact
def _outside_writes(solver: Solver, name: str) -> list[tuple[Statement, str, cst.BaseExpression]]:
    found = []
    files = solver.project.words.setters(name)
    for file in files if len(files) <= MOST_SETTERS else ():
        for statement, offset in file.module.uses(name, _WRITTEN):
            holder = file.text[statement.start : offset]
            if _HOLDER.fullmatch(holder):
                root, *attributes = holder[:-1].split(".")
                node: cst.BaseExpression = cst.Name(root)
                for attribute in attributes:
                    node = cst.Attribute(node, cst.Name(attribute))
                found.append((statement, root, node))
    return found


def constructed(call: Call, cls: Scope, query: Query) -> Hits:
    """The object that this very call builds."""
    at = call.at
    if query == q.IDENTITY:
        return {Defined("instance" if dotted(call.func) == "cls" else "exact", cls): ()}
    if query.volatile and library.is_turn(call):
        return NOTHING
    key = ("built", at.statement, call.node, cls, query)
    return at.solver.ask(key, at.frame, lambda: _built(call, cls, query))


def _built(call: Call, cls: Scope, query: Query) -> Hits:
    at, name = call.at, query.head
    solver = at.solver
    if not query.path:
        return _whole(call, cls, query)
    if q.is_index(name) or name == q.ANY:
        names = fields(solver, cls)
        names = names if name == q.ANY else names[int(name[1:-1]) :][:1]
        return union(*[constructed(call, cls, query.rest().under(n)) for n in names])
    if not name.isidentifier():
        return _on(call, cls, _protocol(solver, cls, query, False))
    if found := classes.methods(solver, cls, name, False):
        return _on(call, cls, union(*[_method_value(solver, m, query.rest()) for m in found]))
    inits = classes.methods(solver, cls, "__init__", False)
    parts = [calls.left_in(parameters.enter(init, call, True), "self", query) for init in inits]
    given = None if inits else _field_argument(call, cls, query)
    parts.append(_class_value(solver, cls, query) if given is None else given)
    writing = _writing(solver, classes.ancestry(solver, cls), name)
    each = query.spread(q.cost_of(len(writing) // 2))
    for method in writing:
        if each and method.name != "__init__":
            hits = _left_by(solver, method, each)
            # What a public method is given for this object is seen where that call stands.
            if not method.name.startswith("_") and method.name not in CONSTRUCTORS:
                hits = {
                    h: t for h, t in hits.items() if not isinstance(h, Param) or h.name == "self"
                }
            parts.append(hits)
    return at.step(_on(call, cls, union(*parts)), call.node, "", _built_timing(at))


def _built_timing(at: At) -> Timing | None:
    return Timing.BUILT if at.statement.scope.keyword == "def" else None


def _on(call: Call, cls: Scope, hits: Hits) -> Hits:
    """Replace `self`, in hits from the methods of `cls`, with the object that `call` builds."""
    family = classes.ancestry(call.at.solver, cls)
    found = []
    for hit, trace in hits.items():
        own = isinstance(hit, Param) and hit.name == "self" and hit.scope.owner in family
        if isinstance(hit, Param) and own and hit.scope is not call.at.statement.scope:
            found.append(then(constructed(call, cls, hit.query), *trace))
        else:
            found.append({hit: trace})
    return union(*found)


def _whole(call: Call, cls: Scope, query: Query) -> Hits:
    solver = call.at.solver
    if query.role == q.TOOLS:
        files = {call.at.statement.file, *(c.file for c in classes.ancestry(solver, cls))}
        used = [n for n in solver.models.tool_fields if any(f.has_word(n) for f in files)]
        return union(*[constructed(call, cls, query.tool_field(name)) for name in used])
    if query.role == q.STRINGS:
        return library.record(call, query)
    if query.role != q.TEXT:
        return NOTHING
    if cls.name.endswith("Template") and (held := templates.held_by(call, query)):
        return held
    for name in ("__str__", "__repr__", "__call__"):
        if found := classes.methods(solver, cls, name, False):
            return _on(call, cls, calls.summary(solver, found[0], query, None))
    names = [n for n in fields(solver, cls) if n[0] != "_"] if _is_record(solver, cls) else []
    if not query.flags & q.PRINTED:
        names = list(_TEXT_FIELDS)
    elif not names and not cls.decorators and not classes.has_foreign_base(solver, cls):
        return sources.address(call, query) if query.flags & q.SHOWN else NOTHING
    each = query.spread(q.cost_of(len(names) // 4))
    return union(*[constructed(call, cls, each.under(n)) for n in names]) if each else NOTHING
