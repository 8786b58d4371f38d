"""Parameters: symbols inside a summary, arguments at a call, and every caller's at the top."""

from __future__ import annotations

import re

import libcst as cst

from pytest_prefixguard.lint.flow import callers, containers, objects, typed
from pytest_prefixguard.lint.flow import want as w
from pytest_prefixguard.lint.flow.engine import CALLERS_SEEN, At, Call, Flow, Frame, question
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Param, then, union
from pytest_prefixguard.lint.flow.want import Want
from pytest_prefixguard.lint.index.lexer import Span
from pytest_prefixguard.lint.index.outline import Scope
from pytest_prefixguard.lint.index.signature import Parameter

STATUS = re.compile("git|dirty|clean|status|changes|modified|hour|minute")
_PLAIN_TYPE = re.compile(r"\s*(?:Optional\[)?(str|int|float|bool|None)\]?(?:\s*\|\s*None)?\s*")


def receiver_of(scope: Scope) -> str | None:
    """The name of `self` or `cls`, if `scope` is a method."""
    if scope.owner is None or scope.decorated("staticmethod"):
        return None
    return next(iter(scope.parameters), None)


def symbol(flow: Flow, scope: Scope, name: str, want: Want) -> Hits:
    if scope.owner and name == receiver_of(scope):
        if scope.decorated("classmethod") or scope.name == "__new__":
            return objects.definition(flow, scope.owner, want)
        if want.role == w.NAMES:
            return objects.any_instance(flow, scope.owner, want)
    elif rules_out(scope, scope.parameters[name].annotation, want):
        return NOTHING
    elif want.role == w.NAMES and (declared := _declared(flow, scope, name, want)):
        return declared
    return {Param(scope, name, want): ()}


def rules_out(scope: Scope, annotation: Span | None, want: Want) -> bool:
    """Whether a plain type shows, without parsing, that the value has no such part."""
    written = annotation and _PLAIN_TYPE.fullmatch(scope.file.masked, *annotation)
    if not written or want.role == w.NAMES:
        return False
    if written[1] in ("bool", "None"):
        return want.head != w.TEST
    return want.head.isidentifier() or want.head == w.CALL or want.role in (w.TOOLS, w.HISTORY)


def _declared(flow: Flow, scope: Scope, name: str, want: Want) -> Hits:
    span = scope.parameters[name].annotation
    if span is None:
        return NOTHING
    return flow.ask_anywhere(
        ("declared", scope, name, want),
        lambda: typed.annotated(flow.syntax.annotation(scope, span), At(flow, scope), want),
    )


def enter(scope: Scope, call: Call, bound: bool) -> Frame:
    outer = call.at.frame
    latest = (call.at.statement, call.node, "method" if bound else "function")
    calls = (latest, *(outer.calls if outer else ()))[:CALLERS_SEEN]
    return Frame(scope, call, bound, outer.depth + 1 if outer else 1, calls)


def passed(frame: Frame, name: str, want: Want) -> Hits | None:
    """What the call hands to a parameter; None where it leaves the default."""
    scope, call = frame.scope, frame.call
    parameter, at = scope.parameters[name], call.at
    if frame.bound and parameter.position == 0:
        return objects.receiver(call, scope, want)
    if parameter.star:
        hits = _collected(frame, parameter, want)
    elif (argument := argument_for(frame, parameter)) is not None:
        hits = at.trace(argument, want)
    else:
        spread = [arg for arg in call.args if arg.star == "**" or (arg.star and parameter.position)]
        if not spread:
            return None
        wants = {"**": want.under(name), "*": want.under(w.EACH)}
        hits = union(*[at.trace(arg.value, wants[arg.star]) for arg in spread])
        hits = union(hits, default(at.flow, scope, name, want))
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


def _collected(frame: Frame, parameter: Parameter, want: Want) -> Hits:
    """`*args` or `**kwargs`."""
    named, call = frame.scope.parameters, frame.call
    if parameter.star == "**":
        keywords = [(arg.keyword and arg.keyword.value, arg) for arg in call.args]
        extra = [(k, a.value) for k, a in keywords if a.star == "**" or (k and k not in named)]
        return containers.entries(extra, call.at, want)
    taken = sum(p.position is not None for p in named.values()) - frame.bound
    rest = [arg for arg in call.args if not arg.keyword and arg.star != "**"][max(taken, 0) :]
    return union(*[call.at.trace(a.value, want if a.star else want.into(w.EACH)) for a in rest])


def default(flow: Flow, scope: Scope, name: str, want: Want) -> Hits:
    span = scope.parameters[name].default
    if span is None or scope.file.masked[slice(*span)].strip() in ("None", "True", "False"):
        return NOTHING

    def compute() -> Hits:
        at, value = At(flow, scope), flow.syntax.expression(scope, span)
        return at.step(at.trace(value, want), value, f"it is the default of `{name}`")

    return flow.ask_anywhere(("default", scope, name, want), compute)


def substitute(summary: Hits, frame: Frame) -> Hits:
    """A function's summary, with its parameters replaced by what this call passes."""
    kept: Hits = {}
    found = [kept]
    for hit, trace in summary.items():
        if isinstance(hit, Param) and hit.scope is frame.scope:
            hits = passed(frame, hit.name, hit.want)
            if hits is None:
                hits = default(frame.call.at.flow, hit.scope, hit.name, hit.want)
            found.append(then(hits, *trace))
        else:
            kept[hit] = trace
    return union(*found)


def close(flow: Flow, hits: Hits) -> Hits:
    """Replace each parameter by whatever any caller passes."""
    found: list[Hits] = [{hit: trace for hit, trace in hits.items() if not isinstance(hit, Param)}]
    for hit, trace in hits.items():
        if isinstance(hit, Param):
            found.append(then(_from_any_caller(flow, *hit), *trace))
    return union(*found)


@question
def _from_any_caller(flow: Flow, scope: Scope, name: str, want: Want) -> Hits:
    if scope.owner and name == receiver_of(scope):
        return close(flow, objects.any_instance(flow, scope.owner, want))
    found = []
    if _may_come_from_afar(name, want):
        given = [
            passed(frame, name, far) for frame, far in callers.passing(flow, scope, name, want)
        ]
        found = [hits for hits in given if hits is not None]
    if not found and want.path:
        found.append(_declared(flow, scope, name, want))
    return close(flow, union(*found, default(flow, scope, name, want)))


def _may_come_from_afar(name: str, want: Want) -> bool:
    if w.TEST in want.path:  # conditions on parameters are nearly all settings
        return bool(STATUS.search(" ".join((name, *want.path))))
    return w.CALL not in want.path[2:]


def resolve(node: cst.CSTNode | None, at: At, want: Want) -> Hits:
    """Trace a constant or a name, looking through the calls that led here."""
    return _resolve(at.flow, at.trace(node, want), at.frame, CALLERS_SEEN)


def _resolve(flow: Flow, hits: Hits, frame: Frame | None, reach: int) -> Hits:
    found: list[Hits] = [{hit: trace for hit, trace in hits.items() if not isinstance(hit, Param)}]
    for hit in hits:
        if not isinstance(hit, Param):
            continue
        if reach:
            flow.peek(frame)
        if reach and frame and hit.scope is frame.scope:
            given = passed(frame, hit.name, hit.want)
            given = default(flow, *hit) if given is None else given
            found.append(_resolve(flow, given, frame.call.at.frame, reach - 1))
        elif hit.want.role == w.NAMES:
            found.append(_resolve(flow, default(flow, *hit), None, 0))
        else:
            found.append(_from_any_caller(flow, *hit))
    return union(*found)


def title(scope: Scope) -> str:
    return f"{scope.owner.name if scope.owner and scope.name == '__init__' else scope.name}()"
