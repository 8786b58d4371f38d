"""One spelling for all that a provider takes as equal.

The APIs' own objects are envelopes: their key order, empty fields and cache breakpoints never reach
the model. Anything else, such as a schema or a tool's input, is the user's and stays as it is.
"""

import re
from typing import Any

from pytest_prefixguard.providers.base import field_at

_DEFAULT_LIFETIME = {"cache_control": "5m", "cachePoint": "5m", "prompt_cache_breakpoint": "30m"}
_TEXT_TYPES = ("text", "input_text", "output_text", None)
_DEFAULTS = {"is_error": False, "defer_loading": False, "clear_at": "never"}
_ENVELOPES = frozenset(
    {
        *("content", "source", "citations", "caller", "user_location", "tool", "tool_references"),
        *("function", "custom", "tool_calls", "function_call", "json_schema", "annotations"),
        *("image_url", "input_audio", "file", "summary", "output", "tools", "add", "replace"),
        *("environment", "container", "network_policy"),
        *("functionCall", "functionResponse", "inlineData", "fileData"),
        *("toolSpec", "toolUse", "toolResult", "image", "document"),
        *("reasoningContent", "reasoningText"),
    }
)
_CREDENTIALS = frozenset(
    {
        *("authorization", "authorization_token", "headers", "domain_secrets"),
        *("apiKey", "apiAuth", "authConfig"),
    }
)
_LOGIN_OR_QUERY = re.compile(r"(?<=//)[^/?]*@|\?.*")


def canonical(value: Any, lifetimes: list[str]) -> Any:
    """Return the value in one spelling, without breakpoints. Their lifetimes go to `lifetimes`."""
    if isinstance(value, list):
        return [canonical(item, lifetimes) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    # An MCP server is of type `url`, like an image's source, which has nothing but its address.
    if kind in ("mcp", "allowlist") or (kind == "url" and value.keys() - {"type", "url"}):
        value = without_credentials(value)
    envelope = {}
    for key in sorted(value, key=_name_first):
        item = value[key]
        if item is None or item == [] or (key in _DEFAULTS and item == _DEFAULTS[key]):
            continue
        if key in _DEFAULT_LIFETIME:
            lifetimes.append(str(field_at(item, "ttl") or _DEFAULT_LIFETIME[key]))
        elif (key in _ENVELOPES or kind == "tool_definition") and not (
            key in ("content", "output") and is_data(item)
        ):
            item = canonical(item, lifetimes)
            text = text_of(item[0]) if isinstance(item, list) and len(item) == 1 else None
            envelope[key] = text if isinstance(text, str) else item
        else:
            envelope[key] = item
    return envelope


def without_credentials(tool: Any) -> Any:
    """Remove the keys from a tool that the provider runs. The model never sees them."""
    if isinstance(tool, list):
        return list(map(without_credentials, tool))
    if not isinstance(tool, dict):
        return tool
    return {
        key: _LOGIN_OR_QUERY.sub("", item)
        if key in ("url", "server_url") and isinstance(item, str)
        else without_credentials(item)
        for key, item in tool.items()
        if key not in _CREDENTIALS
    }


def is_data(content: Any) -> bool:
    """The user's own object, standing where text will be sent."""
    return isinstance(content, dict) and "type" not in content and "text" not in content


def text_of(part: Any) -> Any:
    """A block that holds nothing but text, as that text."""
    if isinstance(part, dict) and isinstance(part.get("text"), str):
        kind = part.get("type")
        if kind in _TEXT_TYPES and len(part) == (2 if kind else 1):
            return part["text"]
    return part


def _name_first(key: str) -> tuple[bool, str]:
    """Move a tool's name to the front, so that a diff of two different tools shows their names."""
    return key != "name", key
