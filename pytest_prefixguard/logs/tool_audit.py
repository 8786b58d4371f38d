"""What each tool's definition costs, against how much it is used."""

import re
from collections import Counter, defaultdict
from itertools import combinations
from typing import NamedTuple

from pytest_prefixguard.logs.conversations import Conversation
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.providers.tool_use import (
    Call,
    Definition,
    calls_in,
    calls_within,
    definitions_in,
)

RESIDENT_SHARE = 0.95  # of calls, which the tools that stay resident serve
_UNIQUE_ID = 16  # characters; shorter ids, such as `call_0`, recur across conversations
_ENOUGH_CALLS = 10

Shape = tuple[tuple[str, str], ...]


class ToolUse(NamedTuple):
    name: str
    chars: int
    budget_share: float
    calls: int
    call_share: float
    unused_parameters: list[str]
    alias_parameters: list[tuple[str, str]]
    resident: bool


class ToolAudit:
    def __init__(self) -> None:
        self._definitions: dict[str, Definition] = {}
        self._shapes: dict[str, Counter[Shape]] = defaultdict(Counter)
        self._unique: set[int] = set()
        self.offers: dict[str, Counter[str]] = defaultdict(Counter)
        """For each tool, how many requests to each model had it in their prefix."""

    def add(self, entry: Entry, conversation: Conversation) -> None:
        request = entry.request
        if request is None:
            return
        definitions, calls = entry.tools or (definitions_in(request), calls_in(request))
        for definition in definitions:
            self._definitions[definition.name] = definition
            self.offers[definition.name][entry.model] += not definition.deferred
        self._count(Counter(calls), conversation)
        if len(entry.events) == 1:  # a stream has calls in pieces; the next request has them whole
            self._count(
                Counter(call for call in calls_within(entry.events) if call.id), conversation
            )

    def _count(self, calls: Counter[Call], conversation: Conversation) -> None:
        """Count tool calls. A call counts once, however often history repeats it."""
        for call, times in calls.items():
            key = hash(call[:2])
            if (new := times - conversation.calls[key]) > 0 and key not in self._unique:
                conversation.calls[key] = times
                self._shapes[call.name][call.arguments] += new
                if len(call.id) >= _UNIQUE_ID:
                    self._unique.add(key)

    def tools(self) -> list[ToolUse]:
        """The largest first."""
        names = dict.fromkeys([*self._definitions, *self._shapes])
        known = [self._definitions.get(name) or Definition(name, 0, (), False) for name in names]
        calls = {name: self._shapes[name].total() for name in names}
        all_chars, all_calls = sum(tool.chars for tool in known), sum(calls.values())
        resident, served = set(), 0
        for tool in sorted(known, key=lambda tool: -calls[tool.name] / max(tool.chars, 1)):
            if served < RESIDENT_SHARE * all_calls or not all_calls:
                resident.add(tool.name)
                served += calls[tool.name]
        return [
            ToolUse(
                tool.name,
                tool.chars,
                tool.chars / max(all_chars, 1),
                calls[tool.name],
                calls[tool.name] / max(all_calls, 1),
                _unused(tool, self._shapes[tool.name]),
                _aliases(tool, self._shapes[tool.name]),
                tool.name in resident,
            )
            for tool in sorted(known, key=lambda tool: (-tool.chars, tool.name))
        ]

    def tokens_saved(self, tools: list[ToolUse]) -> Counter[str]:
        """For each model, had the other tools been loaded on demand throughout the log."""
        saved: Counter[str] = Counter()
        for tool in (tool for tool in tools if not tool.resident):
            for model, requests in self.offers[tool.name].items():
                saved[model] += requests * tool.chars // BYTES_PER_TOKEN
        return +saved


def _unused(tool: Definition, shapes: Counter[Shape]) -> list[str]:
    used = {name for shape in shapes for name, _ in shape}
    return [name for name in tool.parameters if name not in used]


def _aliases(tool: Definition, shapes: Counter[Shape]) -> list[tuple[str, str]]:
    """Two names that take the same kind of value and are never given together."""
    uses: Counter[tuple[str, str]] = Counter()
    for shape, count in shapes.items():
        uses.update(dict.fromkeys(shape, count))
    together = {pair for shape in shapes for pair in combinations(sorted(dict(shape)), 2)}
    found = []
    for (a, a_type), (b, b_type) in combinations(sorted(uses), 2):
        if a_type == b_type and (a, b) not in together:
            counts, total = (uses[a, a_type], uses[b, b_type]), shapes.total()
            covers = sum(counts) >= 0.9 * total
            splits = covers and total >= _ENOUGH_CALLS and min(counts) >= 0.2 * total
            is_invented = covers and (a in tool.parameters) != (b in tool.parameters)
            if splits or is_invented or _sound_alike(a, b):
                found.append((a, b))
    return list(dict.fromkeys(found))


def _sound_alike(a: str, b: str) -> bool:
    """`path` and `file_path`, `filePath` and `file_path`, or `cmd` and `command`."""
    short, long = sorted((re.sub(r"[\W_]", "", name).lower() for name in (a, b)), key=len)
    return short in long or bool(re.match(".*".join(short), long))
