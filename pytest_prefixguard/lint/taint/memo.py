"""The memo of queries. An answer never depends on which queries were asked before it.

Every answer equals the one that an empty memo would give, so any process may search any sink.
Three things could break that:

- **Cycles.** A query that depends on itself gets no hits from itself. The other answers on the
  cycle are provisional: they lack what its head had yet to find, and are dropped when it ends.
- **Calling contexts.** An answer that looked at the callers of its function is stored for those
  callers only.
- **The limit.** It counts a query's transitive dependencies, whether memoised or not.

A query of the first two kinds may be computed again, and while it is, the stored answers that
depend on it must not be used. So each answer has its dependencies, as the bits of an integer.
Only those two kinds, and the queries that count towards the limit, get a bit.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

from pytest_prefixguard.lint.taint.answers import NOTHING, Hits
from pytest_prefixguard.lint.taint.query import NAMES, Query

if TYPE_CHECKING:
    from pytest_prefixguard.lint.taint.solver import Frame

MOST_DEPENDENCIES = 4000  # with a bit. Past this, a query follows no further parts of values.
_MOST_BITS = 30_000  # after which the memo starts afresh, to keep its integers small

_OVER_LIMIT, _CUT_SHORT = 1, 2  # the first two bits
_NEVER = 1 << 29
_T = TypeVar("_T")

Key = tuple[Any, ...]
Answer = tuple[Hits, int, int]  # the hits, the dependencies, and how many calls up it looked


class Memo:
    def __init__(self) -> None:
        self.computed = 0  # queries so far
        self._answers: dict[Key, Answer] = {}
        self._by_context: dict[Key, dict[int, dict[Key, Answer]]] = {}  # by how many calls up
        self._facts: dict[Key, tuple[Any, int]] = {}
        self._bits: dict[Hashable, int] = {}
        self._bits_over: dict[Key, int] = {}  # the bits that stand for a query that may recur
        # The queries under way, and those that wait for one of them, each with its number.
        self._unfinished: dict[Key, tuple[int, Answer | None]] = {}
        self._unusable = 0  # the bits that stand for those
        # Of the innermost query under way:
        self._dependencies = 0
        self._cycle_head = _NEVER  # the number of the earliest unfinished query that it met
        self._outermost_frame = _NEVER  # the least depth of a frame that it looked at

    def start_search(self) -> None:
        """Start counting towards the limit. No query may be under way."""
        self._dependencies = 0
        if len(self._bits) > _MOST_BITS:
            for table in (self._answers, self._by_context, self._facts, self._bits_over):
                table.clear()
            self._bits.clear()

    @property
    def is_cut_short(self) -> bool:
        """Whether the limit has left out a query since `start_search`."""
        return bool(self._dependencies & _CUT_SHORT)

    def leave_out(self) -> None:
        """Note that the answer under way is incomplete."""
        self._dependencies |= _CUT_SHORT

    def depend_on_call(self, frame: Frame | None) -> None:
        """Note that the answer under way holds only for this call of its function."""
        self._outermost_frame = min(self._outermost_frame, frame.depth if frame else 0)

    def ask(self, key: Key, frame: Frame | None, compute: Callable[[], Hits]) -> Hits:
        """Memoise `compute`, a query about the function that `frame` has entered."""
        if self._dependencies & _OVER_LIMIT and _is_about_a_part(key):
            self._dependencies |= _CUT_SHORT
            return NOTHING
        answer = self._answers.get(key)
        if answer is None and key in self._by_context:
            answer = self._in_context(key, frame)
        if answer is None or answer[1] & self._unusable:
            answer = self._compute(key, frame, compute)
        hits, dependencies, levels = answer
        if dependencies:
            own = self._dependencies
            self._dependencies = own | dependencies if own else dependencies
        if levels:
            outermost = max((frame.depth if frame else 0) + 1 - levels, 0)
            self._outermost_frame = min(self._outermost_frame, outermost)
        return hits

    def ask_anywhere(self, key: Key, compute: Callable[[], Hits]) -> Hits:
        """Memoise a query about other code, to which the current call means nothing."""
        outermost = self._outermost_frame
        hits = self.ask(key, None, compute)
        self._outermost_frame = outermost
        if _is_about_a_part(key):
            self._dependencies |= self._bit(key)
        return hits

    def derive(self, function: Callable[..., _T], args: Key, settled: dict[Any, _T]) -> _T:
        """Compute a fact, which may ask queries. If it can never differ, put it in `settled`."""
        key = function, args
        if (known := self._facts.get(key)) and not known[1] & self._unusable:
            self._dependencies |= known[1]
            return known[0]  # type: ignore[no-any-return]
        outer, head, outermost = self._dependencies, self._cycle_head, self._outermost_frame
        self._dependencies, self._cycle_head = 0, _NEVER
        value = function(self, *args)
        dependencies = self._dependencies
        if self._cycle_head == _NEVER:
            self._cycle_head = head
            if dependencies:
                self._facts[key] = value, dependencies
            else:
                settled[args] = value
        elif head < self._cycle_head:
            self._cycle_head = head
        self._dependencies = outer | dependencies if dependencies else outer
        self._outermost_frame = outermost
        return value

    def _in_context(self, key: Key, frame: Frame | None) -> Answer | None:
        for levels, answers in self._by_context[key].items():
            if answer := answers.get(_context(frame, levels)):
                return answer
        return None

    def _compute(self, key: Key, frame: Frame | None, compute: Callable[[], Hits]) -> Answer:
        unfinished = self._unfinished
        number = len(unfinished)
        entry = (number, None)
        met = unfinished.setdefault(key, entry)
        if met is not entry:
            self._cycle_head = min(self._cycle_head, met[0])
            return met[1] or (NOTHING, 0, 0)
        outer = self._dependencies, self._cycle_head, self._outermost_frame, self._unusable
        self._dependencies, self._cycle_head, self._outermost_frame = 0, _NEVER, _NEVER
        if bits := self._bits_over.get(key):
            self._unusable |= bits
        self.computed += 1

        hits = compute()

        dependencies, head = self._dependencies, self._cycle_head
        levels = (frame.depth if frame else 0) + 1 - self._outermost_frame
        if levels > 0:
            dependencies |= self._may_recur(key, key)
        else:
            levels = 0
        if dependencies and dependencies.bit_count() > MOST_DEPENDENCIES:
            dependencies |= _OVER_LIMIT
        answer = hits, dependencies, levels
        if head < number:
            unfinished[key] = number, answer
            self._dependencies, self._outermost_frame = outer[0], outer[2]
            self._cycle_head = min(head, outer[1])
            return answer
        self._dependencies, self._cycle_head, self._outermost_frame, self._unusable = outer
        if len(unfinished) > number + 1:
            answer = self._end_cycle((key, _context(frame, levels)), number, answer)
        unfinished.popitem()
        if levels:
            by_levels = self._by_context.setdefault(key, {})
            by_levels.setdefault(levels, {})[_context(frame, levels)] = answer
        else:
            self._answers[key] = answer
        return answer

    def _end_cycle(self, head: Hashable, number: int, answer: Answer) -> Answer:
        """Drop the provisional answers. If all are empty, they are so from any head, and stay."""
        members = [self._unfinished.popitem() for _ in range(len(self._unfinished) - number - 1)]
        hits, dependencies, levels = answer
        is_empty = not any(own and (own[0] or own[2]) for _, (_, own) in members)
        if is_empty and not (hits or levels or dependencies & _OVER_LIMIT):
            self._answers.update((key, answer) for key, _ in members)
            return answer
        for key, _ in members:
            bit = self._may_recur(key, head)
        return hits, dependencies | bit, levels

    def _may_recur(self, key: Key, name: Hashable) -> int:
        """Return the bit of `name`, which from now on is unusable while `key` is unfinished."""
        bit = self._bit(name)
        others = self._bits_over.get(key)
        self._bits_over[key] = bit | others if others else bit
        return bit

    def _bit(self, name: Hashable) -> int:
        return self._bits.get(name) or self._bits.setdefault(name, 4 << len(self._bits))


def _context(frame: Frame | None, levels: int) -> Key:
    """The latest calls that led to `frame`."""
    calls: list[Key] = []
    while frame and len(calls) < levels:
        call = frame.call
        calls.append((call.at.statement, call.node, frame.scope, frame.bound))
        frame = call.at.frame
    return tuple(calls)


def _is_about_a_part(key: Key) -> bool:
    """Queries about names and whole values are few. Only parts of values multiply."""
    last = key[-1]
    return type(last) is Query and bool(last.path) and last.role != NAMES
