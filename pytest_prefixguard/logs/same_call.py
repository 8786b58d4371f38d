"""Join the entries that describe one call, such as the spans of an SDK and of its wrapper."""

from collections import deque
from collections.abc import Iterable, Iterator

from pytest_prefixguard.logs.entry import Entry

_MOST_WAITING, _MOST_WAITING_TOKENS = 10_000, 8_000_000

Key = tuple[str, str]


def joined(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Merge the entries of each call.

    They come in time order, and each waits for its call to end.
    """
    waiting: deque[tuple[Entry, list[Key], int]] = deque()
    known: dict[Key, tuple[Entry, list[Key]]] = {}
    tokens = 0
    for entry in entries:
        while waiting and (
            _ended_before(waiting[0][0], entry)
            or len(waiting) > _MOST_WAITING
            or tokens > _MOST_WAITING_TOKENS
        ):
            first, keys, size = waiting.popleft()
            tokens -= size
            for key in keys:
                if key in known and known[key][0] is first:
                    del known[key]
            yield first
        if not (entry.span or waiting):
            yield entry
            continue
        call, keys = _earlier_part(entry, known) or (entry, [])
        if call is entry:
            waiting.append((entry, keys, entry.request.prompt.tokens if entry.request else 0))
            tokens += waiting[-1][2]
        else:
            _complete(call, entry)
        for key in _keys(entry) if call is entry else _keys(entry)[:2]:
            known[key] = call, keys
            keys.append(key)
    yield from (entry for entry, _, _ in waiting)


def _ended_before(call: Entry, entry: Entry) -> bool:
    if call.span is None:
        return True
    return call.span.end is not None and entry.time is not None and call.span.end < entry.time


def _may_be_one(call: Entry, entry: Entry) -> bool:
    """Whether two entries may be one call. Some local servers give every response the same id."""
    if call.span and call.span.end is None and call.usage and entry.usage:
        return call.usage.input_tokens == entry.usage.input_tokens
    return not _ended_before(call, entry)


def _keys(entry: Entry) -> list[Key]:
    if entry.span is None:
        return []
    keys = [("span", entry.span.id), ("response", entry.response_id or "")]
    return keys if entry.failed else [*keys, ("child of", entry.span.parent)]


def _earlier_part(
    entry: Entry, known: dict[Key, tuple[Entry, list[Key]]]
) -> tuple[Entry, list[Key]] | None:
    """The same span again, one with the same response, or the span around or inside this one."""
    if (span := entry.span) is None:
        return None
    found = known.get(("span", span.id)) if span.id else None
    if not found and entry.response_id and (same := known.get(("response", entry.response_id))):
        found = same if _may_be_one(same[0], entry) else None
    # A span stands for one call inside it. A failed attempt or a further call is its own entry.
    parent = known.pop(("span", span.parent), None) if span.parent and not entry.failed else None
    child = known.pop(("child of", span.id), None) if span.id else None
    if not found and child and entry.usage and child[0].usage:
        entry.usage = None if child[0].usage.has_cache_counts else entry.usage
    return found or parent or child


def _complete(call: Entry, part: Entry) -> None:
    """Merge `part` into `call`. The later part is closer to the HTTP request, so its data wins."""
    if part.request and (not call.request or part.shows_breakpoints or not call.shows_breakpoints):
        if not call.request:
            call.conversation, call.source = part.conversation, part.source
        call.request, call.model = part.request, part.model
        call.shows_breakpoints = part.shows_breakpoints
    if part.usage and (
        not call.usage or part.usage.has_cache_counts >= call.usage.has_cache_counts
    ):
        call.usage, call.failed = part.usage, part.failed
    call.model, call.events = call.model or part.model, part.events or call.events
    call.response_id = part.response_id or call.response_id
    call.billing = call.billing._replace(**{k: v for k, v in part.billing._asdict().items() if v})
