"""What a call gives: a source, a library's behaviour, or the summary of the project's function."""

from __future__ import annotations

import os
import re

import libcst as cst

from pytest_prefixguard.lint.flow import (
    classes,
    dispatch,
    effects,
    library,
    objects,
    parameters,
    sources,
    templates,
    typed,
    variables,
)
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import At, Call, Flow, Frame, question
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

SMALL_FUNCTION = 20  # logical lines


def call(node: cst.Call, at: At, want: Want) -> Hits:
    # A call may ask several things of its operands, which would multiply along a chain of calls.
    operands = (getattr(node.func, "value", None), *(arg.value for arg in node.args[:2]))
    if any(type(operand) is cst.Call for operand in operands):
        return at.flow.ask((at.statement, node, want), at.frame, lambda: _call(node, at, want))
    return _call(node, at, want)


def _call(node: cst.Call, at: At, want: Want) -> Hits:
    made = dispatch.call_of(node, at)
    if made.func is not node.func and dotted(node.func).endswith("partial"):
        called = as_called(want)
        return _outcome(made, called) if called else NOTHING
    return _outcome(made, want)


def _outcome(made: Call, want: Want) -> Hits:
    models = made.at.flow.models
    targets = [
        h for h in dispatch.callees(made) if isinstance(h, Defined | Named) and h.kind != "builtin"
    ]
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
    if frame is None:
        return _summary(flow, scope, inner)
    key = (_summary.__name__, scope, inner)
    return flow.ask(key, frame, lambda: _summarise(At(flow, scope, frame), scope, inner))


@question
def _summary(flow: Flow, scope: Scope, want: Want) -> Hits:
    return _summarise(At(flow, scope), scope, want)


def _summarise(at: At, scope: Scope, want: Want) -> Hits:
    flow = at.flow
    if want.volatile:
        flow.syntax.check(scope)
    if want.role == w.NAMES and scope.returns:
        annotation = flow.syntax.annotation(scope, scope.returns)
        if declared := typed.annotated(annotation, At(flow, scope), want):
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
    if not name or not at.flow.project.words.defines(name[1]):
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
    made = dispatch.call_of(store.value, at)
    is_receiver = isinstance(made.func, cst.Attribute) and store.key is made.func.value
    if not want.volatile and not (is_receiver and dotted(made.func).endswith("__init__")):
        return NOTHING
    found = []
    targets = dispatch.callees(made)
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
    hits = variable.ask("left", scope, variable.at_exit)
    added = {hit: trace for hit, trace in hits.items() if hit != Param(scope, name, want)}
    return parameters.substitute(added, frame)
