"""Replay a log, and say for each request what it read and why not more."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_prefixguard.cache.judge import COLLAPSE, is_alive, judge, judge_pair
from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.replay import CacheReplay
from pytest_prefixguard.cost.prices import Prices
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.logs.forks import Fork, Forks
from pytest_prefixguard.logs.threads import Thread, Threads
from pytest_prefixguard.logs.tool_audit import ToolAudit
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.cause import BREAKS, HEAD_CAUSES
from pytest_prefixguard.prefix.excerpt import both_sides, excerpt
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import first_message, is_opaque, system_of

FIRST = "first-request"
_HEADS_KEPT = 6
_RETURNING = "keep to one prefix; each return to an earlier one pays again for the turns between"


class Explanation(NamedTuple):
    where: str
    before: str | None
    after: str | None
    advice: str


class Row(NamedTuple):
    index: int  # type: ignore[assignment]
    conversation: str
    time: float | None
    usage: Usage
    estimated: bool
    predicted_hit: bool | None
    cause: str | None
    collapsed: bool
    head: str | None
    miss: Explanation | None
    wasted_tokens: int
    wasted_usd: float | None

    @property
    def hit_rate(self) -> float:
        return min(self.usage.read / max(self.usage.input_tokens, 1), 1)


@dataclass
class Analysis:
    rows: list[Row] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def counted(self) -> list[Row]:
        """Reported usage is never mixed with estimates."""
        return [row for row in self.rows if not row.estimated] or self.rows

    def summary(self) -> dict[str, object]:
        rows, wasted = self.counted, [row.wasted_usd for row in self.rows if row.wasted_tokens]
        total, read = sum(r.usage.input_tokens for r in rows), sum(r.usage.read for r in rows)
        priced = [usd for usd in wasted if usd is not None]
        return {
            "requests": len(self.rows),
            "input_tokens": total,
            "cache_read_tokens": read,
            "weighted_hit_rate": min(read / max(total, 1), 1),
            "median_hit_rate": statistics.median([row.hit_rate for row in rows] or [0]),
            "collapses": sum(row.collapsed for row in rows),
            "breaks": sum(row.cause in BREAKS for row in self.rows),
            "wasted_usd": round(sum(priced), 6) if priced or not wasted else None,
            "estimated": all(row.estimated for row in rows),
        }

    def by_cause(self) -> list[dict[str, object]]:
        """The dearest first."""
        groups = defaultdict(list)
        for row in self.rows:
            if row.miss or row.wasted_tokens:
                groups[row.cause or "flip-flop"].append(row)
        ranked = sorted(
            groups.items(),
            key=lambda group: [
                sum(n)
                for n in zip(*((r.wasted_usd or 0, r.wasted_tokens) for r in group[1]), strict=True)
            ],
            reverse=True,
        )
        return [_cause(cause, rows) for cause, rows in ranked]


def _cause(cause: str | None, rows: list[Row]) -> dict[str, object]:
    priced = [row.wasted_usd for row in rows if row.wasted_usd is not None]
    advice = Counter(row.miss.advice if row.miss else _RETURNING for row in rows)
    return {
        "cause": cause,
        "requests": len(rows),
        "wasted_tokens": sum(row.wasted_tokens for row in rows),
        "wasted_usd": round(sum(priced), 6) if priced else None,
        "advice": advice.most_common(1)[0][0],
    }


class Analyst:
    def __init__(self, prices: Prices, audit: ToolAudit | None = None) -> None:
        self._prices, self._audit = prices, audit
        self._threads, self._cache = Threads(), CacheReplay()
        self._forks = Forks()
        self._now = 0.0
        self._batch: Request | None = None
        self.analysis = Analysis()

    def read(self, entries: Iterable[Entry]) -> Analysis:
        for entry in entries:
            if entry.failed:
                self._note("failed calls are left out")
            elif entry.request or entry.usage:
                thread = self._threads.of(entry)
                self.analysis.rows.append(self._row(entry, thread))
                if self._audit:
                    self._audit.add(entry, thread)
        for fork in self._forks.at_the_end():
            self._detach(fork)
        return self.analysis

    def _detach(self, fork: Fork) -> None:
        """On another model a fork has nothing to read, so it loses nothing."""
        row, parent = self.analysis.rows[fork.row], fork.parent.request
        if fork.request.model != parent.model:
            row = row._replace(
                cause=FIRST, collapsed=False, miss=None, wasted_tokens=0, wasted_usd=0
            )
        elif row.miss and system_of(fork.request) == system_of(parent):
            row = row._replace(miss=row.miss._replace(advice=ADVICE["fork-differs"]))
        self.analysis.rows[fork.row] = row

    def _note(self, text: str) -> None:
        self.analysis.notes[text] = None

    def _row(self, entry: Entry, thread: Thread) -> Row:
        request = entry.request
        self._now = entry.time or self._now
        predicted = self._cache.send(request, self._now) if request else None
        usage = entry.usage or predicted
        assert usage
        sent = Sent(request, usage, entry.usage is not None, entry.time) if request else None
        head = _head(request) if request else None
        if request and head and (fork := self._forks.shown_by(request, head, thread)):
            self._detach(fork)
            thread.name, thread.latest_usage = fork.conversation, fork.parent.usage
            self._remember(thread, fork.parent, head)
        fault, latest, same_head = None, thread.latest_usage, thread.by_head.get(head or "")
        if entry.in_batch:
            fault = self._in_batch(request)
        elif sent and thread.latest:
            is_return = same_head and is_alive(same_head, entry.time)
            fault = judge(same_head if same_head and is_return else thread.latest, sent)
            if fault and head and head != (parent_head := _head(thread.latest.request)):
                row = len(self.analysis.rows)
                fork = Fork(row, sent.request, head, thread.latest, parent_head, thread.name)
                self._forks.suspect(thread, fork)
        wasted = fault.tokens_lost if fault and not entry.in_batch else 0
        if latest and not fault and same_head and same_head is not thread.latest:
            # Going back to an earlier prefix is no break, but the turns since then are paid again.
            wasted = max(min(latest.input_tokens, usage.input_tokens) - usage.read, 0)
        thread.latest_usage = usage
        self._remember(thread, sent, head)
        self._note_gaps(entry)
        return Row(
            len(self.analysis.rows),
            thread.name,
            entry.time,
            usage,
            entry.usage is None,
            predicted.read > 0 if predicted else None,
            fault.cause if fault else None if latest else FIRST,
            bool(latest) and usage.read < COLLAPSE * usage.input_tokens,
            head,
            explained(fault, request) if fault and request else None,
            wasted,
            self._dollars(entry.model, wasted, usage),
        )

    def _in_batch(self, request: Request | None) -> Miss | None:
        first = self._batch = self._batch or request
        fault = judge_pair(first, request) if first and request else None
        return fault if fault and fault.cause in HEAD_CAUSES else None

    def _remember(self, thread: Thread, sent: Sent | None, head: str | None) -> None:
        thread.latest = sent
        if sent and head:
            thread.by_head.pop(head, None)
            thread.by_head[head] = sent
            if len(thread.by_head) > _HEADS_KEPT:
                del thread.by_head[next(iter(thread.by_head))]

    def _note_gaps(self, entry: Entry) -> None:
        if entry.request is None:
            self._note("where the log has no request body, a miss can be shown but not explained")
        if entry.usage is None:
            self._note(
                "where the log has no usage, tokens are estimates from a replay of the cache, "
                "and the endpoint's own misses cannot be seen"
            )
        if entry.time is None:
            self._note("where the log has no times, no entry is taken to have expired")

    def _dollars(self, model: str, tokens: int, usage: Usage) -> float | None:
        if not tokens:
            return 0
        if (price := self._prices.of(model)) is None:
            self._note(
                f"{excerpt(model) or 'an unnamed model'} has no known price; give one with --price"
            )
            return None
        return price.of_miss(tokens, min(usage.written, tokens))


def _head(request: Request) -> str:
    blocks = request.prompt.blocks
    return Prefix(blocks[: first_message(blocks)]).digest


def explained(fault: Miss, request: Request) -> Explanation:
    difference, advice = fault.difference, ADVICE[fault.advice]
    if difference is None:
        return Explanation(fault.detail, None, None, advice)
    if is_opaque(request) and difference.block != "model":
        return Explanation(excerpt(difference.block), None, None, advice)
    place = ", ".join(
        filter(None, (difference.block, difference.json_path, f"line {difference.line}"))
    )
    kind = "" if difference.kind == "changed" else f" ({difference.kind})"
    return Explanation(excerpt(place) + kind, *both_sides(difference), advice)
