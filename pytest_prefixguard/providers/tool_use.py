"""The tools that a request defines and the calls that it replays, without their text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest

from pytest_prefixguard.prefix import Block
from pytest_prefixguard.providers.base import Request, field_at
from pytest_prefixguard.providers.contents import is_call, schema_of, tools_of

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call", "tool_call")
_CALL_KEYS = ("function", "custom", "toolUse", "functionCall")
_HOLDERS = (
    "choices",
    "message",
    "content",
    "output",
    "candidates",
    "parts",
    "tool_calls",
    "response",
)


class Definition(NamedTuple):
    name: str
    chars: int
    parameters: tuple[str, ...]
    deferred: bool


class Call(NamedTuple):
    id: str
    """Empty where the API gives none."""
    digest: str
    name: str
    arguments: tuple[tuple[str, str], ...]
    """Each one's name, and the type of its value."""


def definitions_in(request: Request, *, cached: bool = True) -> list[Definition]:
    """Return a request's tool definitions.

    The cache speeds up reading a log, but keeps the tools' text in memory.
    """
    define = _definition if cached else _definition.__wrapped__
    tools = tools_of(request).items()
    return [define(name, tool, tool in request.deferred) for name, tool in tools]


@lru_cache(maxsize=1024)
def _definition(name: str, tool: Block, deferred: bool) -> Definition:
    properties = field_at(schema_of(tool), "properties")
    parameters = tuple(properties) if isinstance(properties, dict) else ()
    return Definition(name, len(tool.text), parameters, deferred)


def calls_in(request: Request, *, cached: bool = True) -> list[Call]:
    """Return a request's tool calls.

    The cache speeds up reading a log, but keeps the calls' text in memory.
    """
    calls_of = _calls_of if cached else _calls_of.__wrapped__
    spoken = (
        block for block in request.prompt.blocks if block.role == "assistant" and block.is_json
    )
    return [call for block in spoken for call in calls_of(block)]


@lru_cache(maxsize=8192)
def _calls_of(block: Block) -> tuple[Call, ...]:
    return tuple(calls_within(orjson.loads(block.text))) if is_call(block) else ()


def calls_within(value: Any) -> Iterator[Call]:
    """The calls in a block or a response of any API."""
    if isinstance(value, list):
        for item in value:
            yield from calls_within(item)
    elif isinstance(value, dict):
        call = next(filter(None, map(value.get, _CALL_KEYS)), None)
        call = value if value.get("type") in _CALL_TYPES else call
        if isinstance(call, dict) and isinstance(call.get("name"), str):
            yield _call(call, value)
        else:
            yield from calls_within([value[key] for key in _HOLDERS if key in value])


def _call(call: dict[str, Any], holder: dict[str, Any]) -> Call:
    given = next((call[key] for key in ("input", "arguments", "args") if key in call), None)
    if isinstance(given, str):
        with suppress(orjson.JSONDecodeError):
            given = orjson.loads(given)
    arguments = given if isinstance(given, dict) else {}
    identifier = call.get("call_id") or call.get("toolUseId") or call.get("id") or holder.get("id")
    digest = xxh3_64_hexdigest(orjson.dumps([call["name"], arguments], option=orjson.OPT_SORT_KEYS))
    typed = tuple((key, type(item).__name__) for key, item in arguments.items() if item is not None)
    return Call(str(identifier or ""), digest, call["name"], typed)
