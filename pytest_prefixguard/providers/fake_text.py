"""What the fake provider says: numbered text, or the least JSON that the output schema allows."""

from functools import reduce
from typing import Any

import orjson

from pytest_prefixguard.prefix.block import CONTENT
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import Json, Request, field_at, listed

_FORMAT_PARAMS = ("format", "Schema")
_SCHEMA_PATHS = ("json_schema.schema", "schema")
_MAX_DEPTH = 12
_STRING_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "P1D",
    "email": "fake@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def reply_text(request: Request, number: int) -> str:
    text = f"Fake reply {number}."
    for block in request.prompt.blocks:
        if block.is_json and block.section not in CONTENT and block.label.endswith(_FORMAT_PARAMS):
            wanted = orjson.loads(block.text)
            schema = next(filter(None, (field_at(wanted, path) for path in _SCHEMA_PATHS)), wanted)
            return dump(example_of(schema, text, root=schema))
    return text


def example_of(schema: Any, text: str, root: Json, depth: int = 0) -> Any:
    """A small value that fits a JSON Schema, with `text` for its strings. Patterns are ignored."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return None

    def inner(part: Any) -> Any:
        return example_of(part, text, root, depth + 1)

    if "$ref" in schema:
        return inner(reduce(field_at, str(schema["$ref"]).split("/")[1:], root))
    if "const" in schema:
        return schema["const"]
    if choices := listed(schema.get("enum")):
        return choices[0]
    if options := listed(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        # Null ends a recursive schema.
        return None if {"type": "null"} in options else inner(options[0])
    kinds = [str(kind).lower() for kind in listed(schema.get("type"))]
    if "null" in kinds:
        return None
    if "string" in kinds:
        fitted = text.ljust(int(schema.get("minLength", 0)), ".")
        fitted = fitted[: int(schema.get("maxLength", len(fitted)))]
        return _STRING_FORMATS.get(schema.get("format", ""), fitted)
    if "integer" in kinds or "number" in kinds:
        return _number(schema, whole="integer" in kinds)
    if "boolean" in kinds:
        return False
    if "array" in kinds:
        first = [inner(item) for item in listed(schema.get("prefixItems"))]
        missing = range(len(first), int(schema.get("minItems", 0)))
        return first + [inner(schema.get("items")) for _ in missing]
    properties = schema.get("properties") or {}
    return {name: inner(properties.get(name)) for name in listed(schema.get("required"))}


def _number(schema: Json, *, whole: bool) -> Any:
    """1 where that is allowed: an SDK may move the bounds into prose, and most admit it."""
    step = 1 if whole else 1e-6
    low = schema.get("minimum", schema.get("exclusiveMinimum", float("-inf")) + step)
    high = schema.get("maximum", schema.get("exclusiveMaximum", float("inf")) - step)
    return min(max(1, low), high)
