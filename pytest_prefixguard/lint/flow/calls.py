"""Calls: who is called, and what the summary of a project's own function gives."""

from __future__ import annotations

import os
import re

import libcst as cst

from pytest_prefixguard.lint.flow import (
    classes,
    effects,
    library,
    modules,
    objects,
    parameters,
    sources,
    templates,
    variables,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Call, Flow, Frame
from pytest_prefixguard.lint.flow.hits import (
    NOTHING,
    Defined,
    Hits,
    Named,
    Param,
    Source,
    Timing,
    union,
)
from pytest_prefixguard.lint.flow.stores import Store
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.outline import Scope
from pytest_prefixguard.lint.index.syntax import dotted

IDENTITY = Want(w.NAMES)
SMALL_FUNCTION = 20  # logical lines
MOST_GUESSES = 4  # methods of one name that an unknown receiver is taken to have


def call_of(node: cst.Call, at: At) -> Call:
    """The call that `node` makes, also through `asyncio.to_thread(f, x)` and its like."""
    name = node.func.attr if isinstance(node.func, cst.Attribute) else node.func
    position = at.flow.models.invokers.get(getattr(name, "value", ""))
    if position is not None and len(node.args) > position:
        invoked = node.args[position]
        if not invoked.keyword and not invoked.star:
            return Call(node, invoked.value, tuple(node.args[position + 1 :]), at)
    return Call(node, node.func, tuple(node.args), at)


def callees(call: Call) -> Hits:
    at = call.at
    return at.flow.ask(("callees", call.node), at.frame, lambda: _callees(call))


def _callees(call: Call) -> Hits:
    func, at = call.func, call.at
    if isinstance(func, cst.Attribute):
        return methods(func.value, func.attr.value, at) or _held(func, at)
    return parameters.resolve(func, at, IDENTITY)


def _held(func: cst.Attribute, at: At) -> Hits:
    """A function kept in a field, such as `self.clock`."""
    if func.attr.value in at.flow.models.common_methods or dotted(func.value) != "self":
        return NOTHING
    return parameters.resolve(func, at, IDENTITY)


def methods(receiver: cst.BaseExpression, name: str, at: At) -> Hits:
    """What `receiver.name` may be, among the members of modules and classes."""
    flow = at.flow
    if dotted(receiver) == "super()":
        return classes.inherited(flow, at.statement.scope, name)
    if not _may_be_own(flow, receiver, name) and not _is_imported(receiver, at):
        return NOTHING
    kinds = at.trace(receiver, IDENTITY)
    if any(isinstance(kind, Param) for kind in kinds) and name not in flow.models.common_methods:
        kinds = parameters.resolve(receiver, at, IDENTITY)
    found = union(*[_member(flow, kind, name) for kind in kinds if not isinstance(kind, Param)])
    if len(found) > 1 and dotted(receiver) == "self":
        found = _narrowed(at, name) or found
    if found or any(isinstance(kind, Named | Defined) for kind in kinds):
        return found
    return _guessed(flow, name, dotted(receiver))


def _may_be_own(flow: Flow, receiver: cst.BaseExpression, name: str) -> bool:
    """Where many classes have a `get` or `items`, a variable's is taken to be a dict's."""
    if name in flow.models.common_methods and len(flow.project.definers(name)) > MOST_GUESSES:
        return name in ("run", "render", "format", "invoke") or dotted(receiver).startswith("self")
    return flow.project.defines(name)


def _is_imported(node: cst.BaseExpression, at: At) -> bool:
    """Whether `node` may be, or come from, a module: judged without following any value."""
    root = dotted(node).partition(".")[0].removesuffix("()")
    scope = at.statement.scope
    if root == "?" or root in at.names or root in scope.parameters:
        return False
    found = variables.writers(at.flow, scope, root, "")
    return (
        not found.local
        or scope.keyword != "def"
        or found.statements[0].keyword in ("import", "from")
    )


def _narrowed(at: At, name: str) -> Hits:
    """Of several overrides, those that the caller's own object has."""
    frame = at.frame
    at.flow.peek(frame)
    if not (frame and frame.bound and frame.scope is at.statement.scope):
        return NOTHING
    kinds = frame.call.at.trace(getattr(frame.call.func, "value", None), IDENTITY)
    return union(*[_member(at.flow, kind, name) for kind in kinds if isinstance(kind, Defined)])


def _member(flow: Flow, kind: object, name: str) -> Hits:
    match kind:
        case Named("module", module):
            return modules.member(flow, module, IDENTITY.under(name))
        case Named("external", external):
            return {Named("external", f"{external}.{name}"): ()}
        case Defined("class" | "instance" | "exact" as how, scope):
            found = classes.methods(flow, scope, name, how == "instance")
            return {objects.method_name(m, how != "class"): () for m in found if not is_property(m)}
    return NOTHING


def _guessed(flow: Flow, name: str, receiver: str) -> Hits:
    """A distinctive name is enough; for one word, the receiver must be named like the class."""
    if name in flow.models.common_methods or name.startswith("__"):
        return NOTHING
    if len(flow.project.definers(name)) > MOST_GUESSES:
        return NOTHING
    found = [scope for scope in flow.project.definitions(name) if scope.owner]
    words = re.findall(r"[a-z]{3,}", receiver.rpartition(".")[2].lower())
    alike = [m for m in found if any(word.rstrip("s") in m.scope.name.lower() for word in words)]
    if alike or "_" not in name.strip("_") or len(found) > 2:
        found = alike
    return {objects.method_name(scope, True): () for scope in found if not is_property(scope)}


def is_property(scope: Scope) -> bool:
    return scope.decorated("property|cached_property|computed_field")


def attribute_names(node: cst.Attribute, at: At, want: Want) -> Hits:
    """What an attribute is, from what its holder is: one question for all of its attributes."""
    flow, name = at.flow, node.attr.value
    kinds = at.trace(node.value, IDENTITY)
    if not want.path and (found := union(*[_member(flow, kind, name) for kind in kinds])):
        return found
    inner = want.under(name)
    if kinds and all(isinstance(kind, Defined) and kind.kind == "instance" for kind in kinds):
        return union(
            *[objects.any_instance(flow, k.scope, inner) for k in kinds if isinstance(k, Defined)]
        )
    is_known = any(not isinstance(kind, Param) for kind in kinds)
    return at.trace(node.value, inner) if is_known or (kinds and not want.path) else NOTHING


def call(node: cst.Call, at: At, want: Want) -> Hits:
    # A call may ask several things of its operands, which would multiply along a chain of calls.
    operands = (getattr(node.func, "value", None), *(arg.value for arg in node.args[:2]))
    if any(type(operand) is cst.Call for operand in operands):
        return at.flow.ask((node, want), at.frame, lambda: _call(node, at, want))
    return _call(node, at, want)


def _call(node: cst.Call, at: At, want: Want) -> Hits:
    made = call_of(node, at)
    if made.func is not node.func and dotted(node.func).endswith("partial"):
        called = as_called(want)
        return _outcome(made, called) if called else NOTHING
    return _outcome(made, want)


def _outcome(made: Call, want: Want) -> Hits:
    models = made.at.flow.models
    targets = [h for h in callees(made) if isinstance(h, Defined | Named) and h.kind != "builtin"]
    if want.role != w.NAMES:
        names = {_qualified(t): isinstance(t, Defined) for t in targets} or {
            dotted(made.func): False
        }
        for name in names:
            want = want.without(models.sanitizers(name))
        if not targets and isinstance(made.func, cst.Attribute):
            # As written, a variable's `time.strftime()` is no module's.
            names = {f"?{name}": False for name in names} | dict.fromkeys(names, True)
        if read := union(*[sources.called(made, n, want, own=own) for n, own in names.items()]):
            return read
    if not targets:
        return library.unknown(made, want)
    if (
        isinstance(func := made.func, cst.Attribute)
        and models.methods.get(func.attr.value) == "render"
    ):
        # A project's own template class is a template all the same, if its text can be seen.
        is_own = isinstance(targets[0], Defined) and targets[0].kind == "method"
        if is_own and (hits := templates.rendered(made, func.value, want, guess=False)):
            return hits
    each = want.spread(w.cost_of(len(targets) - 1))
    return union(*[_result(made, target, each) for target in targets]) if each else NOTHING


def _qualified(target: Defined | Named) -> str:
    if isinstance(target, Named):
        return target.text
    scope = target.scope
    module = scope.file.name.removesuffix(".py").replace(os.sep, ".").removesuffix(".__init__")
    return ".".join([module, *([scope.owner.name] if scope.owner else []), scope.name])


def _result(call: Call, target: Defined | Named, want: Want) -> Hits:
    match target:
        case Named("external", name):
            return library.external(call, name, want)
        case Defined("class", scope):
            return objects.constructed(call, scope, want)
        case Defined("function" | "method" as kind, scope):
            deeper = want.spread(2) if scope is call.at.statement.scope else want  # recursion
            return (
                returned(parameters.enter(scope, call, kind == "method"), deeper)
                if deeper
                else NOTHING
            )
        case Defined(how, scope):
            found = classes.methods(call.at.flow, scope, "__call__", how == "instance")
            bound = call._replace(func=cst.Attribute(call.func, cst.Name("__call__")))
            return union(*[returned(parameters.enter(m, bound, True), want) for m in found])
    return NOTHING


def returned(frame: Frame, want: Want) -> Hits:
    return parameters.substitute(summary(frame.call.at.flow, frame.scope, want, frame), frame)


def summary(flow: Flow, scope: Scope, want: Want, frame: Frame | None) -> Hits:
    """What a function returns or yields, in terms of its parameters."""
    inner = want.spread(w.cost_of(scope.size // SMALL_FUNCTION + 1))
    if inner is None or parameters.rules_out(scope, scope.returns, want):
        return NOTHING
    want = inner
    key = ("summary", scope, want)
    if frame is None:
        return flow.ask_anywhere(key, lambda: _summarise(At(flow, scope), scope, want))
    return flow.ask(key, frame, lambda: _summarise(At(flow, scope, frame), scope, want))


def _summarise(at: At, scope: Scope, want: Want) -> Hits:
    flow = at.flow
    if want.volatile:
        flow.syntax.check(scope)
    if want.role == w.NAMES and scope.returns:
        annotation = flow.syntax.annotation(scope, scope.returns)
        if declared := objects.annotated(annotation, At(flow, scope), want):
            return declared
    found = []
    for statement in scope.mentions("return"):
        value = getattr(flow.syntax.tree(statement), "value", None)
        inner = at.moved(statement)
        hits = union(inner.trace(value, want), effects.guards(value, inner, want))
        found.append(inner.step(hits, None, f"{scope.name}() returns it"))
    if want.volatile and w.CALL not in want.path:
        found += [_added_by(At(flow, decorator), want) for decorator in scope.decorators]
    for statement in scope.mentions("yield"):
        inner = at.moved(statement)
        hits = _yielded(inner, want, scope.decorated("contextmanager|asynccontextmanager|fixture"))
        found.append(inner.step(hits, None, f"{scope.name}() yields it"))
    return union(*found)


def _added_by(at: At, want: Want) -> Hits:
    """What a decorator's wrapper puts into the result, beside the function's own."""
    name = re.match(r"@\s*(?:\w+\.)*(\w*)", at.statement.code)
    if not name or not at.flow.project.defines(name[1]):
        return NOTHING
    decorator = getattr(at.flow.syntax.tree(at.statement), "decorator", None)
    hits = at.trace(decorator, want.under(w.CALL, w.CALL))
    return {hit: trace for hit, trace in hits.items() if isinstance(hit, Source)}


def _yielded(at: At, want: Want, once: bool) -> Hits:
    node = getattr(at.flow.syntax.tree(at.statement), "value", None)
    if not isinstance(node, cst.Yield):
        return NOTHING
    if isinstance(node.value, cst.From):
        hits = at.trace(node.value.item, want)
    else:
        hits = at.trace(node.value, want if once else want.into(w.EACH))
    order = want.sequence()
    return union(hits, effects.loops(at, order, [])) if order else hits


def as_called(want: Want) -> Want | None:
    """What a want asks of a function's result. Frameworks call a prompt that is a function."""
    if want.head == w.CALL:
        return want.rest()
    return (
        want
        if want.role == w.TEXT and not want.path and not want.flags & (w.DEFINITION | w.PRINTED)
        else None
    )


def function_value(flow: Flow, scope: Scope, want: Want) -> Hits:
    called = as_called(want)
    hits = summary(flow, scope, called, None) if called else NOTHING
    return At(flow, scope).step(hits, None, f"{scope.name} is used as a value", Timing.LAZY)


def changed_by(store: Store, at: At, want: Want) -> Hits:
    """What a call puts into one of its arguments, or into its receiver."""
    assert isinstance(store.value, cst.Call)
    made = call_of(store.value, at)
    is_receiver = isinstance(made.func, cst.Attribute) and store.key is made.func.value
    if not want.volatile and not (is_receiver and dotted(made.func).endswith("__init__")):
        return NOTHING
    found = []
    targets = callees(made)
    for target in targets:
        if target == Named("external", "random.shuffle") and want.sequence():
            found.append(sources.called(made, "random.shuffle", want.text()))
        elif isinstance(target, Defined) and target.kind in ("function", "method"):
            frame = parameters.enter(target.scope, made, target.kind == "method")
            for name, parameter in target.scope.parameters.items():
                receives = is_receiver and frame.bound and parameter.position == 0
                if receives or parameters.argument_for(frame, parameter) is store.key:
                    found.append(left_in(frame, name, want))
    if is_receiver and not found and dotted(made.func) == "super().__init__":
        return library.record(made, want)
    return union(*found)


def left_in(frame: Frame, name: str, want: Want) -> Hits:
    """What a function adds to its parameter `name`, beyond what came in."""
    flow, scope = frame.call.at.flow, frame.scope
    inner = want.spread(
        0 if scope.name == "__init__" else w.cost_of(scope.size // SMALL_FUNCTION + 1)
    )
    if inner is None:
        return NOTHING
    want = inner
    variable = variables.Variable(flow, scope, name, want, frame)
    if not variable.writers.statements:
        return NOTHING
    hits = flow.ask(("left", scope, name, want), frame, variable.at_exit)
    added = {hit: trace for hit, trace in hits.items() if hit != Param(scope, name, want)}
    return parameters.substitute(added, frame)
