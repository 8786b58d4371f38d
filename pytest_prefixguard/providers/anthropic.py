"""Anthropic Messages, also as Vertex AI and Bedrock's InvokeModel serve it."""

import re
from collections.abc import Iterator

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.providers.base import Event, Json, Provider, Request, dicts_in, field_at
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.fake_text import REPLY_TOKENS, reply_text

# These lose the messages on every model, and on some the tools and system too.
GENERATION_PARAMS = (
    Param("thinking.type", Section.MESSAGE_PARAMS, "disabled"),
    Param("thinking.budget_tokens", Section.MESSAGE_PARAMS),
    Param("output_config.effort", Section.MESSAGE_PARAMS, "high"),
    Param("output_config.format", Section.MESSAGE_PARAMS),
    Param("output_format", Section.MESSAGE_PARAMS),
)
_PARAMS = (
    Param("mcp_servers", Section.TOOL_PARAMS),
    Param("speed", Section.SYSTEM_PARAMS, "standard"),
    *GENERATION_PARAMS,
    Param("tool_choice.type", Section.MESSAGE_PARAMS, "auto"),
    Param("tool_choice.name", Section.MESSAGE_PARAMS),
    Param("tool_choice.disable_parallel_tool_use", Section.MESSAGE_PARAMS, False),
)
_OWN_FIELDS = ("system", "anthropic_version", "output_config", "stop_sequences", "thread")
_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")


class AnthropicMessages(Provider):
    name = "anthropic"
    path = re.compile(
        r"/messages$"
        r"|/(?:publishers/anthropic/models|model)/(?!count-tokens)(?P<model>.+?)"
        r"(?::rawPredict|:streamRawPredict|/invoke|(?P<stream>/invoke-with-response-stream))$"
    )
    conversation_fields = ("messages",)
    prompt_fields = frozenset(
        {"system", "tools", "cache_control", "thread", *(p.path.split(".")[0] for p in _PARAMS)}
    )

    def has_shape(self, body: Json) -> bool:
        if any(field in body for field in _OWN_FIELDS):
            return True
        tools, messages = dicts_in(body.get("tools")), dicts_in(body.get("messages"))
        if any("function" in tool for tool in tools) or any("tool_calls" in m for m in messages):
            return False
        return (
            any("input_schema" in tool for tool in tools)
            or any(part.get("type") in _OWN_BLOCKS for part in _parts(messages))
            or (str(body.get("model")).startswith("claude") and "messages" in body)
        )

    def read(self, body: Json, model: str) -> Request:
        continues = field_at(body, "thread.previous_message_id")
        blocks = BlockList(model, has_history=bool(continues))
        blocks.add_params(body, _PARAMS)
        parts = list(_parts(dicts_in(body.get("messages"))))
        if any(field_at(part, "citations.enabled") for part in parts if "citations" in part):
            blocks.add_param(Section.SYSTEM_PARAMS, "citations", "enabled")
        if any(part.get("type") == "image" for part in parts):
            blocks.add_param(Section.MESSAGE_PARAMS, "images", "present")
        blocks.add_tools(_without_default_type(body.get("tools")))
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        automatic = bool(body.get("cache_control"))
        return Request(
            self.name, model, blocks.prefix(), caches_to_end=automatic, continues=continues
        )

    def reply(self, request: Request, number: int) -> Json:
        return {
            "id": f"msg_fake_{number}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": [{"type": "text", "text": reply_text(request, number)}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": request.prompt.tokens,
                "output_tokens": REPLY_TOKENS,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
            },
        }

    def events(self, request: Request, number: int) -> list[Event]:
        message = self.reply(request, number)
        text = {"type": "text_delta", "text": reply_text(request, number)}
        stop = {"stop_reason": "end_turn", "stop_sequence": None}
        steps: Json = {
            "message_start": {"message": {**message, "content": [], "stop_reason": None}},
            "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
            "content_block_delta": {"index": 0, "delta": text},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": stop, "usage": message["usage"]},
            "message_stop": {},
        }
        return [(name, {"type": name, **data}) for name, data in steps.items()]


def _parts(holders: list[Json]) -> Iterator[Json]:
    """Content blocks, those inside tool results included."""
    for holder in holders:
        if isinstance(holder.get("content"), list):
            parts = dicts_in(holder["content"])
            yield from parts
            yield from _parts(parts)


def _without_default_type(tools: object) -> object:
    if not isinstance(tools, list):
        return tools
    return [{**t, "type": None} if field_at(t, "type") == "custom" else t for t in tools]
