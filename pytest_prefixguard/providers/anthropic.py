"""Anthropic Messages, also as Vertex AI and Bedrock's InvokeModel serve it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.base import (
    Event,
    Json,
    Provider,
    Reply,
    Request,
    Usage,
    call_id,
    dicts_in,
    field_at,
    output_format,
    text_at,
)
from pytest_prefixguard.providers.blocks import BlockList, Param, fields_of_params
from pytest_prefixguard.providers.cache_rules import default_effort, default_thinking


@lru_cache(maxsize=64)
def params_of(model: str) -> tuple[Param, ...]:
    return (
        Param("mcp_servers", Section.TOOL_PARAMS),
        Param("speed", Section.SYSTEM_PARAMS, "standard"),
        Param("thinking.type", Section.MESSAGE_PARAMS, default_thinking(model)),
        Param("thinking.budget_tokens", Section.MESSAGE_PARAMS),
        Param("output_config.effort", Section.MESSAGE_PARAMS, default_effort(model)),
        Param("output_config.format", Section.MESSAGE_PARAMS),
        Param("output_config.task_budget", Section.MESSAGE_PARAMS),
        Param("output_format", Section.MESSAGE_PARAMS),
        Param("tool_choice.type", Section.MESSAGE_PARAMS, "auto"),
        Param("tool_choice.name", Section.MESSAGE_PARAMS),
        Param("tool_choice.disable_parallel_tool_use", Section.MESSAGE_PARAMS, False),
    )


_OWN_FIELDS = ("system", "anthropic_version", "output_config", "stop_sequences", "thread")
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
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
        {"system", "tools", "cache_control", "thread", *fields_of_params(params_of(""))}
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
        continues = text_at(body, "thread.previous_message_id") or None
        blocks = BlockList(model, has_history=bool(continues))
        blocks.add_params(body, params_of(model))
        blocks.add_tools(_without_default_type(body.get("tools")))
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        if blocks.has_json_with('"image"', '"citations"'):
            parts = list(_parts(dicts_in(body.get("messages"))))
            if any(field_at(part, "citations.enabled") for part in parts):
                blocks.add_param(Section.SYSTEM_PARAMS, "citations", "enabled")
            if any(part.get("type") == "image" for part in parts):
                blocks.add_param(Section.MESSAGE_PARAMS, "images", "present")
        return Request(
            self.name,
            model,
            blocks.prefix(),
            caches_to_end=bool(body.get("cache_control")),
            lifetime=text_at(body, "cache_control.ttl"),
            continues=continues,
            inherits_head=bool(continues) and not (body.get("tools") or body.get("system")),
            deferred=blocks.deferred,
            may_call=field_at(body, "tool_choice.type") != "none",
            reasons=thinks(body),
            output=output_format(body, "output_config.format", "output_format"),
        )

    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        thought = {"type": "thinking", "thinking": reply.reasoning, "signature": f"sig_{number}"}
        content: list[Json] = [thought] if reply.reasoning else []
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        for position, (name, arguments) in enumerate(reply.calls):
            identifier = call_id(number, position)
            content.append({"type": "tool_use", "id": identifier, "name": name, "input": arguments})
        return {
            "id": f"msg_fake_{number}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": reply.stop or ("tool_use" if reply.calls else "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.uncached,
                "output_tokens": usage.output_tokens,
                "cache_creation_input_tokens": usage.written,
                "cache_read_input_tokens": usage.read,
            },
        }

    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}, {}

    def as_history(self, response: Json) -> Json:
        return {"messages": [{"role": "assistant", "content": response["content"]}]}

    def events(self, response: Json) -> list[Event]:
        opening: Json = {**response, "content": [], "stop_reason": None}
        steps: list[tuple[str, Json]] = [("message_start", {"message": opening})]
        for index, block in enumerate(response["content"]):
            empty, deltas = _in_pieces(block)
            steps.append(("content_block_start", {"index": index, "content_block": empty}))
            steps += [("content_block_delta", {"index": index, "delta": d}) for d in deltas]
            steps.append(("content_block_stop", {"index": index}))
        stop = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        steps += [
            ("message_delta", {"delta": stop, "usage": response["usage"]}),
            ("message_stop", {}),
        ]
        return [(name, {"type": name, **data}) for name, data in steps]


def thinks(settings: object) -> bool:
    return field_at(settings, "thinking.type") not in (None, "disabled")


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """A block as it is first sent, and what then fills it."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": dump(block["input"])}
        return {**block, "input": {}}, [delta]
    fields = [key for key in block if key != "type"]
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in fields]
    return block | dict.fromkeys(fields, ""), deltas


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
    return [
        t | {"type": None} if type(t) is dict and t.get("type") == "custom" else t for t in tools
    ]
