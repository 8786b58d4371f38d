"""Iterate sets in an order of our choice, so that two processes are sure to show their order.

Two hash seeds give a set of two strings the same order half of the time. Instead, every other
process of `restart` iterates sets from the last item to the first. This replaces methods of the
built-in types, so it holds in libraries and in C code too, and it tells which line iterated.
"""

import builtins
import ctypes
import gc
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import PurePath
from types import FrameType
from typing import Any

from pytest_prefixguard.mutations import reads

_LONGEST_SORTED = 64  # a longer set gets another order from another hash seed anyway
# Positions in CPython's PyTypeObject, counted in pointers from the end of the object's header.
_FLAGS, _VECTORCALL = 19, 48
_SLOTS = {"__iter__": 25, "__init__": 35}
_SETS = (set, frozenset)
_sorted = sorted


class _Unsortable(Exception):
    """An item has no name that is the same in every process."""


def _name(item: object) -> str | None:
    """What to sort an item by, or None if its hash is the same in every process."""
    if isinstance(item, Enum):
        return None if isinstance(item, int) else item.name
    if isinstance(item, str | bytes | PurePath):
        return str(item)
    if isinstance(item, int | float):
        return None
    if isinstance(item, tuple):
        names = [_name(part) for part in item]
        is_steady = all(name is None for name in names)
        return (
            None if is_steady else " ".join(n or str(p) for n, p in zip(names, item, strict=True))
        )
    if isinstance(item, type) or type(item) is type(_name):
        return f"{item.__name__} {item.__module__}"
    raise _Unsortable


def _is_our_own(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith("pytest_prefixguard."))


def _is_for_the_project(frame: FrameType | None) -> bool:
    """Whether the project's code asked for this, and not a library that is being imported."""
    while frame:
        whose = reads.owner(frame.f_code.co_filename)
        if whose == "project":
            return True
        if whose == "runner" or frame.f_code.co_name == "<module>":
            return False
        frame = frame.f_back
    return False


def _ordered(original: Callable[[Any], Iterator[Any]], backwards: bool) -> Callable[[Any], Any]:
    def iterate(items: Any) -> Iterator[Any]:
        if not 1 < len(items) <= _LONGEST_SORTED:
            return original(items)
        caller = sys._getframe().f_back
        while caller and caller.f_globals is globals():
            caller = caller.f_back
        if not caller or _is_our_own(caller) or not _is_for_the_project(caller):
            return original(items)
        try:
            named = [(_name(item), item) for item in original(items)]
        except _Unsortable:
            if reads.owner(caller.f_code.co_filename) == "project":
                reads.note("object-set")
            return original(items)
        if all(name is None for name, _ in named):
            return original(items)
        named = _sorted(named, key=lambda pair: pair[0] or str(pair[1]), reverse=backwards)
        reads.note("set", tuple(name for name, _ in named if name))
        return iter([item for _, item in named])

    return iterate


def _field(owner: type, position: int) -> ctypes.c_void_p:
    offset = object.__basicsize__ + position * ctypes.sizeof(ctypes.c_void_p)
    return ctypes.c_void_p.from_address(id(owner) + offset)


def replace_method(owner: type, name: str, method: Any) -> None:
    gc.get_referents(vars(owner))[0][name] = method
    if name in _SLOTS:  # a subclass's slot calls whatever the method is
        subclass = type("Subclass", (owner,), {name: method})
        _field(owner, _SLOTS[name]).value = _field(subclass, _SLOTS[name]).value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _iterating(original: Callable[..., Any], position: int) -> Callable[..., Any]:
    """Some functions read a set's table directly, unless they are given an iterator."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position and type(args[position]) in _SETS:
            args = (*args[:position], iter(args[position]), *args[position + 1 :])
        return original(*args, **kwargs)

    return call


def install(*, backwards: bool) -> bool:
    """Patch the set types. Return False if this interpreter lays them out in another way."""
    is_known = sys.implementation.name == "cpython" and all(
        (_field(owner, _FLAGS).value or 0) & 0xFFFF_FFFF == owner.__flags__ & 0xFFFF_FFFF
        for owner in (*_SETS, list)
    )
    if not is_known:
        return False
    for owner in _SETS:
        replace_method(owner, "__iter__", _ordered(owner.__iter__, backwards))
    original_pop = set.pop

    def pop(items: set[Any]) -> Any:
        if not 1 < len(items) <= _LONGEST_SORTED:
            return original_pop(items)
        set.remove(items, first := next(set.__iter__(items)))
        return first

    replace_method(set, "pop", pop)
    replace_method(dict, "fromkeys", classmethod(_iterating(vars(dict)["fromkeys"], 1)))
    if sys.version_info >= (3, 13):
        _field(list, _VECTORCALL).value = None  # so that list() calls `__init__`
        for name in ("__init__", "extend"):
            replace_method(list, name, _iterating(vars(list)[name], 1))
        vars(builtins)["sorted"] = staticmethod(_iterating(sorted, 0))
    return True
