"""What a response's reasoning consists of, so that its replay can be checked."""

from collections.abc import Iterator

from pytest_prefixguard.prefix.json_text import dump

_FIELDS = {"thinking", "signature", "reasoning_content", "thoughtSignature", "encrypted_content"}

Reasoning = tuple[tuple[str, ...], ...]
"""For each piece, as JSON spells it, the ways in which a replay may carry it."""


def reasoning_in(response: object) -> Reasoning:
    """Return the reasoning in a parsed response, or in the list of a stream's events."""
    return tuple(dict.fromkeys(_pieces(response)))


def _pieces(value: object) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict) and value.get("type") == "reasoning":
        if "encrypted_content" not in value and "summary" in value and not value["summary"]:
            return  # a stream announces the item before it has any content
        # The server finds a stored item by its id, and reads any other from its encrypted content.
        if isinstance(value.get("id"), str):
            yield value["id"], *filter(None, [value.get("encrypted_content")])
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _FIELDS and isinstance(item, str) and item:
                yield (dump(item)[1:-1],)
            elif key not in ("input", "args"):  # a tool's arguments may have such names too
                yield from _pieces(item)
    elif isinstance(value, list):
        for item in value:
            yield from _pieces(item)
