"""What each model's cache needs, as the providers publish it."""

import re
from functools import lru_cache
from typing import NamedTuple

MOST_BREAKPOINTS = 4
LOOKBACK = 20  # positions that a breakpoint checks for an entry, its own included
LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200, "24h": 1800, "in_memory": 600}

# The first pattern that matches the model's name holds.
_MINIMUM_TOKENS = (
    (r"gpt-oss", 0),  # open weights, so each host has its own rules
    (r"gemini-2.5-flash", 1024),
    (r"mythos-preview|opus-4.7|3.5-haiku|haiku-3.5|gemini-2", 2048),
    (r"opus-4.[56]\b|haiku-4.5|gemini", 4096),
    (r"opus-5|sonnet-5.5|haiku-5|fable|mythos", 512),
    (r"claude|sonnet|opus|haiku|gpt|\bo\d|nova", 1024),
)
_CLAUDE = r"claude|sonnet|opus|haiku|fable|mythos"
# The next two tables are measured on recordings, since providers publish no such figures.
_SMALLEST_ENTRY = (
    (r"gemini-2.5-flash|glm", 512),
    (r"kimi", 256),
    (r"deepseek|gpt-oss|minimax|stral\b", 128),
)
_TOOL_INSTRUCTIONS = (
    (r"\bnova\b", 850),
    (_CLAUDE, 500),
    (r"deepseek|minimax", 225),
    (r"kimi|glm", 100),
)
# These drop earlier thinking themselves when a new user turn begins.
_FORGETS_THINKING = r"claude-3|opus-4(.[01])?(-\d{8}|$|@)|sonnet-4(.[05])?(-\d{8}|$|@)|haiku-4"
_CACHES_AT_BREAKPOINTS = rf"{_CLAUDE}|\bnova\b"
_CACHES_BY_ITSELF = r"deepseek|gpt|\bo\d|gemini|gemma|grok|kimi|glm|llama|mistral|minimax"
_THINKS_UNASKED = r"fable|mythos|(opus|sonnet|haiku)-[5-9]"
_MEDIUM_EFFORT = r"(opus|haiku)-5.5"


class CacheRules(NamedTuple):
    minimum_tokens: int
    needs_breakpoint: bool
    keeps_thinking: bool
    lifetime: int
    """Seconds for which an entry lives, unless the request asks for another lifetime."""
    is_known: bool
    """False where the model's name tells nothing, so that the rules are those of the API."""
    smallest_entry: int
    """The size from which recordings show reads. For most models it is the minimum."""
    tool_instructions: int
    """Tokens that the provider puts ahead of a prompt that has tools."""


def default_thinking(model: str) -> str:
    return "adaptive" if re.search(_THINKS_UNASKED, model) else "disabled"


def default_effort(model: str) -> str:
    return "medium" if re.search(_MEDIUM_EFFORT, model) else "high"


def has_cached_preamble(model: str) -> bool:
    """Whether the provider opens each prompt with text of its own, which is always read."""
    return "grok" in model.lower()


def _tokens_for(name: str, table: tuple[tuple[str, int], ...]) -> int:
    return next((tokens for pattern, tokens in table if re.search(pattern, name)), 0)


@lru_cache(maxsize=256)
def rules_for(api: str, model: str) -> CacheRules:
    name = model.lower()
    minimum = _tokens_for(name, _MINIMUM_TOKENS)
    at_breakpoints, by_itself = (
        bool(re.search(pattern, name)) for pattern in (_CACHES_AT_BREAKPOINTS, _CACHES_BY_ITSELF)
    )
    needs_breakpoint = at_breakpoints or (api in ("anthropic", "bedrock") and not by_itself)
    lifetime = (
        300 if needs_breakpoint else 1800 if re.search(r"gpt-(5\.[6-9]|[6-9])", name) else 600
    )
    return CacheRules(
        minimum,
        needs_breakpoint,
        not re.search(_FORGETS_THINKING, name),
        lifetime,
        at_breakpoints or by_itself,
        _tokens_for(name, _SMALLEST_ENTRY) or minimum,
        _tokens_for(name, _TOOL_INSTRUCTIONS),
    )
