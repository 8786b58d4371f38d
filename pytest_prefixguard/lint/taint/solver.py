"""The state of one analysis, and the memo that turns answers into summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

import libcst as cst

from pytest_prefixguard.lint.models import Models
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.syntax.outline import Scope, Statement
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.trees import Syntax
from pytest_prefixguard.lint.taint.answers import NOTHING, Hits, Step, Timing, then, union
from pytest_prefixguard.lint.taint.hooks import Hooks
from pytest_prefixguard.lint.taint.query import NAMES, Query

CALLERS_SEEN = 3  # how many calls up a function may look for a constant or a type
QUESTIONS_FOR_A_SINK = 20_000
CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__attrs_post_init__", "model_post_init"})

_NEVER = 1 << 30
_Ts = TypeVarTuple("_Ts")
_T = TypeVar("_T")

Key = tuple[Any, ...]  # of a question
Calls = tuple[tuple[Statement, cst.CSTNode, str], ...]  # latest first, as method or function
Handler = Callable[[Any, "At", Query], Hits]
Bindings = Mapping[str, Callable[[Query], Hits]]


class Call(NamedTuple):
    node: cst.CSTNode
    func: cst.BaseExpression
    args: tuple[cst.Arg, ...]
    at: At


class Frame(NamedTuple):
    """The call through which a function was entered. Summaries ignore it unless they peek."""

    scope: Scope
    call: Call
    bound: bool  # whether the first parameter is the receiver
    depth: int
    calls: Calls


class At(NamedTuple):
    solver: Solver
    statement: Statement
    frame: Frame | None = None
    names: Bindings = MappingProxyType({})  # comprehension and lambda variables

    def trace(self, node: cst.CSTNode | None, query: Query | None) -> Hits:
        if query is None or not query.is_worth_asking:
            return NOTHING
        handler = self.solver.handlers.get(type(node))
        return handler(node, self, query) if handler else NOTHING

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


class Answer(NamedTuple):
    hits: Hits
    peeked: bool
    waits_for: int = _NEVER  # the earliest open question that it depends on


class Solver:
    def __init__(
        self,
        project: Project,
        models: Models,
        handlers: Mapping[type, Handler],
        hooks: Mapping[str, Hooks],
    ) -> None:
        self.project = project
        self.models = models
        self.handlers = handlers
        self.hooks = hooks  # by kind of source
        self.syntax = Syntax()
        self.facts: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        self.answers: dict[Key, Answer] = {}  # by key; if they peeked, by key and calls
        self._open: dict[Key, int] = {}
        self._provisional: list[Key] = []
        self._forgotten: set[Key] = set()
        self.has_blown_fuse = False
        self._asked = 0
        self._fuse = _NEVER
        self._waits_for = _NEVER
        self._peeked = _NEVER

    @contextmanager
    def fused(self) -> Iterator[None]:
        """Should one search outgrow every other bound, it stops spreading rather than run on."""
        self._fuse = self._asked + QUESTIONS_FOR_A_SINK
        yield

    def peek(self, frame: Frame | None) -> None:
        """Note that the answer under way holds only for this call of its function."""
        self._peeked = min(self._peeked, frame.depth if frame else 0)

    def ask(self, key: Key, frame: Frame | None, compute: Callable[[], Hits]) -> Hits:
        """Memoise `compute`. A question that meets itself adds nothing new, so it gets nothing.

        Answers given inside such a cycle lack what its first question had yet to find: they
        stand only until that one is answered.
        """
        depth, calls = (frame.depth, frame.calls) if frame else (0, ())
        answer = self.answers.get(key) or self.answers.get((key, calls))
        if answer is None:
            if key in self._open:
                self._waits_for = min(self._waits_for, self._open[key])
                return NOTHING
            answer = self._answer(key, depth, calls, compute)
            self.answers[(key, calls) if answer.peeked else key] = answer
        if answer.waits_for < self._waits_for:
            self._waits_for = answer.waits_for
        if answer.peeked:
            self.peek(frame)
        return answer.hits

    def _answer(self, key: Key, depth: int, calls: Calls, compute: Callable[[], Hits]) -> Answer:
        outer_waits, outer_peeked = self._waits_for, self._peeked
        self._waits_for = self._peeked = _NEVER
        self._asked += 1
        number = self._open[key] = self._asked
        mark = len(self._provisional)
        hits = compute()
        del self._open[key]
        peeked = self._peeked <= depth
        if self._waits_for < number:
            self._provisional.append((key, calls) if peeked else key)
        else:
            for early in self._provisional[mark:]:
                self._settle(early, lacks=bool(hits))
            del self._provisional[mark:]
            self._waits_for = _NEVER
        answer = Answer(hits, peeked, self._waits_for)
        self._waits_for, self._peeked = outer_waits, min(outer_peeked, self._peeked)
        return answer

    def _settle(self, key: Key, *, lacks: bool) -> None:
        """Forget an answer that may lack something; but only once, so that time stays linear."""
        if lacks and key not in self._forgotten:
            self._forgotten.add(key)
            del self.answers[key]
        elif answer := self.answers.get(key):
            self.answers[key] = Answer(answer.hits, answer.peeked)

    def ask_anywhere(self, key: Key, compute: Callable[[], Hits]) -> Hits:
        """Memoise a question about other code, to which the current call means nothing."""
        if self._asked > self._fuse and key not in self.answers and not _is_plain(key):
            self.has_blown_fuse = True
            return NOTHING
        peeked = self._peeked
        hits = self.ask(key, None, compute)
        self._peeked = peeked
        return hits


def _is_plain(key: Key) -> bool:
    """Whether a question is about a name or a whole value. Only parts of values multiply."""
    last = key[-1]
    return not isinstance(last, Query) or last.role == NAMES or not last.path


def question(function: Callable[[Solver, *_Ts], Hits]) -> Callable[[Solver, *_Ts], Hits]:
    """`ask_anywhere`, with the function and its arguments as the key."""

    @wraps(function)
    def ask(solver: Solver, /, *args: *_Ts) -> Hits:
        return solver.ask_anywhere((function, *args), lambda: function(solver, *args))

    return ask


def fact(function: Callable[[Solver, *_Ts], _T]) -> Callable[[Solver, *_Ts], _T]:
    """Compute once an analysis, for each set of positional arguments."""

    @wraps(function)
    def remembered(solver: Solver, /, *args: *_Ts) -> _T:
        known: dict[Hashable, _T] = solver.facts[function]
        if args not in known:
            known[args] = function(solver, *args)
        return known[args]

    return remembered
