"""One model call, as any log format gives it."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orjson

from pytest_prefixguard.cost.prices import Billing
from pytest_prefixguard.logs.billing import billing_of
from pytest_prefixguard.prefix.excerpt import excerpt
from pytest_prefixguard.providers import PROVIDERS, Request, Usage, read_request
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.registry import is_whole, provider_at, provider_of, read_as
from pytest_prefixguard.providers.responses import (
    events_of,
    id_of,
    needs_brotli,
    read_json,
    uncompressed,
    usage_of,
)
from pytest_prefixguard.providers.tool_use import Call, Definition

SORTED_KEYS = "this format sorts JSON keys, so a change of key order is not checkable"
_UNREADABLE_TIME = "a time that is not ISO 8601, an HTTP date or a number is left out"
_NO_BROTLI = (
    "a response seems to be compressed with brotli, so its usage is unknown; "
    "to read it, run `pip install 'brotli>=1.2'`"
)
NOT_A_REQUEST = "not a model request"
DAMAGED = "cut off or damaged"
NO_PROMPT_CACHE = re.compile(
    r"embed|count.?tokens|token.?count|input_tokens|tokenize|moderation|rerank|cachedContents"
    r"|\b(images|audio|videos|files|batches)\b",
    re.IGNORECASE,
)
"""In a URL's path or the name of an operation: a call that no prompt cache serves."""
_PROMPT_FIELDS = {"messages", "contents", "prompt", "input", "inputs", "message", "chat_history"}
_USAGE_FIELDS = {"prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens"}


class SpanIds(NamedTuple):
    """What tells whether two records describe one call."""

    id: str = ""
    parent: str = ""
    end: float | None = None


@dataclass
class Entry:
    request: Request | None
    """None where the log has no bodies."""
    usage: Usage | None = None
    time: float | None = None
    conversation: str | None = None
    model: str = ""
    response_id: str | None = None
    failed: bool = False
    events: list[Json] = field(default_factory=list)
    tools: tuple[list[Definition], list[Call]] | None = None
    """Where the log gives them apart from the request's text."""
    in_batch: bool = False
    source: str = ""
    """Its file and line in the log."""
    billing: Billing = field(default_factory=Billing)
    shows_breakpoints: bool = True
    """False where the log's format drops them."""
    span: SpanIds | None = None
    """Where the format may describe a call more than once."""


@dataclass
class ReadContext:
    """What the readers of one run share."""

    api: str | None = None
    warn: Callable[[str], None] = print
    notes: dict[str, None] = field(default_factory=dict)
    """What can and cannot be known from the formats that were met."""
    awaiting_results: dict[str, Entry] = field(default_factory=dict)
    """The requests of batches, by id, until their results have been read."""
    sessions: dict[str, str] = field(default_factory=dict)
    """The conversation of each trace, where a record apart from its spans gives it."""
    source: str = ""
    """The file and line of the record that is being read."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many records were not read, by the reason."""
    unread_requests: int = 0
    """How many of those were requests to a model, or may have been."""

    def note(self, text: str) -> None:
        self.notes[text] = None

    def skip(self, reason: str, *, may_be_a_request: bool = True) -> None:
        self.skipped[reason] += 1
        self.unread_requests += may_be_a_request

    def skip_if_a_request(self, record: object, url: object = None) -> None:
        """Count a body or a record that gave no request, if it looks like one all the same."""
        path = urlsplit(str(url or "")).path
        if NO_PROMPT_CACHE.search(path):
            return
        if isinstance(record, dict):
            if _has_a_prompt(record) or (provider_at(path) and not path.endswith("/messages")):
                self.skip("a model request in an API or format that is not supported")
        elif provider_at(path) or (isinstance(record, str) and '"model"' in record):
            self.skip("a model request whose body is missing or damaged")

    def request(self, body: object, url: object = None, model: str = "") -> Request | None:
        body = decoded(body)
        if not isinstance(body, dict) or _is_embedding(body):
            return None
        if model and "model" not in body:
            body = {**body, "model": model}
        if url:
            return read_request(body, urlsplit(str(url)).path)
        provider = PROVIDERS[self.api] if self.api else provider_of(body)
        return read_as(provider, body) if provider and is_whole(provider, body) else None

    def exchange(
        self, url: object, body: object, status: Any, response: object, time: object = None
    ) -> list[Entry]:
        """An HTTP exchange, if it was a model call."""
        request = self.request(body := decoded(body), url)
        if request is None:
            self.skip_if_a_request(body, url)
            return []
        entry = self.answered(request, response, time, body=body, url=url)
        entry.failed = int(status or 200) >= 400
        return [entry]

    def answered(
        self,
        request: Request | None,
        response: object,
        time: object,
        *,
        body: object = None,
        url: object = None,
        provider: object = None,
    ) -> Entry:
        """Make an entry from a request and its response.

        The body, the URL and the provider's name serve only to find the price.
        """
        events, model = events_of(response), request.model if request else ""
        if not events and _NO_BROTLI not in self.notes and needs_brotli(response):
            self.warn(_NO_BROTLI)
            self.note(_NO_BROTLI)
        return Entry(
            request,
            usage_of(events),
            self.seconds(time),
            model=model,
            response_id=id_of(events),
            events=events,
            billing=billing_of(model, events, body, url, provider),
        )

    def seconds(self, time: object) -> float | None:
        """Parse a time. If it cannot be read, warn once and return None, so the request is kept."""
        try:
            return _seconds(time)
        except (ValueError, OverflowError):
            if _UNREADABLE_TIME not in self.notes:
                self.warn(f"{excerpt(str(time))!r}: {_UNREADABLE_TIME}")
            self.note(_UNREADABLE_TIME)
            return None


def _is_embedding(body: Json) -> bool:
    model = str(body.get("model"))
    return "embed" in model or "moderation" in model


def _has_a_prompt(record: Json, depth: int = 3) -> bool:
    if _is_embedding(record):
        return False
    names_a_model = "model" in record or "modelId" in record
    if (names_a_model and record.keys() & _PROMPT_FIELDS) or record.keys() & _USAGE_FIELDS:
        return True
    messages = record.get("messages") or record.get("contents")
    if isinstance(messages, list) and any(isinstance(m, dict) and "role" in m for m in messages):
        return True
    inner = (value for value in record.values() if isinstance(value, dict))
    return depth > 0 and any(_has_a_prompt(value, depth - 1) for value in inner)


def may_be_a_post(method: object) -> bool:
    return str(method).lower() not in (
        "get",
        "head",
        "options",
        "put",
        "patch",
        "delete",
        "connect",
    )


def seconds_or_none(time: object) -> float | None:
    with suppress(ValueError, OverflowError):
        return _seconds(time)
    return None


def decoded(value: Any) -> Any:
    """The data in a field that may hold it as JSON text. Other text stays as it is."""
    if isinstance(value, str | bytes):
        with suppress(orjson.JSONDecodeError):
            return read_json(value if isinstance(value, str) else uncompressed(value))
    return value


def _seconds(time: object) -> float | None:
    """Since the epoch, from a number in any usual unit, ISO 8601 or an HTTP date."""
    if isinstance(time, str) and time:
        with suppress(ValueError):
            time = float(time)
    if isinstance(time, str) and time:
        time = datetime.fromisoformat(time) if time[0].isdigit() else parsedate_to_datetime(time)
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if not isinstance(time, int | float):
        return None
    for unit in (1, 1e3, 1e6, 1e9):
        if abs(time / unit) < 1e10:
            return time / unit
    raise ValueError(time)
