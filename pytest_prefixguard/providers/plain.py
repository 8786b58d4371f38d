"""Python values as the JSON data that an SDK would send for them. Nothing is sorted or hidden."""

import base64
import dataclasses
import datetime
import inspect
import sys
from collections import UserString
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import orjson

from pytest_prefixguard.providers.base import PromptError

_SDKS = ("anthropic", "openai")
_OMITTED = ("NotGiven", "Omit")
_ORJSON_INTEGERS = range(-(2**63), 2**64)


def is_omitted(value: object) -> bool:
    """The SDKs' `NOT_GIVEN` and `omit`, known by name so that no SDK is imported."""
    return type(value).__name__ in _OMITTED


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a model, a dataclass or a named tuple."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if callable(getattr(type(value), "model_dump", None)):
        # The SDKs send only what was set. The user's own defaults count: one may read the clock.
        from_sdk = any(base.__module__.partition(".")[0] in _SDKS for base in type(value).__mro__)
        fields: Mapping[Any, Any] = value.model_dump(
            by_alias=True,
            exclude_unset=from_sdk,
            exclude_none=not from_sdk,
            exclude=getattr(value, "__api_exclude__", None),
        )
        return fields
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def to_plain(value: Any, where: str) -> Any:
    """Convert a value to JSON data. `where` names the value in an error."""
    kind = type(value)
    if kind is str or kind is bool or kind is float or value is None:
        return value
    if isinstance(value, Enum):
        return to_plain(value.value, where)
    if isinstance(value, int):
        if abs(value) > sys.float_info.max:
            raise PromptError(f"{where} is too large a number for JSON")
        return int(value) if int(value) in _ORJSON_INTEGERS else orjson.Fragment(str(value))
    if kind is not list and (fields := fields_of(value)) is not None:
        return {
            _key(key, where): item if type(item) is str else to_plain(item, f"{where}[{key!r}]")
            for key, item in fields.items()
            if not is_omitted(item)
        }
    if isinstance(value, str | UserString | UUID | PurePath | Decimal):
        return str(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return to_plain(value.model_json_schema(), where)
    if inspect.isawaitable(value):
        raise PromptError(f"{where} is a {kind.__name__} that was never awaited")
    if isinstance(value, Iterable):
        return [
            to_plain(item, f"{where}[{index}]")
            for index, item in enumerate(value)
            if not is_omitted(item)
        ]
    raise PromptError(
        f"{where} is of type {kind.__qualname__}, which cannot be sent to a model as JSON; "
        "hand over the text or data that is really sent, or send the request"
    )


def _key(key: object, where: str) -> str:
    if type(key) is str:
        return key
    plain = to_plain(key, f"a key of {where}")
    return plain if isinstance(plain, str) else orjson.dumps(plain).decode()
