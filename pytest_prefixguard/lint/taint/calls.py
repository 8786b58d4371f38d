"""What a call gives: a source, a library's behaviour, or the summary of the project's function."""

from __future__ import annotations

import os
import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import (
    branches,
    call_graph,
    classes,
    library,
    objects,
    parameters,
    sources,
    templates,
    transfer,
    typed,
    variables,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import (
    NOTHING,
    Defined,
    Hits,
    Named,
    Param,
    Source,
    Timing,
    doubted,
    union,
)
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.sizes import cost_of_entering
from pytest_prefixguard.lint.taint.solver import At, Call, Frame, Solver
from pytest_prefixguard.lint.taint.stores import Store


def call(node: cst.Call, at: At, query: Query) -> Hits:
    # A call may ask several things of its operands, which would multiply along a chain of calls.
    operands = (getattr(node.func, "value", None), *(arg.value for arg in node.args[:2]))
    if any(type(operand) is cst.Call for operand in operands):
        return at.solver.ask((at.statement, node, query), at.frame, lambda: _call(node, at, query))
    return _call(node, at, query)


def _call(node: cst.Call, at: At, query: Query) -> Hits:
    made = call_graph.call_of(node, at)
    if made.func is not node.func and dotted(node.func).endswith("partial"):
        called = as_called(query)
        return _outcome(made, called) if called else NOTHING
    return _outcome(made, query)


def _outcome(made: Call, query: Query) -> Hits:
    models = made.at.solver.models
    targets = [
        h
        for h in call_graph.callees(made)
        if isinstance(h, Defined | Named) and h.kind not in ("builtin", "guess")
    ]
    if query.role != q.NAMES:
        names = {_qualified(t): isinstance(t, Defined) for t in targets} or {
            dotted(made.func): False
        }
        for name in names:
            query = query.without(models.sanitizers(name))
        if not targets and isinstance(made.func, cst.Attribute):
            # As written, a variable's `time.strftime()` is no module's.
            names = {f"?{name}": False for name in names} | dict.fromkeys(names, True)
        if read := union(*[sources.called(made, n, query, own=own) for n, own in names.items()]):
            return read
    if not targets:
        return library.unknown(made, query)
    if (
        isinstance(func := made.func, cst.Attribute)
        and models.methods.get(func.attr.value) == "render"
    ):
        # A project's own template class is a template all the same, if its text can be seen.
        is_own = isinstance(targets[0], Defined) and targets[0].kind == "method"
        if is_own and (hits := templates.rendered(made, func.value, query, guess=False)):
            return hits
    each = query.spread(q.cost_of(len(targets) - 1))
    hits = union(*[_result(made, target, each) for target in targets]) if each else NOTHING
    return doubted(hits, call_graph.GUESSED) if hits and call_graph.is_guessed(made) else hits


def _qualified(target: Defined | Named) -> str:
    if isinstance(target, Named):
        return target.text
    scope = target.scope
    module = scope.file.name.removesuffix(".py").replace(os.sep, ".").removesuffix(".__init__")
    return ".".join([module, *([scope.owner.name] if scope.owner else []), scope.name])


def _result(call: Call, target: Defined | Named, query: Query) -> Hits:
    match target:
        case Named("external", name):
            return library.external(call, name, query)
        case Defined("class", scope):
            return objects.constructed(call, scope, query)
        case Defined("function" | "method" as kind, scope):
            deeper = query.spread(2) if scope is call.at.statement.scope else query  # recursion
            return (
                returned(parameters.enter(scope, call, kind == "method"), deeper)
                if deeper
                else NOTHING
            )
        case Defined(how, scope):
            found = classes.methods(call.at.solver, scope, "__call__", how == "instance")
            bound = call._replace(func=cst.Attribute(call.func, cst.Name("__call__")))
            return union(*[returned(parameters.enter(m, bound, True), query) for m in found])
    return NOTHING


def returned(frame: Frame, query: Query) -> Hits:
    return parameters.substitute(summary(frame.call.at.solver, frame.scope, query, frame), frame)


def summary(solver: Solver, scope: Scope, query: Query, frame: Frame | None) -> Hits:
    """What a function returns or yields, in terms of its parameters."""
    inner = query.spread(cost_of_entering(solver, scope))
    if inner is None or parameters.rules_out(scope, scope.returns, query):
        return NOTHING
    key, compute = (
        ("summary", scope, inner),
        lambda: _summarise(At(solver, scope, frame), scope, inner),
    )
    return solver.ask(key, frame, compute) if frame else solver.ask_anywhere(key, compute)


def _summarise(at: At, scope: Scope, query: Query) -> Hits:
    solver = at.solver
    if query.volatile:
        solver.syntax.check(scope)
    if query.role == q.NAMES and scope.returns:
        annotation = solver.syntax.annotation(scope, scope.returns)
        if declared := typed.annotated(annotation, At(solver, scope), query):
            return declared
    found = []
    for statement in scope.mentions("return"):
        value = getattr(solver.syntax.tree(statement), "value", None)
        inner = at.moved(statement)
        hits = union(inner.trace(value, query), transfer.guards(value, inner, query))
        hits = hits if query.role == q.NAMES else branches.if_reached(hits, inner)
        found.append(inner.step(hits, None, f"{scope.name}() returns it"))
    if query.volatile and q.CALL not in query.path:
        found += [_added_by(At(solver, decorator), query) for decorator in scope.decorators]
    for statement in scope.mentions("yield"):
        inner = at.moved(statement)
        hits = _yielded(inner, query, scope.decorated("contextmanager|asynccontextmanager|fixture"))
        found.append(inner.step(hits, None, f"{scope.name}() yields it"))
    return union(*found)


def _added_by(at: At, query: Query) -> Hits:
    """What a decorator's wrapper puts into the result, beside the function's own."""
    name = re.match(r"@\s*(?:\w+\.)*(\w*)", at.statement.code)
    if not name or not at.solver.project.words.defines(name[1]):
        return NOTHING
    decorator = getattr(at.solver.syntax.tree(at.statement), "decorator", None)
    hits = at.trace(decorator, query.under(q.CALL, q.CALL))
    return {hit: trace for hit, trace in hits.items() if isinstance(hit, Source)}


def _yielded(at: At, query: Query, once: bool) -> Hits:
    node = getattr(at.solver.syntax.tree(at.statement), "value", None)
    if not isinstance(node, cst.Yield):
        return NOTHING
    if isinstance(node.value, cst.From):
        hits = at.trace(node.value.item, query)
    else:
        hits = at.trace(node.value, query if once else query.into(q.EACH))
    order = query.sequence()
    return union(hits, transfer.loops(at, order, [])) if order else hits


def as_called(query: Query) -> Query | None:
    """Return the query for a function's result. Frameworks call a prompt that is a function."""
    if query.head == q.CALL:
        return query.rest()
    return (
        query
        if query.role == q.TEXT and not query.path and not query.flags & (q.DEFINITION | q.PRINTED)
        else None
    )


def function_value(solver: Solver, scope: Scope, query: Query) -> Hits:
    called = as_called(query)
    hits = summary(solver, scope, called, None) if called else NOTHING
    return At(solver, scope).step(hits, None, f"{scope.name} is used as a value", Timing.LAZY)


def changed_by(store: Store, at: At, query: Query) -> Hits:
    """What a call puts into one of its arguments, or into its receiver."""
    assert isinstance(store.value, cst.Call)
    made = call_graph.call_of(store.value, at)
    is_receiver = isinstance(made.func, cst.Attribute) and store.key is made.func.value
    if not query.volatile and not (is_receiver and dotted(made.func).endswith("__init__")):
        return NOTHING
    found = []
    targets = call_graph.callees(made)
    for target in targets:
        if target == Named("external", "random.shuffle") and query.sequence():
            found.append(sources.called(made, "random.shuffle", query.text()))
        elif isinstance(target, Defined) and target.kind in ("function", "method"):
            frame = parameters.enter(target.scope, made, target.kind == "method")
            for name, parameter in target.scope.parameters.items():
                receives = is_receiver and frame.bound and parameter.position == 0
                if receives or parameters.argument_for(frame, parameter) is store.key:
                    found.append(left_in(frame, name, query))
    if is_receiver and not found and dotted(made.func) == "super().__init__":
        return library.record(made, query)
    return union(*found)


def left_in(frame: Frame, name: str, query: Query) -> Hits:
    """What a function adds to its parameter `name`, beyond what came in."""
    solver, scope = frame.call.at.solver, frame.scope
    inner = query.spread(0 if scope.name == "__init__" else cost_of_entering(solver, scope, name))
    if inner is None:
        return NOTHING
    query = inner
    variable = variables.Variable(solver, scope, name, query, frame)
    if not variable.writers.statements:
        return NOTHING
    hits = variable.ask("left", scope, variable.at_exit)
    added = {hit: trace for hit, trace in hits.items() if hit != Param(scope, name, query)}
    return parameters.substitute(added, frame)
