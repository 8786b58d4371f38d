"""Turns the pieces of a request into blocks, one spelling for all that a provider takes as equal.

The APIs' own objects are envelopes: their key order, empty fields and cache markers never reach
the model. Anything else, such as a schema or a tool's input, is the user's and stays as it is.
"""

from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
import xxhash

from pytest_prefixguard.prefix import Block, Prefix, Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import Json, field_at, listed

SYSTEM_ROLES = frozenset({"system", "developer"})
_DEFAULT_LIFETIME = {"cache_control": "5m", "cachePoint": "5m", "prompt_cache_breakpoint": "30m"}
_TEXT_TYPES = ("text", "input_text", "output_text", None)
_FALSE_BY_DEFAULT = frozenset({"is_error", "defer_loading"})
# An MCP server's credentials ride in its tool entry, and the model never sees them.
_CREDENTIALS = frozenset({"authorization", "authorization_token", "headers"})
_MCP_TYPES = ("mcp", "url")
_ENVELOPES = frozenset(
    {
        *("content", "source", "citations", "caller", "user_location"),
        *("function", "custom", "tool_calls", "function_call", "json_schema", "annotations"),
        *("image_url", "input_audio", "file", "summary", "output", "tools"),
        *("functionCall", "functionResponse", "inlineData", "fileData"),
        *("toolSpec", "toolUse", "toolResult", "image", "document"),
        *("reasoningContent", "reasoningText"),
    }
)


class Param(NamedTuple):
    """A parameter inside the cache key."""

    path: str
    section: Section
    default: object = None


class _Recent(dict[Hashable, list[Block]]):
    """Emptied when full: live conversations fill it again with their next request."""

    size = 0

    def keep(self, key: Hashable, blocks: list[Block], size: int) -> None:
        self.size += size + _OVERHEAD
        if self.size > _MOST_BYTES:
            self.clear()
            self.size = 0
        self[key] = blocks


_MOST_BYTES, _OVERHEAD = 12 << 20, 200
_recent = _Recent()


class BlockList:
    """Collects one request's blocks."""

    def __init__(self, model: str, *, has_history: bool = False) -> None:
        self._blocks = [Block(Section.MODEL, "model", model)] if model else []
        self._system_count = 0
        self._in_history = has_history
        self._marker = ""
        self.deferred: tuple[Block, ...] = ()

    def prefix(self) -> Prefix:
        return Prefix(tuple(sorted(self._blocks, key=attrgetter("section"))))

    def add_params(self, body: Any, params: Iterable[Param]) -> None:
        for path, section, default in params:
            value = field_at(body, path)
            if value is not None and value != default and value != []:
                self.add_param(section, path, value)

    def add_param(self, section: Section, label: str, value: Any) -> None:
        if isinstance(value, str):
            self._blocks.append(Block(section, label, value))
        else:
            self._blocks.append(Block(section, label, dump(self._canonical(value)), True))

    def add_tools(self, tools: Any, field: str = "tools") -> None:
        if isinstance(tools, dict) and not tool_name(tools):
            tools = [{"name": name, "definition": tool} for name, tool in tools.items()]
        for index, tool in enumerate(listed(tools)):
            name = tool_name(tool)
            label = f"{field}[{index}]" + (f" ({name})" if name else "")
            if self._add(Section.TOOLS, label, tool) and field_at(tool, "defer_loading"):
                self.deferred += (self._blocks.pop(),)

    def add_system(self, content: Any, role: str = "") -> None:
        for part in _parts(content):
            if self._add(Section.SYSTEM, f"system[{self._system_count}]", part, role):
                self._system_count += 1

    def add_messages(self, messages: Any) -> None:
        for index, message in enumerate(listed(messages)):
            self.add_remembered(index, message, _add_message)

    def add_remembered(
        self, index: int, message: Any, add: "Callable[[BlockList, int, Any], None]"
    ) -> None:
        """Each request repeats the history of the last, whose blocks are kept for a while."""
        if not self._in_history:
            add(self, index, message)
            return
        spelled = orjson.dumps(message)
        key = (add, index, xxhash.xxh3_128_digest(spelled))
        if (blocks := _recent.get(key)) is not None:
            self._blocks += blocks
            return
        start, last = len(self._blocks), self._blocks[-1:]
        add(self, index, message)
        if (
            self._blocks[max(start - 1, 0) : start] == last
        ):  # else its marker went to the one before
            _recent.keep(key, self._blocks[start:], len(spelled))

    def add_message(self, index: int, role: Any, content: Any, rest: Json | None = None) -> None:
        """`rest` has the message's other fields, such as `tool_calls` or `name`."""
        role = str(role)
        parts = _parts(content)
        if rest:
            parts = [*parts, rest]
        if not self._in_history and role in SYSTEM_ROLES:
            self.add_system(parts, role)
            return
        self._in_history = True
        continues = False
        for position, part in enumerate(parts):
            label = f"messages[{index}]"
            if position and part is not rest:
                label += f".content[{position}]"
            continues |= self._add(Section.MESSAGES, label, part, role, continues)

    def _add(
        self, section: Section, label: str, part: Any, role: str = "", continues: bool = False
    ) -> bool:
        """Whether the part had content. A marker that stands alone marks the block before it."""
        self._marker = ""
        value = part if type(part) is str else _text_of(self._canonical(part))
        if value is None or value == "" or value == {}:
            if self._marker and self._blocks:
                self._blocks[-1] = self._blocks[-1]._replace(breakpoint=self._marker)
            return False
        is_json = not isinstance(value, str)
        text = dump(value) if is_json else value
        self._blocks.append(Block(section, label, text, is_json, role, continues, self._marker))
        return True

    def _canonical(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._canonical(item) for item in value]
        if not isinstance(value, dict):
            return value
        envelope = {}
        hidden = _CREDENTIALS if value.get("type") in _MCP_TYPES else ()
        for key in sorted(value, key=_name_first):
            item = value[key]
            if item is None or item == [] or key in hidden:
                continue
            if key in _DEFAULT_LIFETIME:
                self._marker = str(field_at(item, "ttl") or _DEFAULT_LIFETIME[key])
            elif key in _ENVELOPES and not (key in ("content", "output") and _is_data(item)):
                item = self._canonical(item)
                if isinstance(item, list) and len(item) == 1:
                    text = _text_of(item[0])
                    item = text if isinstance(text, str) else item
                envelope[key] = item
            elif item is not False or key not in _FALSE_BY_DEFAULT:
                envelope[key] = item
        return envelope


def _add_message(blocks: BlockList, index: int, message: Any) -> None:
    if isinstance(message, dict):
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        blocks.add_message(index, message.get("role") or "user", message.get("content"), rest)
    else:
        blocks.add_message(index, "user", message)


def _name_first(key: str) -> tuple[bool, str]:
    """Two different tools should be seen to differ in their names."""
    return key != "name", key


def _is_data(content: Any) -> bool:
    """The user's own object, standing where text will be sent."""
    return isinstance(content, dict) and "type" not in content and "text" not in content


def _parts(content: Any) -> list[Any]:
    return [dump(content)] if content and _is_data(content) else listed(content)


def _text_of(part: Any) -> Any:
    """A block that holds nothing but text, as that text."""
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        kind = part.get("type")
        if kind in _TEXT_TYPES and len(part) == (2 if kind else 1):
            return part["text"]
    return part


def tool_name(tool: Any) -> str:
    paths = ("name", "function.name", "custom.name", "toolSpec.name", "type")
    return next((str(name) for path in paths if (name := field_at(tool, path))), "")
