"""What every API's module provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from pytest_prefixguard.prefix import Block, Prefix

Json = dict[str, Any]
Event = tuple[str | None, Json | str]
"""A server-sent event: its name, if it has one, and its data."""


class PromptError(ValueError):
    """A value in which no prompt can be checked. The message is written for the user."""


class OutputFormat(NamedTuple):
    schema: Any
    is_json: bool = True


@dataclass(frozen=True)
class Request:
    """A model request, without its headers, URL or anything else outside the cache key."""

    api: str
    model: str
    prompt: Prefix
    """Every block, the newest turn included."""
    stream: bool = False
    caches_to_end: bool = False
    """The provider adds a breakpoint at the end, besides any that the request sets."""
    continues: str | None = None
    """The id of history that the server holds; `prompt` then has only the new messages."""
    inherits_head: bool = False
    """The server holds the tools and the system prompt too."""
    names_cache: bool = False
    """The request names a cache entry that was made beforehand, so that entry is read."""
    lifetime: str = ""
    """The cache lifetime that the request as a whole asks for, such as "1h"."""
    partial: bool = False
    """A piece of a request, such as a system prompt or a list of messages."""
    deferred: tuple[Block, ...] = ()
    """Tools that are loaded on demand, and so stand outside the prefix."""
    may_call: bool = True
    """False where the tool choice forbids calls."""
    reasons: bool = False
    """The model is asked to show its reasoning."""
    output: OutputFormat | None = field(default=None, compare=False)
    """What the reply has to fit, if it is not free text."""
    in_parts: frozenset[int] = frozenset()
    """The messages that spell plain text as a list, where a gateway may tell the two apart."""
    body: object = field(default=None, compare=False, repr=False)
    """In a guarded test: the bytes that were sent, or the plain data that was handed over."""
    sender: Any = field(default=None, compare=False, repr=False)
    """In a guarded test: where the project's code sent it."""


@dataclass(frozen=True)
class Reply:
    """What the fake provider says: `Reply("text", calls=[("search", {"query": "x"})])`."""

    text: str = ""
    calls: Sequence[tuple[str, Json]] = field(default_factory=tuple)
    reasoning: str = ""
    status: int = 200
    """From 400, the reply is that error in the API's own form, with `text` as its message."""
    stop: Literal["max_tokens", "refusal"] | None = None
    """Why the model stopped early."""
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if type(self.status) is not int or not (self.status == 200 or 400 <= self.status <= 599):
            raise ValueError(
                f"status must be 200, or an error from 400 to 599, not {self.status!r}"
            )
        if self.stop not in (None, "max_tokens", "refusal"):
            raise ValueError(f"stop must be 'max_tokens' or 'refusal', not {self.stop!r}")
        for name, value in self.headers.items():
            if not f"{name}{value}".isprintable():
                raise ValueError(f"the header {name!r} has a character that HTTP does not allow")


class Usage(NamedTuple):
    input_tokens: int
    """Those read from the cache and written to it included."""
    read: int = 0
    written: int = 0
    output_tokens: int = 0
    written_1h: int = 0
    """Those of the written tokens that were stored for an hour, which costs more."""
    has_cache_counts: bool = True
    """False where the provider's count says nothing of the cache, so `read` is unknown."""

    @property
    def uncached(self) -> int:
        return self.input_tokens - self.read - self.written


def call_id(number: int, position: int) -> str:
    return f"call_fake_{number}_{position}"


class Provider(ABC):
    """One API. To add another, subclass this and list it in `registry.py`."""

    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    """Matches the end of the URL's path. Optional groups: `model` and `stream`."""
    conversation_fields: ClassVar[tuple[str, ...]]
    """A body is a whole request if it has one of these."""
    prompt_fields: ClassVar[frozenset[str]]
    """The other top-level fields that `read` looks at, or knows to be outside the key."""

    @abstractmethod
    def has_shape(self, body: Json) -> bool:
        """Whether a body without a URL looks like this API's.

        The first API that says so gets it.
        """

    @abstractmethod
    def read(self, body: Json, model: str) -> Request:
        """The body's blocks. `model` comes from the URL or the body."""

    @abstractmethod
    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        """The reply as this API's response, with ids made from `number`."""

    @abstractmethod
    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        """The body and the headers with which this API reports that status."""

    def as_history(self, response: Json) -> Json | None:
        """A body that replays the response, if this API can hold a history on the server."""
        return None

    @abstractmethod
    def events(self, response: Json) -> list[Event]:
        """The same response as a stream."""


def listed(value: Any) -> list[Any]:
    """A field that takes one item or many, as a list."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def dicts_in(value: Any) -> list[Json]:
    return [item for item in listed(value) if isinstance(item, dict)]


def text_at(body: Any, *paths: str) -> str:
    """The first of these fields that holds some text."""
    found = (field_at(body, path) for path in paths)
    return next((text for text in found if text and isinstance(text, str)), "")


def output_format(body: Any, *paths: str) -> OutputFormat | None:
    """From the first of these fields that asks for more than text, in OpenAI's or Claude's way."""
    for wanted in dicts_in([field_at(body, path) for path in paths]):
        if wanted.get("type") != "text":
            return OutputFormat(field_at(wanted, "json_schema.schema") or wanted.get("schema", {}))
    return None


def field_at(body: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        body = body.get(key) if isinstance(body, dict) else None
    return body
