"""Instances of the project's classes, and what their fields hold."""

from __future__ import annotations

import re

import libcst as cst

from pytest_prefixguard.lint.flow import (
    callers,
    calls,
    classes,
    dispatch,
    library,
    parameters,
    sources,
    stores,
    templates,
    typed,
    variables,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import CONSTRUCTORS, At, Call, Flow, fact, question
from pytest_prefixguard.lint.flow.hits import (
    NOTHING,
    Defined,
    Hits,
    Param,
    Timing,
    then,
    union,
)
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.finder import Usage
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.syntax import dotted

MOST_SETTERS = 12  # files; an attribute that more of them set is too common to tell apart
LARGE_CLASS = 100  # logical lines

_WRITTEN = Usage(
    ".", r"( \+?= (?!None\n|True\n|False\n)|\.(?:append|extend)\()", r"(?<!\sself)\.\Z"
)
_HOLDER = re.compile(r"([^\W\d]\w*\.)+")
_FIELD = r"(\w+)\s*:(?!\s*(?:\w+\.)?(?:ClassVar|KW_ONLY))"
_TEXT_FIELDS = ("content", "text")


def method_name(method: Scope, on_instance: bool) -> Defined:
    bound = method.decorated("classmethod") or (
        on_instance and not method.decorated("staticmethod")
    )
    return Defined("method" if bound else "function", method)


def definition(flow: Flow, scope: Scope, want: Want) -> Hits:
    """A function or class, as a value."""
    if want.role == w.NAMES and not want.path:
        return {Defined("class" if scope.keyword == "class" else "function", scope): ()}
    if scope.keyword == "def":
        return calls.function_value(flow, scope, want)
    if want.head == w.CALL:
        return any_instance(flow, scope, want.rest())
    if found := classes.methods(flow, scope, want.head, False) if want.path else None:
        return union(*[calls.function_value(flow, method, want.rest()) for method in found])
    return _class_value(flow, scope, want) if want.path else NOTHING


def receiver(call: Call, method: Scope, want: Want) -> Hits:
    """The object that a method is called on."""
    at = call.at
    if isinstance(call.func, cst.Attribute):
        node = call.func.value
        node = cst.Name("self") if dotted(node) == "super()" else node
        if any(isinstance(kind, Defined) for kind in at.trace(node, w.IDENTITY)):
            return at.trace(node, want)
    if method.name == "__init__" or not method.owner:
        return NOTHING
    return any_instance(at.flow, method.owner, want)


def shared_field(flow: Flow, scope: Scope, name: str, want: Want) -> Hits | None:
    """A field of a parameter whose class is large, as any such object may hold it.

    Records are followed one by one. An agent or a session is passed everywhere and has many
    fields, so one answer for each field serves all of its readers.
    """
    if not want.head.isidentifier() or want.role == w.NAMES or want.head in _TEXT_FIELDS:
        return None
    if not (owners := _large_classes(flow, scope, name)):
        return None
    for writer in variables.writers(flow, scope, name, want.head).statements:
        bound, changed, _ = stores.targets_of(flow, writer)
        if name in bound or ((name, want.head) in changed and "=" in writer.code.partition("(")[0]):
            return None
    if not want.reach:
        return NOTHING
    wide = want._replace(reach=3 if want.reach > 3 else want.reach // 2)
    return union(*[_closed_field(flow, cls, wide) for cls in owners])


@question
def _closed_field(flow: Flow, cls: Scope, want: Want) -> Hits:
    return parameters.close(flow, any_instance(flow, cls, want))


@fact
def _large_classes(flow: Flow, scope: Scope, name: str) -> list[Scope]:
    while scope.keyword == "def" and not variables.writers(flow, scope, name, "").local:
        scope = scope.scope
    if name not in scope.parameters:
        return []
    kinds = parameters.symbol(flow, scope, name, w.IDENTITY)
    found = [kind.scope for kind in kinds if isinstance(kind, Defined) and kind.kind == "instance"]
    is_large = any(c.size > LARGE_CLASS for cls in found for c in classes.ancestry(flow, cls))
    return found if is_large else []


def any_instance(flow: Flow, cls: Scope, want: Want) -> Hits:
    """An object that may have been built anywhere, of this class or a subclass."""
    if not want.path:
        return {Defined("instance", cls): ()} if want.role == w.NAMES else NOTHING
    if not want.head.isidentifier():
        return _protocol(flow, cls, want, True)
    return _any_instance(flow, cls, want)


@question
def _any_instance(flow: Flow, cls: Scope, want: Want) -> Hits:
    name = want.head
    if found := classes.methods(flow, cls, name, True):
        return union(*[_method_value(flow, method, want.rest()) for method in found])
    ancestors = classes.ancestry(flow, cls)
    if want.role == w.NAMES:
        own = _class_value(flow, cls, want)
        return own or union(*[_left_by(flow, m, want) for m in _writing(flow, ancestors, name)])
    below = classes.descendants(flow, cls)
    parts = [_class_value(flow, c, want) for c in (cls, *below)]
    writing = _writing(flow, ancestors + below, name)
    if each := want.spread(w.cost_of(len(writing) // 2)):
        parts += [_left_by(flow, method, each) for method in writing]
    # Every message of the program has the text fields.
    if name not in _TEXT_FIELDS:
        given = [_given(flow, c, want) for c in (cls, *below) if _is_record(flow, c)]
        parts += [*given, _set_from_outside(flow, cls, want)]
        if not any(given) and len(want.path) > 1:
            parts.append(_field_type(flow, cls, want))
    return union(*parts)


def _method_value(flow: Flow, method: Scope, want: Want) -> Hits:
    if dispatch.is_property(method):
        return calls.summary(flow, method, want, None)
    if want == w.IDENTITY:
        return {method_name(method, True): ()}
    return calls.function_value(flow, method, want)


def _protocol(flow: Flow, cls: Scope, want: Want, overrides: bool) -> Hits:
    iterated = want.head in (w.EACH, w.ORDER)
    name = "__iter__" if iterated else "__call__" if want.head == w.CALL else ""
    found = classes.methods(flow, cls, name, overrides) if name else []
    return union(*[calls.summary(flow, m, want if iterated else want.rest(), None) for m in found])


def _class_statement(flow: Flow, cls: Scope, name: str) -> Statement | None:
    for known in classes.ancestry(flow, cls):
        for statement in reversed(variables.writers(flow, known, name, "").statements):
            if name in stores.targets_of(flow, statement).bound:
                return statement
    return None


def _class_value(flow: Flow, cls: Scope, want: Want) -> Hits:
    statement = _class_statement(flow, cls, want.head)
    if statement is None:
        return NOTHING
    variable = variables.Variable(flow, statement.scope, want.head, want.rest(), None)
    if "=" not in statement.code and not isinstance(statement, Scope):
        return _field_type(flow, cls, want) if want.role == w.NAMES else NOTHING
    return flow.ask_anywhere(("class", statement, want), lambda: variable.after(statement))


def _field_type(flow: Flow, cls: Scope, want: Want) -> Hits:
    statement = _class_statement(flow, cls, want.head)
    tree = statement and not statement.keyword and flow.syntax.tree(statement)
    if statement and isinstance(tree, cst.AnnAssign):
        return typed.annotated(tree.annotation.annotation, At(flow, statement), want.rest())
    return NOTHING


def _writing(flow: Flow, family: list[Scope], name: str) -> list[Scope]:
    return [method for cls in family for method in _writing_methods(flow, cls, name)]


@fact
def _writing_methods(flow: Flow, cls: Scope, name: str) -> list[Scope]:
    """The methods, and closures in them, that may write `self.name`."""
    found = []
    for statement, _ in cls.uses(name, Usage("self.")):
        if ("self", name) in stores.targets_of(flow, statement).changed:
            found.append(statement.scope)
    if classes.has_foreign_base(flow, cls):  # `super().__init__(name=...)` sets a field too
        found += [m for m in classes.own_methods(cls, "__init__") if m.mentions(name)]
    return list(dict.fromkeys(found))


def _left_by(flow: Flow, method: Scope, want: Want) -> Hits:
    hits = variables.shared(flow, method, "self", want)
    return {hit: trace for hit, trace in hits.items() if hit != Param(method, "self", want)}


@fact
def fields(flow: Flow, cls: Scope) -> list[str]:
    """The annotated fields of a dataclass or model, in the order of its constructor."""
    ancestors = reversed(classes.ancestry(flow, cls))
    return list(dict.fromkeys(name for each in ancestors for name in each.beginnings(_FIELD)))


def _is_record(flow: Flow, cls: Scope) -> bool:
    return not classes.methods(flow, cls, "__init__", False)


def _field_argument(call: Call, cls: Scope, want: Want) -> Hits | None:
    names, name = fields(call.at.flow, cls), want.head
    for index, arg in enumerate(call.args):
        given = arg.keyword.value if arg.keyword else names[index : index + 1]
        if not arg.star and given in (name, [name]):
            hits = call.at.trace(arg.value, want.rest())
            return call.at.step(hits, arg.value, f"it becomes the field `{name}` of {cls.name}")
    spread = [arg.value for arg in call.args if arg.star == "**"]
    return call.at.trace_all(spread, want) or None


def _given(flow: Flow, cls: Scope, want: Want) -> Hits:
    names = fields(flow, cls)
    position = names.index(want.head) if want.head in names else None
    made = callers.calling(flow, cls, want.head, position, want)
    return union(*[_field_argument(call, cls, far) or NOTHING for call, _, far in made])


def _set_from_outside(flow: Flow, cls: Scope, want: Want) -> Hits:
    """`agent.name = ...`, where `agent` is of this class."""
    family = {*classes.ancestry(flow, cls), *classes.descendants(flow, cls)}
    found = []
    writes = _outside_writes(flow, want.head)
    farther = want.spread(w.cost_of(len(writes)))
    for statement, root, node in writes if farther else ():
        assert farther
        at = At(flow, statement)
        if any(isinstance(k, Defined) and k.scope in family for k in at.trace(node, w.IDENTITY)):
            inner = farther.under(*stores.target_of(node)[1])
            hits = variables.Variable(flow, statement.scope, root, inner, None).after(statement)
            found.append(
                {h: t for h, t in hits.items() if h != Param(statement.scope, root, inner)}
            )
    return union(*found)


@fact
def _outside_writes(flow: Flow, name: str) -> list[tuple[Statement, str, cst.BaseExpression]]:
    found = []
    files = flow.project.words.setters(name)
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


def constructed(call: Call, cls: Scope, want: Want) -> Hits:
    """The object that this very call builds."""
    at = call.at
    if want == w.IDENTITY:
        return {Defined("instance" if dotted(call.func) == "cls" else "exact", cls): ()}
    if want.volatile and library.is_turn(call):
        return NOTHING
    key = ("built", at.statement, call.node, cls, want)
    return at.flow.ask(key, at.frame, lambda: _built(call, cls, want))


def _built(call: Call, cls: Scope, want: Want) -> Hits:
    at, name = call.at, want.head
    flow = at.flow
    if not want.path:
        return _whole(call, cls, want)
    if w.is_index(name) or name == w.ANY:
        names = fields(flow, cls)
        names = names if name == w.ANY else names[int(name[1:-1]) :][:1]
        return union(*[constructed(call, cls, want.rest().under(n)) for n in names])
    if not name.isidentifier():
        return _on(call, cls, _protocol(flow, cls, want, False))
    if found := classes.methods(flow, cls, name, False):
        return _on(call, cls, union(*[_method_value(flow, m, want.rest()) for m in found]))
    inits = classes.methods(flow, cls, "__init__", False)
    parts = [calls.left_in(parameters.enter(init, call, True), "self", want) for init in inits]
    given = None if inits else _field_argument(call, cls, want)
    parts.append(_class_value(flow, cls, want) if given is None else given)
    writing = _writing(flow, classes.ancestry(flow, cls), name)
    each = want.spread(w.cost_of(len(writing) // 2))
    for method in writing:
        if each and method.name != "__init__":
            hits = _left_by(flow, method, each)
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
    """Read `self`, in hits from the methods of `cls`, as the object that `call` builds."""
    family = classes.ancestry(call.at.flow, cls)
    found = []
    for hit, trace in hits.items():
        own = isinstance(hit, Param) and hit.name == "self" and hit.scope.owner in family
        if isinstance(hit, Param) and own and hit.scope is not call.at.statement.scope:
            found.append(then(constructed(call, cls, hit.want), *trace))
        else:
            found.append({hit: trace})
    return union(*found)


def _whole(call: Call, cls: Scope, want: Want) -> Hits:
    flow = call.at.flow
    if want.role == w.TOOLS:
        files = {call.at.statement.file, *(c.file for c in classes.ancestry(flow, cls))}
        used = [n for n in flow.models.tool_fields if any(f.has_word(n) for f in files)]
        return union(*[constructed(call, cls, want.tool_field(name)) for name in used])
    if want.role == w.STRINGS:
        return library.record(call, want)
    if want.role != w.TEXT:
        return NOTHING
    if cls.name.endswith("Template") and (held := templates.held_by(call, want)):
        return held
    for name in ("__str__", "__repr__", "__call__"):
        if found := classes.methods(flow, cls, name, False):
            return _on(call, cls, calls.summary(flow, found[0], want, None))
    names = [n for n in fields(flow, cls) if n[0] != "_"] if _is_record(flow, cls) else []
    if not want.flags & w.PRINTED:
        names = list(_TEXT_FIELDS)
    elif not names and not cls.decorators and not classes.has_foreign_base(flow, cls):
        return sources.address(call, want) if want.flags & w.SHOWN else NOTHING
    each = want.spread(w.cost_of(len(names) // 4))
    return union(*[constructed(call, cls, each.under(n)) for n in names]) if each else NOTHING
