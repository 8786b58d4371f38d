"""Collects the pieces of a request as blocks, in the order in which they are cached."""

from collections.abc import Callable, Hashable, Iterable
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
import xxhash

from pytest_prefixguard.prefix import Block, Prefix, Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import Json, field_at, listed
from pytest_prefixguard.providers.spelling import canonical, is_data, text_of

_SYSTEM_ROLES = frozenset({"system", "developer"})


class Param(NamedTuple):
    """A parameter inside the cache key."""

    path: str
    section: Section
    default: object = None


def fields_of_params(params: Iterable[Param]) -> set[str]:
    return {param.path.partition(".")[0] for param in params}


class _Recent(dict[Hashable, list[Block]]):
    """A cache of recent blocks. It is emptied when full, and the next requests fill it again."""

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
        self.deferred: tuple[Block, ...] = ()

    def prefix(self) -> Prefix:
        return Prefix(tuple(sorted(self._blocks, key=attrgetter("section"))))

    def has_json_with(self, *texts: str) -> bool:
        """A quick way to rule out that any message has a part of some kind."""
        spelled = [b.text for b in self._blocks if b.is_json and b.section == Section.MESSAGES]
        return any(text in each for each in spelled for text in texts)

    def add_params(self, body: Any, params: Iterable[Param]) -> None:
        for path, section, default in params:
            value = field_at(body, path)
            if value is not None and value != default and value != []:
                self.add_param(section, path, value)

    def add_param(self, section: Section, label: str, value: Any) -> None:
        if isinstance(value, str):
            self._blocks.append(Block(section, label, value))
        else:
            self._blocks.append(Block(section, label, dump(canonical(value, [])), True))

    def add_tools(self, tools: Any, field: str = "tools") -> None:
        if isinstance(tools, dict) and not tool_name(tools):
            tools = [{"name": name, "definition": tool} for name, tool in tools.items()]
        spelled = orjson.dumps(tools)
        key, start = (field, xxhash.xxh3_128_digest(spelled)), len(self._blocks)
        if blocks := _recent.get(key):
            self._blocks += blocks
            return
        last = self._blocks[-1:]
        self._add_each_tool(tools, field)
        if blocks is None:  # tools that never come again are not worth their memory
            _recent.keep(key, [], 0)
        elif not self.deferred and self._blocks[max(start - 1, 0) : start] == last:
            _recent.keep(key, self._blocks[start:], len(spelled))

    def _add_each_tool(self, tools: Any, field: str) -> None:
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
        """Add a message, reusing its blocks from an earlier request that had the same history."""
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
        marked_the_one_before = self._blocks[max(start - 1, 0) : start] != last
        if not marked_the_one_before:
            _recent.keep(key, self._blocks[start:], len(spelled))

    def add_message(self, index: int, role: Any, content: Any, rest: Json | None = None) -> None:
        """Add the blocks of one message.

        `rest` has the message's other fields, such as `tool_calls` or `name`.
        """
        role = str(role)
        parts = _parts(content)
        if rest:
            parts = [*parts, rest]
        if not self._in_history and role in _SYSTEM_ROLES:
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
        """Whether the part had content. A lone breakpoint marks the block before it."""
        lifetimes: list[str] = []
        value = part if type(part) is str else text_of(canonical(part, lifetimes))
        lifetime = lifetimes[-1] if lifetimes else ""
        # NaN is spelled null in the keys of `_recent`, so it must give the same blocks as None.
        is_null = value is None or (type(value) is float and not isfinite(value))
        if is_null or value == "" or value == {}:
            if lifetime and self._blocks:
                self._blocks[-1] = self._blocks[-1]._replace(breakpoint=lifetime)
            return False
        is_json = not isinstance(value, str)
        text = dump(value) if is_json else value
        self._blocks.append(Block(section, label, text, is_json, role, continues, lifetime))
        return True


def _add_message(blocks: BlockList, index: int, message: Any) -> None:
    if isinstance(message, dict):
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        blocks.add_message(index, message.get("role") or "user", message.get("content"), rest)
    else:
        blocks.add_message(index, "user", message)


def _parts(content: Any) -> list[Any]:
    return [dump(content)] if content and is_data(content) else listed(content)


def tool_name(tool: Any) -> str:
    paths = ("name", "function.name", "custom.name", "toolSpec.name", "type")
    return next((str(name) for path in paths if (name := field_at(tool, path))), "")
