"""Which function, method or class a call means."""

from __future__ import annotations

import re

from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope
from pytest_prefixguard.lint.syntax.trees import dotted
from pytest_prefixguard.lint.taint import (
    classes,
    modules,
    objects,
    parameters,
    variables,
)
from pytest_prefixguard.lint.taint import query as q
from pytest_prefixguard.lint.taint.answers import (
    NOTHING,
    Defined,
    Hits,
    Named,
    Param,
    union,
)
from pytest_prefixguard.lint.taint.query import Query
from pytest_prefixguard.lint.taint.solver import At, Call, Solver

MOST_GUESSES = 4  # methods of one name that an unknown receiver is taken to have
GUESSED = "the method that is called is only guessed from its name"

_GUESS = Named("guess", "")  # among the callees, where they are guessed


def call_of(node: cst.Call, at: At) -> Call:
    """The call that `node` makes, also through `asyncio.to_thread(f, x)` and its like."""
    name = node.func.attr if isinstance(node.func, cst.Attribute) else node.func
    position = at.solver.models.invokers.get(getattr(name, "value", ""))
    if position is not None and len(node.args) > position:
        invoked = node.args[position]
        if not invoked.keyword and not invoked.star:
            return Call(node, invoked.value, tuple(node.args[position + 1 :]), at)
    return Call(node, node.func, tuple(node.args), at)


def callees(call: Call) -> Hits:
    at = call.at
    return at.solver.ask(("callees", at.statement, call.node), at.frame, lambda: _callees(call))


def is_guessed(call: Call) -> bool:
    return _GUESS in callees(call)


def _callees(call: Call) -> Hits:
    func, at = call.func, call.at
    if isinstance(func, cst.Attribute):
        return methods(func.value, func.attr.value, at) or _held(func, at)
    return parameters.resolve(func, at, q.IDENTITY)


def _held(func: cst.Attribute, at: At) -> Hits:
    """A function kept in a field, such as `self.clock`."""
    if func.attr.value in at.solver.models.common_methods or dotted(func.value) != "self":
        return NOTHING
    return parameters.resolve(func, at, q.IDENTITY)


def methods(receiver: cst.BaseExpression, name: str, at: At) -> Hits:
    """What `receiver.name` may be, among the members of modules and classes."""
    solver = at.solver
    if dotted(receiver) == "super()":
        return classes.inherited(solver, at.statement.scope, name)
    if not _may_be_own(solver, receiver, name) and not _is_imported(receiver, at):
        return NOTHING
    kinds = at.trace(receiver, q.IDENTITY)
    if any(isinstance(kind, Param) for kind in kinds) and name not in solver.models.common_methods:
        kinds = parameters.resolve(receiver, at, q.IDENTITY)
    found = union(*[_member(solver, kind, name) for kind in kinds if not isinstance(kind, Param)])
    if len(found) > 1 and dotted(receiver) == "self":
        found = _narrowed(at, name) or found
    elif len(found) > 2:  # of a base class's many overrides, `message.dump()` means Message's
        alike = _named_like(dotted(receiver), [h.scope for h in found if isinstance(h, Defined)])
        if len(alike) == 1 and not classes.descendants(solver, alike[0].scope):
            found = {hit: () for hit in found if isinstance(hit, Defined) and hit.scope in alike}
    if found or any(isinstance(kind, Named | Defined) for kind in kinds):
        return found
    return _guessed(solver, name, dotted(receiver))


def _may_be_own(solver: Solver, receiver: cst.BaseExpression, name: str) -> bool:
    """Whether the method may be the project's own.

    Where many classes have a `get` or `items`, a variable's is taken to be a dict's.
    """
    if name in solver.models.common_methods and solver.project.words.definers(name) > MOST_GUESSES:
        return name in ("run", "render", "format", "invoke") or dotted(receiver).startswith("self")
    return solver.project.words.defines(name)


def _is_imported(node: cst.BaseExpression, at: At) -> bool:
    """Whether `node` may be, or come from, a module: judged without following any value."""
    root = dotted(node).partition(".")[0].removesuffix("()")
    scope = at.statement.scope
    if root == "?" or root in at.names or root in scope.parameters:
        return False
    found = variables.writers(at.solver, scope, root, "")
    return (
        not found.local
        or scope.keyword != "def"
        or found.statements[0].keyword in ("import", "from")
    )


def _narrowed(at: At, name: str) -> Hits:
    """Of several overrides, those that the caller's own object has."""
    frame = at.frame
    at.solver.depend_on_call(frame)
    if not (frame and frame.bound and frame.scope is at.statement.scope):
        return NOTHING
    kinds = frame.call.at.trace(getattr(frame.call.func, "value", None), q.IDENTITY)
    return union(*[_member(at.solver, kind, name) for kind in kinds if isinstance(kind, Defined)])


def _member(solver: Solver, kind: object, name: str) -> Hits:
    match kind:
        case Named("module", module):
            return modules.member(solver, module, q.IDENTITY.under(name))
        case Named("external", external):
            return {Named("external", f"{external}.{name}"): ()}
        case Defined("class" | "instance" | "exact" as how, scope):
            found = classes.methods(solver, scope, name, how == "instance")
            return {objects.method_name(m, how != "class"): () for m in found if not is_property(m)}
    return NOTHING


def _guessed(solver: Solver, name: str, receiver: str) -> Hits:
    """Guess a method by its name.

    A distinctive name is enough; for one word, the receiver must be named like the class.
    """
    if name in solver.models.common_methods or name.startswith("__"):
        return NOTHING
    if solver.project.words.definers(name) > MOST_GUESSES:
        return NOTHING
    found = [scope for scope in solver.project.words.definitions(name) if scope.owner]
    alike, is_alone = _named_like(receiver, found), len(found) == 1
    if alike or "_" not in name.strip("_") or len(found) > 2:
        found = alike
    hits: Hits = {objects.method_name(scope, True): () for scope in found if not is_property(scope)}
    # The project's only method with a name of several words is as good as resolved.
    is_exact = is_alone and "_" in name.strip("_")
    return hits if is_exact or not hits else {**hits, _GUESS: ()}


def _named_like(receiver: str, methods: list[Scope]) -> list[Scope]:
    words = re.findall(r"[a-z]{3,}", receiver.rpartition(".")[2].lower())
    return [m for m in methods if any(word.rstrip("s") in m.scope.name.lower() for word in words)]


def is_property(scope: Scope) -> bool:
    return scope.decorated("property|cached_property|computed_field")


def attribute_names(node: cst.Attribute, at: At, query: Query) -> Hits:
    """Resolve an attribute from the type of its object, which is looked up once for all of them."""
    solver, name = at.solver, node.attr.value
    kinds = at.trace(node.value, q.IDENTITY)
    if not query.path and (found := union(*[_member(solver, kind, name) for kind in kinds])):
        return found
    inner = query.under(name)
    if kinds and all(isinstance(kind, Defined) and kind.kind == "instance" for kind in kinds):
        return union(
            *[objects.any_instance(solver, k.scope, inner) for k in kinds if isinstance(k, Defined)]
        )
    is_known = any(not isinstance(kind, Param) for kind in kinds)
    return at.trace(node.value, inner) if is_known or (kinds and not query.path) else NOTHING
