"""Replay a log, and say for each request what it read and why not more."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_prefixguard.cache.judge import COLLAPSE, is_alive, judge, judge_pair
from pytest_prefixguard.cache.minimum import estimated_minimum
from pytest_prefixguard.cache.miss import Miss, Sent
from pytest_prefixguard.cache.replay import CacheReplay, lifetime_at
from pytest_prefixguard.cost.prices import Prices
from pytest_prefixguard.logs import unshared, without_text
from pytest_prefixguard.logs.conversations import Conversation, Conversations
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.logs.forks import Fork, Forks
from pytest_prefixguard.logs.replays import Replays
from pytest_prefixguard.logs.rows import FIRST, Analysis, Row, explained, site_of
from pytest_prefixguard.logs.tool_audit import ToolAudit
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.cause import HEAD_CAUSES
from pytest_prefixguard.prefix.excerpt import excerpt
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.base import field_at
from pytest_prefixguard.providers.cache_rules import LIFETIMES, has_cached_preamble, rules_for
from pytest_prefixguard.providers.contents import first_message, system_of

_HEADS_KEPT = 6


class Analyst:
    def __init__(self, prices: Prices, audit: ToolAudit | None = None) -> None:
        self._prices, self._audit = prices, audit
        self._conversations, self._cache = Conversations(), CacheReplay()
        self._forks, self._shared = Forks(), unshared.SharedText()
        self._replays, self._now = Replays(), 0.0
        self._first_of_batch: Request | None = None
        self.analysis = Analysis()

    def read(self, entries: Iterable[Entry]) -> Analysis:
        """Analyse the entries, which must come in the order of their times."""
        for entry in entries:
            if entry.failed:
                self._note("failed calls are left out")
            elif entry.request or entry.usage:
                conversation = self._conversations.of(entry)
                self.analysis.rows.append(self._row(entry, conversation))
                if self._audit:
                    self._audit.add(entry, conversation)
        for fork in self._forks.at_the_end():
            self._detach(fork)
        self._replays.annotate(self.analysis.rows)
        return self.analysis

    def _row(self, entry: Entry, conversation: Conversation) -> Row:
        request = entry.request
        self._now = entry.time or self._now
        predicted = self._replay(request, entry.usage) if request else None
        usage, is_reported = _usage_of(entry, predicted)
        sent = Sent(request, usage, is_reported, entry.time) if request else None
        head = _head(request) if request else None
        if sent and head:
            self._find_what_it_continues(sent, head, conversation)
        is_first = conversation.latest_usage is None
        fault, wasted = self._judge(entry, conversation, sent, head, usage, predicted)
        self._note_gaps(entry)
        price = self._prices.of_request(entry.model, usage, entry.time, entry.billing)
        if wasted and not price:
            model = excerpt(entry.model) or "an unnamed model"
            self._note(f"{model} has no known price; give one with --price")
        is_counted = is_reported or predicted is not None
        row = Row(
            index=len(self.analysis.rows),
            conversation=conversation.name,
            conversation_number=conversation.number,
            source=entry.source,
            time=entry.time,
            model=entry.model,
            usage=usage,
            estimated=not is_reported,
            predicted_hit=predicted and (predicted.read > 0 or has_cached_preamble(entry.model)),
            cause=fault.cause if fault else FIRST if is_first else None,
            collapsed=is_counted and not is_first and usage.read < COLLAPSE * usage.input_tokens,
            head=head,
            miss=explained(fault, request) if fault else None,
            site=site_of(fault.difference) if fault else "",
            wasted_tokens=wasted,
            wasted_usd=price and price.of_miss(wasted, usage) if wasted else 0,
            cost_usd=price and price.of_input(usage),
        )
        self._replays.add(row, entry, conversation, self._cache.latest_keys, self._now, price)
        _remember(conversation, entry, usage, sent, head)
        return row

    def _replay(self, request: Request, reported: Usage | None) -> Usage:
        """Simulate the request.

        Of the reported usage it sees only the total, so that its reads are a prediction.
        """
        total = reported.input_tokens if reported else None
        return self._cache.send(request, self._now, estimated_minimum(request, total))

    def _find_what_it_continues(self, sent: Sent, head: str, conversation: Conversation) -> None:
        """Set the request that this one continues.

        A request does not continue a fork, nor an attempt of its own that got no answer.
        """
        if fork := self._forks.shown_by(sent.request, head, conversation):
            self._detach(fork)
            conversation.name, conversation.number = (
                fork.conversation.name,
                fork.conversation.number,
            )
            conversation.latest_usage = fork.parent.usage
            _keep(conversation, fork.parent, head)
        elif (latest := conversation.latest) and _is_retry(latest, sent):
            conversation.latest = conversation.latest_usage = None

    def _judge(
        self,
        entry: Entry,
        conversation: Conversation,
        sent: Sent | None,
        head: str | None,
        usage: Usage,
        predicted: Usage | None,
    ) -> tuple[Miss | None, int]:
        """Its miss, if the cause is known, and the tokens that it could have read."""
        is_new_head = sent is not None and head not in conversation.by_head
        alike = self._shared.add(sent.request, conversation) if sent and is_new_head else []
        if sent and entry.in_batch and (fault := self._in_batch(sent)):
            return fault, fault.tokens_lost
        if sent and predicted and conversation.latest_usage is None:
            readable = usage.input_tokens * predicted.read // max(predicted.input_tokens, 1)
            fault = unshared.unread(
                sent, alike, readable, shows_breakpoints=entry.shows_breakpoints
            )
            return fault, fault.tokens_lost if fault else 0
        if entry.in_batch or not (usage.has_cache_counts or sent):
            return None, 0
        if sent and head and conversation.latest:
            return self._judge_follow_up(entry, conversation, conversation.latest, sent, head)
        lost = without_text.tokens_lost(conversation, entry, usage)
        return without_text.known_miss(conversation, entry, lost) if lost else None, lost

    def _judge_follow_up(
        self, entry: Entry, conversation: Conversation, latest: Sent, sent: Sent, head: str
    ) -> tuple[Miss | None, int]:
        same_head = conversation.by_head.get(head)
        is_return = same_head and is_alive(same_head, entry.time)
        fault = judge(same_head if same_head and is_return else latest, sent)
        if fault and head != (parent_head := _head(latest.request)):
            fork = Fork(
                len(self.analysis.rows), sent.request, head, latest, parent_head, conversation
            )
            self._forks.suspect(conversation, fork)
        if fault:
            is_edited = fault.cause == Cause.ENDPOINT and _was_edited_by_the_server(entry)
            return _as_server_edit(fault) if is_edited else fault, fault.tokens_lost
        if same_head is None or same_head is latest:
            return None, 0
        # Going back to an earlier prefix is no break, but the turns since then are paid again.
        repeated = min(latest.usage.input_tokens, sent.usage.input_tokens)
        return None, max(repeated - sent.usage.read, 0)

    def _in_batch(self, sent: Sent) -> Miss | None:
        first = self._first_of_batch = self._first_of_batch or sent.request
        fault = judge_pair(first, sent.request)
        if not fault or fault.cause not in HEAD_CAUSES:
            return None
        unread = sent.usage.input_tokens - sent.usage.read
        return replace(fault, tokens_lost=min(fault.tokens_lost, unread))

    def _detach(self, fork: Fork) -> None:
        """Take a fork out of its conversation. On another model it had nothing to read or lose."""
        row, parent = self.analysis.rows[fork.row], fork.parent.request
        if fork.request.model != parent.model:
            row = row._replace(
                cause=FIRST, collapsed=False, miss=None, wasted_tokens=0, wasted_usd=0
            )
        elif row.miss and system_of(fork.request) == system_of(parent):
            row = row._replace(miss=row.miss._replace(advice=ADVICE["fork-differs"]))
        self.analysis.rows[fork.row] = row._replace(conversation_number=-fork.row)

    def _note(self, text: str) -> None:
        self.analysis.notes[text] = None

    def _note_gaps(self, entry: Entry) -> None:
        if entry.request is None:
            self._note("where the log has no request body, a miss can be shown but not explained")
        if entry.usage is None or not entry.usage.has_cache_counts:
            self._note(
                "where the log has no counts of cached tokens, those are estimates from a replay "
                "of the cache, and the endpoint's own misses cannot be seen"
            )
        if entry.time is None:
            self._note("where the log has no times, no entry is taken to have expired")


def _is_retry(earlier: Sent, sent: Sent) -> bool:
    is_first_answer = sent.is_reported and not earlier.is_reported
    return is_first_answer and earlier.request.prompt == sent.request.prompt


def _usage_of(entry: Entry, predicted: Usage | None) -> tuple[Usage, bool]:
    """The usage, and whether the provider reported its cached tokens."""
    usage = entry.usage or predicted
    assert usage
    if usage.has_cache_counts or predicted is None:
        return usage, entry.usage is not None and usage.has_cache_counts
    scale = usage.input_tokens / max(predicted.input_tokens, 1)
    read, written = int(scale * predicted.read), int(scale * predicted.written)
    return usage._replace(read=read, written=written), False


def _remember(
    conversation: Conversation, entry: Entry, usage: Usage, sent: Sent | None, head: str | None
) -> None:
    conversation.latest_usage, conversation.latest_time = usage, entry.time
    conversation.latest_model, conversation.latest = entry.model, None
    if sent and head:
        conversation.lifetime = lifetime_at(sent.request, len(sent.request.prompt.blocks) - 1)
        _keep(conversation, sent, head)
    elif usage.written or not conversation.lifetime:
        for_an_hour = usage.written_1h and usage.written_1h >= usage.written
        conversation.lifetime = (
            LIFETIMES["1h"] if for_an_hour else rules_for("", entry.model).lifetime
        )


def _keep(conversation: Conversation, sent: Sent, head: str) -> None:
    conversation.latest = sent
    conversation.by_head.pop(head, None)
    conversation.by_head[head] = sent
    if len(conversation.by_head) > _HEADS_KEPT:
        del conversation.by_head[next(iter(conversation.by_head))]


def _was_edited_by_the_server(entry: Entry) -> bool:
    return any(field_at(event, "context_management.applied_edits") for event in entry.events)


def _as_server_edit(fault: Miss) -> Miss:
    detail = "the server cleared old content, as the request's context_management asks"
    return replace(fault, cause=Cause.HISTORY_REWRITTEN, advice="history-rewrite", detail=detail)


def _head(request: Request) -> str:
    """Hash everything ahead of the messages. The hash holds only within this process."""
    blocks = request.prompt.blocks
    return f"{hash(tuple([block.identity for block in blocks[: first_message(blocks)]])):x}"
