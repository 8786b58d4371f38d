"""Reads brotli with the user's own library. A client asks for brotli only if it has one."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any


@cache
def _library() -> Any:
    for name in ("brotli", "brotlicffi"):
        with suppress(ImportError):
            return import_module(name)
    return None


def can_limit_brotli() -> bool:
    """Whether there is a library that can stop at a size, as both can from version 1.2."""
    return _library() is not None and hasattr(_library().Decompressor, "can_accept_more_data")


def from_brotli(data: bytes, most_bytes: int) -> bytes:
    """Decompress a body, which may be cut short. One that cannot be read is returned as it is."""
    if _library() is not None:
        limit = {"output_buffer_limit": most_bytes} if can_limit_brotli() else {}
        with suppress(_library().error):
            return bytes(_library().Decompressor().process(data, **limit)) or data
    return data
