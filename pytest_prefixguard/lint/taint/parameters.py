"""Parameters. A summary keeps them as symbols, and callers' arguments then replace them."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.lexer import Span
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.signature import Parameter
from pytest_prefixguard.lint.taint import call_graph, callers, containers, objects, typed
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Param, doubted, then, union
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import CALLERS_SEEN, At, Call, Frame, Solver, cached_query

_PLAIN_TYPE = re.compile(r"\s*(?:Optional\[)?(str|int|float|bool|None)\]?(?:\s*\|\s*None)?\s*")


def receiver_of(scope: Scope) -> str | None:
    """The name of `self` or `cls`, if `scope` is a method."""
    if scope.owner is None or scope.decorated("staticmethod"):
        return None
    return next(iter(scope.parameters), None)


def symbol(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    if scope.owner and name == receiver_of(scope):
        if scope.decorated("classmethod") or scope.name == "__new__":
            return objects.definition(solver, scope.owner, query)
        if query.role == q.NAMES:
            return objects.any_instance(solver, scope.owner, query)
    elif rules_out(scope, scope.parameters[name].annotation, query):
        return NOTHING
    elif query.role == q.NAMES and (declared := _declared(solver, scope, name, query)):
        return declared
    return {Param(scope, name, query): ()}


def rules_out(scope: Scope, annotation: Span | None, query: Query) -> bool:
    """Whether a plain type shows, without parsing, that the value has no such part."""
    written = annotation and _PLAIN_TYPE.fullmatch(scope.file.masked, *annotation)
    if not written or query.role == q.NAMES:
        return False
    if written[1] in ("bool", "None"):
        return query.head != q.TEST
    return query.head.isidentifier() or query.head == q.CALL or query.role == q.TOOLS


def _declared(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    span = scope.parameters[name].annotation
    if span is None:
        return NOTHING
    return solver.ask_anywhere(
        ("declared", scope, name, query),
        lambda: typed.annotated(solver.syntax.annotation(scope, span), At(solver, scope), query),
    )


def enter(scope: Scope, call: Call, bound: bool) -> Frame:
    outer = call.at.frame
    return Frame(scope, call, bound, outer.depth + 1 if outer else 1)


def passed(frame: Frame, name: str, query: Query) -> Hits | None:
    """What the call hands to a parameter; None where it leaves the default."""
    scope, call = frame.scope, frame.call
    parameter, at = scope.parameters[name], call.at
    if frame.bound and parameter.position == 0:
        return objects.receiver(call, scope, query)
    if parameter.star:
        hits = _collected(frame, parameter, query)
    elif (argument := argument_for(frame, parameter)) is not None:
        hits = at.trace(argument, query)
    else:
        spread = [arg for arg in call.args if arg.star == "**" or (arg.star and parameter.position)]
        if not spread:
            return None
        queries = {"**": query.under(name), "*": query.under(q.EACH)}
        hits = union(*[at.trace(arg.value, queries[arg.star]) for arg in spread])
        hits = union(hits, default(at.solver, scope, name, query))
    return at.step(hits, call.node, f"it is passed to {title(scope)} as `{name}`")


def argument_for(frame: Frame, parameter: Parameter) -> cst.BaseExpression | None:
    position = int(frame.bound)
    for arg in frame.call.args:
        if arg.keyword:
            if arg.keyword.value == parameter.name:
                return arg.value
        elif arg.star:
            position = -len(frame.call.args) - 1
        else:
            if position == parameter.position:
                return arg.value
            position += 1
    return None


def _collected(frame: Frame, parameter: Parameter, query: Query) -> Hits:
    """`*args` or `**kwargs`."""
    named, call = frame.scope.parameters, frame.call
    if parameter.star == "**":
        keywords = [(arg.keyword and arg.keyword.value, arg) for arg in call.args]
        extra = [(k, a.value) for k, a in keywords if a.star == "**" or (k and k not in named)]
        return containers.entries(extra, call.at, query)
    taken = sum(p.position is not None for p in named.values()) - frame.bound
    rest = [arg for arg in call.args if not arg.keyword and arg.star != "**"][max(taken, 0) :]
    return union(*[call.at.trace(a.value, query if a.star else query.into(q.EACH)) for a in rest])


def default(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    span = scope.parameters[name].default
    if span is None or scope.file.masked[slice(*span)].strip() in ("None", "True", "False"):
        return NOTHING

    def compute() -> Hits:
        at, value = At(solver, scope), solver.syntax.expression(scope, span)
        return at.step(at.trace(value, query), value, f"it is the default of `{name}`")

    return solver.ask_anywhere(("default", scope, name, query), compute)


def substitute(summary: Hits, frame: Frame) -> Hits:
    """A function's summary, with its parameters replaced by what this call passes."""
    kept: Hits = {}
    found = [kept]
    for hit, trace in summary.items():
        if isinstance(hit, Param) and hit.scope is frame.scope:
            hits = passed(frame, hit.name, hit.query)
            if hits is None:
                hits = default(frame.call.at.solver, hit.scope, hit.name, hit.query)
            found.append(then(hits, *trace))
        else:
            kept[hit] = trace
    return union(*found)


def close(solver: Solver, hits: Hits) -> Hits:
    """Replace each parameter by whatever any caller passes."""
    found: list[Hits] = [{hit: trace for hit, trace in hits.items() if not isinstance(hit, Param)}]
    for hit, trace in hits.items():
        if isinstance(hit, Param):
            found.append(then(_from_any_caller(solver, *hit), *trace))
    return union(*found)


@cached_query
def _from_any_caller(solver: Solver, scope: Scope, name: str, query: Query) -> Hits:
    if scope.owner and name == receiver_of(scope):
        return close(solver, objects.any_instance(solver, scope.owner, query))
    found = []
    if _may_come_from_afar(solver, name, query):
        for frame, far in callers.passing(solver, scope, name, query):
            if (hits := passed(frame, name, far)) is not None:
                is_guessed = hits and call_graph.is_guessed(frame.call)
                found.append(
                    doubted(close(solver, hits), call_graph.GUESSED) if is_guessed else hits
                )
    if not found and query.path:
        found.append(_declared(solver, scope, name, query))
    return close(solver, union(*found, default(solver, scope, name, query)))


def _may_come_from_afar(solver: Solver, name: str, query: Query) -> bool:
    if q.TEST in query.path:  # conditions on parameters are nearly all settings
        return query.reach >= q.REACH or bool(
            solver.models.tells_status(" ".join((name, *query.path)))
        )
    return q.CALL not in query.path[2:]


def resolve(node: cst.CSTNode | None, at: At, query: Query) -> Hits:
    """Trace a constant or a name, looking through the calls that led here."""
    return _resolve(at.solver, at.trace(node, query), at.frame, CALLERS_SEEN)


def _resolve(solver: Solver, hits: Hits, frame: Frame | None, reach: int) -> Hits:
    found: list[Hits] = [{hit: trace for hit, trace in hits.items() if not isinstance(hit, Param)}]
    for hit in hits:
        if not isinstance(hit, Param):
            continue
        if reach:
            solver.depend_on_call(frame)
        if reach and frame and hit.scope is frame.scope:
            given = passed(frame, hit.name, hit.query)
            given = default(solver, *hit) if given is None else given
            found.append(_resolve(solver, given, frame.call.at.frame, reach - 1))
        elif hit.query.role == q.NAMES:
            found.append(_resolve(solver, default(solver, *hit), None, 0))
        else:
            found.append(_from_any_caller(solver, *hit))
    return union(*found)


def title(scope: Scope) -> str:
    return f"{scope.owner.name if scope.owner and scope.name == '__init__' else scope.name}()"
