"""Recognise model requests in APIs that we have no reader for, so that none passes unnoticed."""

import re
from typing import Any

# Each API's name, its path, and groups of fields. A request has all the fields of one group,
# which tells it from a call to an application's own endpoint at the same path.
_APIS = [
    ("Ollama's own API", r"/api/(?:chat|generate)", ["model messages", "model prompt"]),
    (
        "Cohere's chat API",
        r"/v[12]/(?:chat|generate)",
        ["model messages", "model message", "model prompt", "message preamble"],
    ),
    (
        "Gemini's Interactions API",
        r"/v1(?:alpha|beta\d?)?/(?:.+/)?interactions",
        ["model input", "agent input"],
    ),
    ("the legacy completions API", r"/(?:completions|v1/complete)", ["prompt"]),
    ("OpenAI's Assistants API", r"/threads/(?:.+/)?runs", ["assistant_id"]),
    ("OpenAI's Assistants API", r"/threads/.+/submit_tool_outputs", ["tool_outputs"]),
]
_WEBSOCKETS = [
    ("OpenAI's Realtime API", r".*/(?:v1|openai)/realtime"),
    ("OpenAI's Responses API", r"wss?:.*/(?:v1|openai)/responses"),
    ("Gemini's Live API", r".*[./]BidiGenerateContent\w*"),
]

_MODEL = {"model", "model_id", "modelId", "model_name"}
_LENGTH = {
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    *("maxTokens", "max_gen_len", "n_predict", "textGenerationConfig"),
}
_INSTRUCTIONS = {"instructions", "system", "system_prompt", "preamble", "tools"}
# A log record may quote a whole request, but it also says how the call went.
_RESULTS = {
    *("response", "output", "outputs", "completion", "choices", "usage", "cost", "event"),
    *("latency", "latency_ms", "duration", "duration_ms", "start_time", "end_time", "span_id"),
}
_NO_PREFIX = re.compile(
    r"embed|tokeniz|count.?tokens|token.?count|moderation|rerank|/images?\b|/audio/|/videos"
    r"|/(?:traces?|spans?|logs?|events?|ingest\w*|telemetry|track)\b|/cachedContents|/compact$",
    re.IGNORECASE,
)


def is_named(path: str) -> bool:
    return any(re.search(f"{pattern}/?$", path) for _, pattern, _ in _APIS)


def named_api(path: str, body: dict[str, Any]) -> str:
    """Why the request cannot be read, or nothing if it is in none of the APIs above."""
    for name, pattern, groups in _APIS:
        has_fields = any(body.keys() >= set(group.split()) for group in groups)
        if has_fields and re.search(f"{pattern}/?$", path):
            return f"prefixguard cannot read {name}"
    return ""


def websocket_at(origin: str, path: str) -> str:
    """As `named_api`, for the request that opens a WebSocket."""
    for name, pattern in _WEBSOCKETS:
        if re.fullmatch(f"{pattern}/?", origin + path):
            return f"prefixguard cannot read {name} over a WebSocket"
    return ""


def has_model_shape(path: str, body: dict[str, Any]) -> bool:
    """Whether the body has a prompt, and also something that only a model would be told."""
    if _NO_PREFIX.search(path) or body.keys() & _RESULTS:
        return False
    if _is_list_with(body.get("contents"), "parts"):
        return True
    nested = body.get("parameters")
    has_length = not _LENGTH.isdisjoint([*body, *(nested if isinstance(nested, dict) else ())])
    has_model = any(isinstance(body.get(field), str) for field in _MODEL)
    if _is_list_with(body.get("messages"), "role") or isinstance(body.get("prompt"), str):
        return has_model or has_length
    has_input = bool(body.keys() & {"input", "inputs", "inputText", "message"})
    return has_input and (has_length or (has_model and bool(body.keys() & _INSTRUCTIONS)))


def _is_list_with(items: object, field: str) -> bool:
    return isinstance(items, list) and any(isinstance(i, dict) and field in i for i in items)
