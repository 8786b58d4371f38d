"""Where a list goes, followed forwards from the statement that cuts or edits it."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pytest_prefixguard.lint.rules.history import guards, readers
from pytest_prefixguard.lint.rules.history.values import (
    ANY_KEY,
    Path,
    Value,
    called,
    definitions,
    functions_called,
    names_in,
    path_of,
    receiver,
    slice_of,
    targets_of,
    tree_of,
)
from pytest_prefixguard.lint.sinks.shapes import Sink, sinks_in
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.trees import dotted, literal, walk
from pytest_prefixguard.lint.taint import call_graph, volatility
from pytest_prefixguard.lint.taint.answers import Step, Trace
from pytest_prefixguard.lint.taint.solver import Solver, fact

_MOST_PLACES = 150
_MOST_STEPS = 12
_KEEP_ITEMS = frozenset(
    "list tuple reversed sorted copy deepcopy enumerate cast deque chain filter map zip iter "
    "all fetchall fetch fetch_all text scalars to_list values execute exec unique".split()
)
_MAKE_TEXT = frozenset("join str repr format get_buffer_string".split())
_INSPECT = re.compile(
    r"len|any|all|sum|min|max|next|set|bool|int|isinstance|print|dumps?|debug|info|warning|error"
)
_ASKS_A_MODEL = re.compile(
    r"(?i)(?:^|_)a?(?:completions?|generate|invoke|llm|stream|predict|inference|ask)(?:$|_)"
    r"|(?:^|_)a?(?:chat|complete)(?:$|_with|_async|_sync|_once|_gpt|gpt)|send_(?:request|messages)"
    r"|(?:call|query|request|run)_model|(?:get|create)_response"
)
_DOES_ANOTHER_JOB = re.compile(
    r"summar|title|format|export|save|store|append|delete|hook|event|handler|history$|^[A-Z]"
    r"|extract|decompos|classif|intent"
)
_MEASURES = re.compile(r"(?:count|estimate|num|calc\w*|len)_\w*tokens|token_?(?:count|len)")
_HISTORY_ARGUMENT = re.compile(r"\w*(messages|history)|contents")


class Place(NamedTuple):
    """An expression that is the list, or holds it under `path`."""

    value: Value
    path: Path = ()
    trace: Trace = ()
    calls: tuple[Value, ...] = ()  # through which its function was entered


class Flow:
    """One bounded search, breadth first. It ends at the first request."""

    def __init__(self) -> None:
        self.request: tuple[Sink, Trace] | None = None  # a call that the models list
        self.is_flattened = False  # somewhere it is turned into text
        self.has_roles = False  # somewhere its items are given or asked for a role
        self.is_returned = False
        self._likely: list[tuple[Sink, Trace, Value | None]] = []
        self._flatteners: set[Value] = set()  # the calls in which that happens
        self._pending: deque[Iterator[Place]] = deque()  # lazy: most readers are never parsed
        self._seen: set[object] = set()

    @property
    def likely_request(self) -> tuple[Sink, Trace] | None:
        """A call or a result that is only named like a request, and makes no text of the list."""
        for sink, trace, call in self._likely:
            if call not in self._flatteners if call else not self.is_flattened:
                return sink, trace
        return None

    def from_value(self, value: Value, path: Path = ()) -> Flow:
        self._add(Place(value, path))
        return self._run()

    def from_variable(self, variable: Value) -> Flow:
        """From a list that was changed in place."""
        self._changed(Place(variable), variable, ())
        return self._run()

    def _run(self) -> Flow:
        for place in islice(self._places(), _MOST_PLACES):
            self._climb(place)
            if self.request:
                break
        return self

    def _places(self) -> Iterator[Place]:
        while self._pending:
            for place in self._pending.popleft():
                key = (place.value, place.path)
                if key not in self._seen and len(place.path) < 4 and len(place.trace) < _MOST_STEPS:
                    self._seen.add(key)
                    yield place

    def _add(self, place: Place) -> None:
        self._pending.append(iter([place]))

    def _climb(self, place: Place) -> None:
        """Follow the list outwards through the expressions of one statement."""
        current: Place | None = place
        while current and not self._is_sent(current):
            current = self._outer(current)

    def _is_sent(self, place: Place) -> bool:
        value = place.value
        if not isinstance(value.parent, cst.Arg | cst.DictElement | cst.Return | cst.Assign):
            return False
        for sink in _history_sinks(value.solver, value.statement):
            if sink.value is value.node and sink.path == place.path:
                if not sink.by_name:
                    self.request = sink, place.trace
                    return True
                is_result = isinstance(value.parent, cst.Return)
                self._may_be_sent(place, sink.label, None if is_result else value)
        return False

    def _may_be_sent(self, place: Place, label: str, call: Value | None) -> None:
        self._likely.append((sink_at(place.value, label), place.trace, call))

    def _flatten(self, place: Place) -> None:
        if not re.match(r"(self\.)?_?(log|print)", place.value.statement.code):
            self.is_flattened = True
            self._flatteners.update(place.calls)

    def _outer(self, place: Place) -> Place | None:
        value, path, parent = place.value, place.path, place.value.parent
        if parent is None:
            return None
        outer = place._replace(value=value.to(parent))
        match parent:
            case cst.Element() | cst.StarredElement() | cst.StarredDictElement() | cst.Await():
                return outer
            case cst.List() | cst.Tuple() | cst.Dict() | cst.BooleanOperation():
                return outer
            case cst.BinaryOperation(operator=cst.Add() | cst.BitOr()):
                return outer
            case cst.IfExp() if parent.test is not value.node:
                return outer
            case cst.DictElement() if parent.value is value.node:
                return outer._replace(path=(literal(parent.key) or ANY_KEY, *path))
            case cst.Subscript() if slice_of(parent):
                return outer if _keeps_the_start(parent) else None
            case cst.Attribute() | cst.Subscript():
                return self._member(outer)
            case cst.Arg():
                return self._argument(place, parent)
            case cst.CompFor() if parent.iter is value.node and not path:
                return self._comprehension(outer)
            case cst.For() if parent.iter is value.node and not path:
                self._loop(place, parent)
            case cst.Return() | cst.Yield():
                self._returned(place)
            case cst.FormattedStringExpression():
                self._flatten(place)
            case _ if getattr(parent, "value", None) is value.node:
                for target in targets_of(parent):
                    self._assigned(place, target)
        return None

    def _member(self, place: Place) -> Place | None:
        node, call = place.value.node, place.value.parent
        is_called = isinstance(call, cst.Call) and call.func is node
        if isinstance(call, cst.Call) and is_called:
            place = place._replace(value=place.value.to(call))
            if called(call) in _KEEP_ITEMS:
                return place
            if called(call) not in ("get", "setdefault") or not call.args:
                return None
            key = literal(call.args[0].value) or ANY_KEY
        elif isinstance(node, cst.Attribute):
            key = node.attr.value
        else:
            index = node.slice[0].slice if isinstance(node, cst.Subscript) else None
            key = literal(getattr(index, "value", None)) or ANY_KEY
        return place._replace(path=place.path[1:]) if place.path[:1] == (key,) else None

    def _comprehension(self, place: Place) -> Place | None:
        whole = place.value.parent
        if isinstance(whole, cst.ListComp | cst.GeneratorExp) and self._stays_a_message(
            place, whole.elt
        ):
            return place._replace(value=place.value.to(whole))
        return None

    def _stays_a_message(self, place: Place, made: cst.CSTNode) -> bool:
        is_joined = isinstance(made, cst.BinaryOperation) and any(
            isinstance(part, cst.BaseString) for part in (made.left, made.right)
        )
        if is_joined or isinstance(made, cst.BaseString) or called(made) in _MAKE_TEXT:
            self._flatten(place)
        self.has_roles |= any(literal(part) == "role" for part in walk(made))
        return is_item(made)

    def _loop(self, place: Place, loop: cst.For) -> None:
        """The lists that a loop over ours fills with its items."""
        solver, items = place.value.solver, names_in(loop.target)
        for statement in place.value.statement.descendants():
            if statement.keyword not in ("", "for") or items.isdisjoint(
                re.findall(r"\w+", statement.text)
            ):
                continue
            tree = tree_of(solver, statement)
            match tree.node:
                case cst.For(target=inner):
                    items |= names_in(inner)
                case cst.Assign(value=made) | cst.AnnAssign(value=cst.BaseExpression() as made):
                    target = targets_of(tree.node)[0]
                    if not isinstance(made, cst.FormattedString):
                        items |= set(path_of(target)[:1]) - {"self"} or names_in(target) - {"self"}
                case cst.AugAssign(value=made) if self._stays_a_message(place, made):
                    self._assigned(place._replace(value=tree), tree.node.target)
                case cst.Expr(value=cst.Yield()):
                    self._returned(place._replace(value=tree))
                case cst.Expr(value=cst.Call(args=[*_, last]) as call) if (
                    called(call) in guards.ADDS
                ):
                    if self._stays_a_message(place, last.value) and (holder := receiver(call)):
                        self._assigned(place._replace(value=tree), holder)

    def _argument(self, place: Place, arg: cst.Arg) -> Place | None:
        call = place.value.to(place.value.to(arg).parent or arg)
        if not isinstance(call.node, cst.Call):
            return None
        name, holder, models = called(call.node), receiver(call.node), call.solver.models
        result = place._replace(value=call)
        if holder and name in ("extend", "extendleft", "execute"):  # a cursor has the rows
            self._assigned(place, holder)
        if holder and name == "setdefault":
            self._assigned(place, call.node)
        if name in _MAKE_TEXT:
            self._flatten(place)
        if name in _MAKE_TEXT or name in guards.ADDS or _INSPECT.fullmatch(name):
            return None
        if name in _KEEP_ITEMS:
            return result
        is_sanitized = volatility.WINDOW in models.sanitizers(dotted(call.node.func))
        if is_sanitized or models.is_turn(name) or _MEASURES.search(name):
            return None
        keyword = arg.keyword.value if arg.keyword else ""
        key = keyword or "".join(place.path[-1:])
        is_history = not key or _HISTORY_ARGUMENT.fullmatch(key)
        if is_history and _ASKS_A_MODEL.search(name) and not _DOES_ANOTHER_JOB.search(name):
            self._may_be_sent(place, f"{name}()", call)
        functions = [hit for hit in functions_called(call) if hit.scope.keyword == "def"]
        for function in functions[:3]:
            if not _returns_a_number(function.scope):
                self._enter(place, call, arg, function.scope, function.kind == "method")
        if functions:
            return None
        return result._replace(path=(keyword, *place.path)) if keyword else result

    def _enter(self, place: Place, call: Value, arg: cst.Arg, scope: Scope, bound: bool) -> None:
        assert isinstance(call.node, cst.Call)
        args, path = call_graph.call_of(call.node, call.at).args, place.path
        if arg.star == "**" and path:
            name, path = path[0], path[1:]
        elif arg.keyword:
            name = arg.keyword.value
        else:
            position = next((at for at, each in enumerate(args) if each is arg), -2) + bound
            name = next((p.name for p in scope.parameters.values() if p.position == position), "")
        if name not in scope.parameters:
            rest = [p.name for p in scope.parameters.values() if p.star == "**"]
            name, path = "".join(rest), (name, *path)
        trace = _through(place, f"passed to {scope.name}()")
        uses = readers.uses(call.solver, scope.mentions(name) if name else [], name)
        self._pending.append(Place(use, path, trace, (*place.calls, call)) for use in uses)

    def _returned(self, place: Place) -> None:
        solver, scope = place.value.solver, place.value.statement.scope
        self.is_returned |= not place.calls
        trace = _through(place, f"returned by {scope.name}()")
        if place.calls:
            self._add(Place(place.calls[-1], place.path, trace, place.calls[:-1]))
        elif call_graph.is_property(scope):
            self._field(place._replace(trace=trace), ("self", scope.name, *place.path))
        elif scope.keyword == "def":
            for call in readers.calls_of(solver, scope):
                self._add(Place(Value(call.node, solver, call.at.statement), place.path, trace))

    def _assigned(self, place: Place, target: cst.CSTNode) -> None:
        if isinstance(target, cst.Tuple):
            for element in target.elements:
                self._assigned(place, element.value)
        elif isinstance(target, cst.Subscript) and slice_of(target):
            self._changed(place, place.value.to(target.value), place.path)
        elif path := path_of(target):
            self._variable(place, (*path, *place.path), is_shared=len(path) > 1)

    def _changed(self, place: Place, variable: Value, below: Path) -> None:
        """Follow a list that others hold too: under the names that it came from, and in callers."""
        path, scope = path_of(variable.node), variable.statement.scope
        if not path or (variable, "changed") in self._seen:
            return
        self._seen.add((variable, "changed"))
        self._variable(place._replace(value=variable), (*path, *below), is_shared=True)
        for alias in definitions(variable):
            self._changed(place, alias, below)
        parameter = scope.parameters.get(path[0])
        if parameter and path[0] != "self" and len(place.trace) < 2:
            inner = place._replace(trace=_through(place, ""))
            for call in readers.calls_of(variable.solver, scope):
                position = (parameter.position or 0) - ("self" in scope.parameters)
                for index, arg in enumerate(call.args):
                    if arg.keyword.value == path[0] if arg.keyword else index == position:
                        passed = Value(arg.value, variable.solver, call.at.statement)
                        self._changed(inner, passed, (*path[1:], *below))

    def _variable(self, place: Place, path: Path, *, is_shared: bool) -> None:
        solver, statement = place.value.solver, place.value.statement
        scope, name = statement.scope, path[0]
        if scope.keyword == "class":
            path, name = ("self", *path), "self"
        trace = _through(place, f"kept in `{'.'.join(path).replace('.[]', '[...]')}`")
        if name != "self":
            uses = readers.readers_of(solver, statement, name, is_shared=is_shared)
            self._pending.append(Place(use, path[1:], trace, place.calls) for use in uses)
        if len(path) > 1 and (name == "self" or (is_shared and name in scope.parameters)):
            self._field(place._replace(trace=trace), path)

    def _field(self, place: Place, path: Path) -> None:
        home = place.value.statement.scope
        while home.keyword == "def":
            home = home.scope
        last = max(at for at, key in enumerate(path) if key != ANY_KEY)
        if last and path[last].isidentifier() and (home, path) not in self._seen:
            self._seen.add((home, path))
            reads = readers.reads_of_field(place.value.solver, home, path[last - 1], path[last])
            self._pending.append(Place(read, path[last + 1 :], place.trace) for read in reads)


def _keeps_the_start(node: cst.Subscript) -> bool:
    """A further suffix is a cut of its own."""
    part = slice_of(node)
    return part is not None and not isinstance(part.lower, cst.UnaryOperation)


def _through(place: Place, note: str) -> Trace:
    return (*place.trace, Step(place.value.statement, None, note))


@fact
def _history_sinks(solver: Solver, statement: Statement) -> list[Sink]:
    return [sink for sink in sinks_in(solver, statement) if sink.kind == "history"]


def sink_at(value: Value, label: str) -> Sink:
    node = value.node if isinstance(value.node, cst.BaseExpression) else cst.Name("history")
    return Sink("history", node, value.at, label)


def is_item(node: cst.CSTNode) -> bool:
    """Whether what is made from a message is still one, rather than text or a part of it."""
    match node:
        case cst.IfExp():
            return is_item(node.body) or is_item(node.orelse)
        case cst.Dict():
            keys = {literal(getattr(element, "key", None)) for element in node.elements}
            return not keys.isdisjoint({None, "role", "content", "parts"})
        case cst.Call():
            name = called(node)
            return not (_INSPECT.fullmatch(name) or name in _MAKE_TEXT or name in ("get", "strip"))
        case cst.Subscript():
            return path_of(node)[-1:] == (ANY_KEY,)
    return isinstance(node, cst.Name | cst.Tuple | cst.List | cst.Await)


def _returns_a_number(function: Scope) -> bool:
    return bool(re.search(r"->\s*(int|float|bool)\s*:$", function.code))
