"""What the fake provider says: numbered text, or the least JSON that the output schema allows."""

import math
from functools import reduce
from random import Random
from typing import Any

from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import Json, Request, listed

_FILLER_WORDS = """
    the a our their another every first later small large usual careful account morning letter
    window garden number reason figure matter detail season journey village market picture shows
    follows needs brings keeps explains between around before within and but because while
""".split()
_MAX_DEPTH = 12
_MOST_VALUES = 10_000  # and characters in a string, whatever the schema demands
_STRING_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "P1D",
    "email": "fake@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    **dict.fromkeys(("uuid", "uuid4"), "00000000-0000-4000-8000-000000000000"),
}


def filler(tokens: int, seed: int) -> str:
    """Plain sentences of about that length, the same for the same seed."""
    random, sentences, size = Random(seed), [], 0
    while size < tokens * BYTES_PER_TOKEN:
        sentences.append(" ".join(random.choices(_FILLER_WORDS, k=12)).capitalize() + ".")
        size += len(sentences[-1]) + 1
    return " ".join(sentences)


def reply_text(request: Request, text: str) -> str:
    if request.output is None:
        return text
    value = example_of(request.output.schema, text)
    return dump(value) if request.output.is_json else str(value)


def example_of(schema: Any, text: str) -> Any:
    """A small value that fits a JSON Schema, with `text` for its strings. Patterns are ignored."""
    return _Example(schema, text).of(schema, 0)


class _Example:
    def __init__(self, root: Any, text: str) -> None:
        self._root, self._text, self._made = root, text, 0

    def of(self, schema: Any, depth: int) -> Any:
        self._made += 1
        if not isinstance(schema, dict) or depth > _MAX_DEPTH or self._made > _MOST_VALUES:
            return None
        depth += 1
        if reference := schema.get("$ref") or schema.get("ref"):
            return self.of(reduce(_member, str(reference).split("/")[1:], self._root), depth)
        if "const" in schema:
            return schema["const"]
        if choices := listed(schema.get("enum")):
            return choices[0]
        if options := listed(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
            # Null ends a recursive schema.
            return None if {"type": "null"} in options else self.of(options[0], depth)
        kinds = [str(kind).lower() for kind in listed(schema.get("type"))]
        if "null" in kinds:
            return None
        if "string" in kinds:
            fitted = self._text.ljust(_count(schema, "minLength", 0), ".")
            fitted = fitted[: _count(schema, "maxLength", len(fitted))]
            return _STRING_FORMATS.get(str(schema.get("format")), fitted)
        if "integer" in kinds or "number" in kinds:
            return _number(schema, whole="integer" in kinds)
        if "boolean" in kinds:
            return False
        if "array" in kinds:
            items = listed(schema.get("prefixItems"))
            more = [schema.get("items")] * (_count(schema, "minItems", 0) - len(items))
            return [self.of(item, depth) for item in (*items, *more)]
        names = map(str, listed(schema.get("required")))
        return {name: self.of(_member(schema.get("properties"), name), depth) for name in names}


def _member(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None


def _count(schema: Json, key: str, default: int) -> int:
    """Read a count from a schema. Gemini's schemas may give a count as a string."""
    given = str(schema.get(key))
    return min(int(given[:9]), _MOST_VALUES) if given.isdecimal() else default


def _number(schema: Json, *, whole: bool) -> float:
    """Pick a number within the bounds, and prefer 1.

    An SDK may move the bounds into the description, and most bounds allow 1.
    """
    rules = {k: v for k, v in schema.items() if type(v) in (int, float) and abs(v) < 2**53}
    step = 1 if whole else 1e-6
    low = rules.get("minimum", rules.get("exclusiveMinimum", -math.inf) + step)
    high = rules.get("maximum", rules.get("exclusiveMaximum", math.inf) - step)
    value: float = min(max(1, low), high)
    if (unit := rules.get("multipleOf", 0)) >= 1e-9:
        value = math.ceil(value / unit) * unit
        value -= unit * (value > high)
    return round(value) if whole else value
