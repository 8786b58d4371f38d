"""Look through a value for clues, without running any of its code."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from pytest_prefixguard.trials.clues import KEY_SEPARATOR, Clue

_MOST_PARTS, _DEEPEST, _MOST_OBJECTS_DEEP = 20_000, 10, 3
_BREAKPOINT_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_CALL_KEYS = frozenset({"input", "arguments", "args", "response", "tool_call_id"})


class Inspector:
    """Finds clues in values.

    Each pattern has a bit, and a value's mask has those that it matches.
    """

    def __init__(self, clues: Sequence[Clue]) -> None:
        self._clues = clues
        texts = dict.fromkeys(t for c in clues for t in (c.text, c.ahead_of, c.beside) if t)
        self._bit = {"": 0} | {text: 1 << position for position, text in enumerate(texts)}
        self._patterns = [(re.compile(text), self._bit[text]) for text in texts]
        about_tools = (t for c in clues if c.is_about_tools for t in (c.text, c.ahead_of, c.beside))
        self._tool_bits = _union(self._bit[text] for text in about_tools)
        self._bits_of_text: dict[str, int] = {}
        self._matches: set[tuple[int, str]] = set()
        self._new_bits = self._fresh_bits = 0
        self._lists_found: set[int] = set()
        self._breakpoints: set[object] = set()
        self._parts_left = 0

    def inspect(self, value: object) -> set[object]:
        """The numbers of the clues that the value shows, and a description of each breakpoint."""
        self._lists_found, self._breakpoints, self._parts_left = set(), set(), _MOST_PARTS
        try:
            bits = self._bits(value, 0, 0)
        except RuntimeError:  # another thread has changed a container
            return set()
        return {*self._text_clues(bits), *self._lists_found, *self._breakpoints}

    def take_new_clues(self) -> dict[int, bool]:
        """The clues in the strings that were first seen since the last call.

        Each says whether the very text that matched is new as well. A pattern for an id matches
        the old ids too, and only a new one shows where they are made.
        """
        new, fresh = self._text_clues(self._new_bits), self._text_clues(self._fresh_bits)
        self._new_bits = self._fresh_bits = 0
        return {number: number in fresh for number in new if not self._clues[number].in_earlier}

    def _text_clues(self, bits: int) -> set[int]:
        clues = enumerate(self._clues) if bits else ()
        return {n for n, clue in clues if not clue.is_about_list and bits & self._bit[clue.text]}

    def _bits(self, value: Any, depth: int, objects_deep: int) -> int:
        kind = type(value)
        if issubclass(kind, str):
            return self._text_bits(value)
        self._parts_left -= 1
        if depth > _DEEPEST or self._parts_left < 0 or value is None:
            return 0
        if issubclass(kind, dict):
            return self._dict_bits(value, depth, objects_deep)
        if issubclass(kind, list | tuple | deque):
            items = list.__iter__(value) if issubclass(kind, list) else iter(value)
            return self._list_bits([self._bits(item, depth + 1, objects_deep) for item in items])
        if kind in (set, frozenset):
            parts = [self._bits(item, depth + 1, objects_deep) for item in value]
            return self._list_bits(parts, is_ordered=False)
        if issubclass(kind, int | float):
            return self._text_bits(str(value).lower())
        if kind is FunctionType:
            return self._text_bits(value.__name__)
        if objects_deep < _MOST_OBJECTS_DEEP and (fields := attributes_of(value)):
            return self._dict_bits(fields, depth, objects_deep + 1)
        return 0

    def _dict_bits(self, value: dict[Any, Any], depth: int, objects_deep: int) -> int:
        items = list(dict.items(value))
        keys = [key for key, _ in items if type(key) is str]
        for key in _BREAKPOINT_KEYS:
            if key in keys and (setting := dict.get(value, key)):
                text = dict.get(value, "text") or dict.get(value, "tool_use_id")
                lifetime = setting.get("ttl") if type(setting) is dict else None
                self._breakpoints.add((text if type(text) is str else "", str(lifetime)))
        parts = [
            (self._text_bits(key) if type(key) is str else 0)
            | self._bits(item, depth + 1, objects_deep)
            for key, item in items
        ]
        if self._tool_bits and _is_call(keys):
            parts = [bits & ~self._tool_bits for bits in parts]
        # Numbers as keys are positions, whichever was filled first.
        is_ordered = bool(keys) or not any(type(key) is int for key, _ in items)
        return self._list_bits(parts, is_dict=True, is_ordered=is_ordered) | self._text_bits(
            KEY_SEPARATOR.join(keys)
        )

    def _text_bits(self, text: str) -> int:
        if type(text) is not str:
            text = str.__str__(text)
        if (bits := self._bits_of_text.get(text)) is None:
            found = {(bit, m[0]) for pattern, bit in self._patterns if (m := pattern.search(text))}
            bits = self._bits_of_text[text] = _union(bit for bit, _ in found)
            self._new_bits |= bits
            self._fresh_bits |= _union(bit for bit, _ in found - self._matches)
            self._matches |= found
        return bits

    def _list_bits(
        self, items: list[int], *, is_dict: bool = False, is_ordered: bool = True
    ) -> int:
        bits = _union(items)
        for number, clue in enumerate(self._clues) if bits else ():
            # A dict with just one of the items may be that item itself.
            applies = clue.is_about_list and bool(clue.beside or not is_dict)
            applies = applies and (is_ordered or not bits & self._bit[clue.ahead_of])
            if applies and bits & self._bit[clue.text] and self._fits(clue, items):
                self._lists_found.add(number)
        return bits

    def _fits(self, clue: Clue, items: list[int]) -> bool:
        def last_with(text: str) -> int | None:
            return max((n for n, bits in enumerate(items) if bits & self._bit[text]), default=None)

        item, other, beside = map(last_with, (clue.text, clue.ahead_of, clue.beside))
        assert item is not None
        if clue.beside and beside in (None, item):
            return False
        return other is None or (other > item and not clue.ends_early)


def _is_call(keys: list[str]) -> bool:
    """Whether a dict is a call of a tool or its result, rather than the tool's definition."""
    return "name" in keys and "description" not in keys and not _CALL_KEYS.isdisjoint(keys)


def attributes_of(value: object) -> dict[str, Any]:
    """Return the attributes stored on an instance, without calling properties or `__getattr__`."""
    if issubclass(type(value), type | ModuleType):
        return {}
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        fields = {}
    fields = fields if type(fields) is dict else {}
    for slot in _slots_of(type(value)):  # type: ignore[arg-type]
        with suppress(AttributeError):  # it has not been set
            fields = {**fields, slot.__name__: slot.__get__(value)}
    return fields


@lru_cache(maxsize=1024)
def _slots_of(kind: type) -> list[MemberDescriptorType]:
    """Those that a class declares, without the bookkeeping of pydantic and its like."""
    return [
        member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and not name.startswith("__")
    ]


def _union(all_bits: Iterable[int]) -> int:
    union = 0
    for bits in all_bits:
        union |= bits
    return union
