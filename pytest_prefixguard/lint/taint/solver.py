"""The state of one analysis, and the place in the code where a query stands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import wraps
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.syntax import nodes as cst
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.trees import Syntax
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Step, Timing, then, union
from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.lint.taint.memo import Memo
from pytest_prefixguard.lint.taint.query import Query

CALLERS_SEEN = 3  # how many calls up a function may look for a constant or a type
CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__attrs_post_init__", "model_post_init"})

_MISSING: Any = object()
_Ts = TypeVarTuple("_Ts")
_T = TypeVar("_T")

Handler = Callable[[Any, "At", Query], Hits]
Bindings = Mapping[str, Callable[[Query], Hits]]


class Call(NamedTuple):
    node: cst.CSTNode
    func: cst.BaseExpression
    args: tuple[cst.Arg, ...]
    at: At


class Frame(NamedTuple):
    """The call through which a function was entered. A summary seldom depends on it."""

    scope: Scope
    call: Call
    bound: bool  # whether the first parameter is the receiver
    depth: int


class At(NamedTuple):
    solver: Solver
    statement: Statement
    frame: Frame | None = None
    names: Bindings = MappingProxyType({})  # comprehension and lambda variables

    def trace(self, node: cst.CSTNode | None, query: Query | None) -> Hits:
        handler = self.solver.handlers.get(type(node))
        if handler is None or query is None or not query.is_worth_asking:
            return NOTHING
        return handler(node, self, query)

    def trace_all(self, nodes: Iterable[cst.CSTNode | None], query: Query | None) -> Hits:
        return union(*[self.trace(node, query) for node in nodes])

    def moved(self, statement: Statement) -> At:
        return At(self.solver, statement, self.frame)

    def binding(self, names: Bindings) -> At:
        return At(self.solver, self.statement, self.frame, {**self.names, **names})

    def step(
        self, hits: Hits, node: cst.CSTNode | Place | None, note: str, timing: Timing | None = None
    ) -> Hits:
        if not hits:
            return hits
        return then(hits, Step(self.statement, node, note, timing or timing_of(self.statement)))


def timing_of(statement: Statement) -> Timing | None:
    scope = statement.scope
    if scope.keyword == "def":
        if scope.name in CONSTRUCTORS or scope.decorated("cached_property"):
            return Timing.INIT
        return Timing.IMPORT if scope.decorated("cache|lru_cache") else None
    in_main_loop = any(outer.keyword in ("for", "while") for outer in statement.ancestors())
    return None if in_main_loop or scope.scope.keyword == "def" else Timing.IMPORT


class Solver(Memo):
    def __init__(
        self,
        project: Project,
        models: Models,
        handlers: Mapping[type, Handler],
        hooks: Mapping[str, Hooks],
    ) -> None:
        super().__init__()
        self.project = project
        self.models = models
        self.handlers = handlers
        self.hooks = hooks  # by kind of source
        self.syntax = Syntax()
        self.facts: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)


def cached_query(function: Callable[[Solver, *_Ts], Hits]) -> Callable[[Solver, *_Ts], Hits]:
    """Memoise a query with `ask_anywhere`. The function and its arguments are the key."""

    @wraps(function)
    def ask(solver: Solver, /, *args: *_Ts) -> Hits:
        return solver.ask_anywhere((function, *args), lambda: function(solver, *args))

    return ask


def fact(function: Callable[[Solver, *_Ts], _T]) -> Callable[[Solver, *_Ts], _T]:
    """Memoise any value by its positional arguments. It may use queries, even on a cycle."""

    @wraps(function)
    def remembered(solver: Solver, /, *args: *_Ts) -> _T:
        settled: dict[Hashable, _T] = solver.facts[function]
        value = settled.get(args, _MISSING)
        return solver.derive(function, args, settled) if value is _MISSING else value

    return remembered
