"""What the tracing tools have in common: a call's input as a request, and its span."""

from dataclasses import replace
from typing import Any, NamedTuple

from pytest_prefixguard.logs.billing import billing_of
from pytest_prefixguard.logs.entry import Entry, ReadContext, SpanIds, decoded, seconds_or_none
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.base import Json, dicts_in, field_at, listed, text_at
from pytest_prefixguard.providers.responses import as_count, events_of, id_of, usage_of

_ROLES = {"human": "user", "ai": "assistant"}
_REDACTED = "__REDACTED__"


class Span(NamedTuple):
    """A span, a run or an observation."""

    start: object
    end: object
    trace: object
    id: object
    parent: object
    failed: bool


def entry_of(
    span: Span,
    reading: ReadContext,
    *,
    model: str,
    body: Json | None,
    is_verbatim: bool = False,
    output: object = None,
    usage: Usage | None = None,
    session: object = None,
    provider: object = None,
    url: object = None,
) -> Entry:
    """`is_verbatim` says that the body is what the SDK was given, with any breakpoints."""
    request = _request(body, model, reading) if body else None
    shows = is_verbatim or bool(request and any(b.breakpoint for b in request.prompt.blocks))
    if request and not shows:
        reading.note("spans hold content normalised, perhaps cut short, and without breakpoints")
        request = replace(request, caches_to_end=True)  # so assume the best
    events = events_of(output)
    known = [each for each in (usage_of(events), usage) if each]
    # A trace may be a single turn, so it names the conversation only where no text can.
    name = session or (None if request else f"{span.trace or span.id or ''} {model}".strip())
    own, parent = (f"{span.trace}/{each}" if each else "" for each in (span.id, span.parent))
    return Entry(
        request,
        max(known, key=lambda each: each.has_cache_counts, default=None),
        reading.seconds(span.start),
        str(name) if name else None,
        model,
        id_of(events),
        span.failed,
        events,
        billing=billing_of(model, events, body, url, provider),
        shows_breakpoints=shows,
        span=SpanIds(own, parent, seconds_or_none(span.end)),
    )


def _request(body: Json, model: str, reading: ReadContext) -> Request | None:
    """Read a logged input as a request.

    The API is not guessed from the messages, since the guess could change between turns.
    """
    path = None
    if "messages" in body and "modelId" not in body and "toolConfig" not in body:
        path = "/messages" if "system" in body else "/chat/completions"
    request = reading.request({**body, "model": model}, path)
    is_hidden = request and any(block.text == _REDACTED for block in request.prompt.blocks)
    return None if is_hidden else request


def body_of(given: object, parameters: object = None) -> Json | None:
    """From a list of messages or a call's arguments, also as LangChain serialises them."""
    given, parameters = decoded(given), decoded(parameters)
    body = {"messages": given} if isinstance(given, list) else given
    if not (given and isinstance(body, dict)):
        return None
    if is_langchain(body):
        body = {**body, "messages": [_from_langchain(each) for each in body["messages"][0]]}
    return {**(parameters if isinstance(parameters, dict) else {}), **body}


def is_langchain(body: object) -> bool:
    """A chat model of LangChain takes a batch of conversations, and has a run for each."""
    messages = field_at(body, "messages")
    return isinstance(messages, list) and bool(messages) and isinstance(messages[0], list)


def _from_langchain(message: Json) -> Json:
    """Ids and metadata are left out, since they are not sent."""
    fields = message.get("kwargs") or message.get("data") or message
    kind = text_at(fields, "role", "type") or str(listed(message.get("id"))[-1])
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    found = {"role": _ROLES.get(kind, kind), "content": fields.get("content")}
    if fields.get("tool_call_id"):
        found["tool_call_id"] = fields["tool_call_id"]
    has_blocks = any(part.get("type") == "tool_use" for part in dicts_in(found["content"]))
    if not has_blocks and (calls := dicts_in(fields.get("tool_calls"))):
        found["tool_calls"] = [
            {"id": c.get("id"), "function": {"name": c.get("name"), "arguments": c.get("args")}}
            for c in calls
        ]
    return found


def counted(count: Any, read: Any, written: Any, output: Any) -> Usage | None:
    """Emitters differ on whether the count includes the cache; one that is too small does not."""
    count, read, written, output = map(as_count, (count, read, written, output))
    if count is None:
        return None
    cached, is_known = (read or 0) + (written or 0), (read, written) != (None, None)
    total = count if count >= cached else count + cached
    return Usage(total, read or 0, written or 0, output or 0, has_cache_counts=is_known)


def first(record: Json, *keys: str) -> Any:
    """The first of these fields that has a value. A key is taken whole, with any dots."""
    return next((record[key] for key in keys if record.get(key) not in (None, "")), None)


def listed_under(attributes: Json, prefix: str) -> list[Json]:
    """The list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]
