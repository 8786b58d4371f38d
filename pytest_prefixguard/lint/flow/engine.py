"""The state of one analysis, and the memo that turns answers into summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

import libcst as cst

from pytest_prefixguard.lint.findings import Place
from pytest_prefixguard.lint.flow.hits import NOTHING, Hits, Step, Timing, then, union
from pytest_prefixguard.lint.flow.want import NAMES, Want
from pytest_prefixguard.lint.index.ledger import Basis
from pytest_prefixguard.lint.index.outline import Scope, Statement
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.index.syntax import Syntax
from pytest_prefixguard.lint.models import Models

CALLERS_SEEN = 3  # how many calls up a function may look for a constant or a type
QUESTIONS_FOR_A_SINK = 20_000
CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__attrs_post_init__", "model_post_init"})

QUESTIONS: dict[str, Callable[..., Hits]] = {}  # see `question`

_NEVER = 1 << 30
_Ts = TypeVarTuple("_Ts")
_T = TypeVar("_T")

Key = tuple[Any, ...]  # of a question
Calls = tuple[tuple[Statement, cst.CSTNode, str], ...]  # latest first, as method or function
Handler = Callable[[Any, "At", Want], Hits]
Bindings = Mapping[str, Callable[[Want], Hits]]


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
    flow: Flow
    statement: Statement
    frame: Frame | None = None
    names: Bindings = MappingProxyType({})  # comprehension and lambda variables

    def trace(self, node: cst.CSTNode | None, want: Want | None) -> Hits:
        if want is None or not want.is_worth_asking:
            return NOTHING
        handler = self.flow.handlers.get(type(node))
        return handler(node, self, want) if handler else NOTHING

    def trace_all(self, nodes: Iterable[cst.CSTNode | None], want: Want | None) -> Hits:
        return union(*[self.trace(node, want) for node in nodes])

    def moved(self, statement: Statement) -> At:
        return At(self.flow, statement, self.frame)

    def binding(self, names: Bindings) -> At:
        return At(self.flow, self.statement, self.frame, {**self.names, **names})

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
    basis: Basis
    peeked: bool
    waits_for: int = _NEVER  # the earliest open question that it depends on
    is_checkpoint: bool = False  # it can be asked again, and what rests on it sees only its hits


Recall = Callable[[Key, Calls], Answer | None]


class Flow:
    def __init__(self, project: Project, models: Models, handlers: Mapping[type, Handler]) -> None:
        self.project = project
        self.ledger = project.ledger
        self.models = models
        self.handlers = handlers
        self.syntax = Syntax()
        self.facts: defaultdict[Hashable, dict[Hashable, tuple[Any, Basis]]] = defaultdict(dict)
        self.answers: dict[Key, Answer] = {}  # by key; if they peeked, by key and calls
        self.recall: Recall = lambda key, calls: None
        self._open: dict[Key, int] = {}
        self._provisional: list[Key] = []
        self._forgotten: set[Key] = set()
        self.has_blown_fuse = False
        self.least_room = QUESTIONS_FOR_A_SINK  # that any sink had left
        self._asked = 0
        self._fuse = _NEVER
        self._waits_for = _NEVER
        self._peeked = _NEVER

    def afresh(self) -> Flow:
        """An analysis of the same trees that knows no answers yet."""
        flow = Flow(self.project, self.models, self.handlers)
        flow.syntax = self.syntax
        return flow

    @contextmanager
    def fused(self) -> Iterator[None]:
        """Should one search outgrow every other bound, it stops spreading rather than run on."""
        self._fuse = self._asked + QUESTIONS_FOR_A_SINK
        yield
        self.least_room = min(self.least_room, self._fuse - self._asked)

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
            answer = self.recall(key, calls) or self._answer(key, depth, calls, compute)
            self.answers[(key, calls) if answer.peeked else key] = answer
        self.ledger.seen.append(answer.basis)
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
        ledger = self.ledger
        outer_seen, ledger.seen = ledger.seen, []
        hits = compute()
        is_checkpoint = key[0] in QUESTIONS and self._waits_for == _NEVER
        basis = ledger.close(outer_seen, apart=is_checkpoint)
        del self._open[key]
        peeked = self._peeked <= depth
        if self._waits_for < number:
            self._provisional.append((key, calls) if peeked else key)
        else:
            for early in self._provisional[mark:]:
                self._settle(early, basis, lacks=bool(hits))
            del self._provisional[mark:]
            self._waits_for = _NEVER
        answer = Answer(hits, basis, peeked, self._waits_for, is_checkpoint)
        self._waits_for, self._peeked = outer_waits, min(outer_peeked, self._peeked)
        return answer

    def _settle(self, key: Key, basis: Basis, *, lacks: bool) -> None:
        """Forget an answer that may lack something; but only once, so that time stays linear."""
        if lacks and key not in self._forgotten:
            self._forgotten.add(key)
            del self.answers[key]
        elif answer := self.answers.get(key):
            self.answers[key] = Answer(answer.hits, basis, answer.peeked)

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
    return not isinstance(last, Want) or last.role == NAMES or not last.path


def question(function: Callable[[Flow, *_Ts], Hits]) -> Callable[[Flow, *_Ts], Hits]:
    """`ask_anywhere`, with the function's name and arguments as the key.

    So a later run can ask again from the key alone.
    """
    name = function.__name__
    assert name not in QUESTIONS

    @wraps(function)
    def ask(flow: Flow, /, *args: *_Ts) -> Hits:
        return flow.ask_anywhere((name, *args), lambda: function(flow, *args))

    QUESTIONS[name] = ask
    return ask


def fact(function: Callable[[Flow, *_Ts], _T]) -> Callable[[Flow, *_Ts], _T]:
    """Compute once an analysis, for each set of positional arguments."""

    @wraps(function)
    def remembered(flow: Flow, /, *args: *_Ts) -> _T:
        found: tuple[_T, Basis] | None = flow.facts[function].get(args)
        if found is None:
            ledger = flow.ledger
            outer_seen, ledger.seen = ledger.seen, []
            found = flow.facts[function][args] = function(flow, *args), ledger.close(outer_seen)
        flow.ledger.seen.append(found[1])
        return found[0]

    return remembered
