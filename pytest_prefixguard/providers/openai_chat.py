"""OpenAI Chat Completions, and the servers that copy it."""

import re

import orjson

from pytest_prefixguard.prefix import Prefix, Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.anthropic import thinks
from pytest_prefixguard.providers.base import (
    Event,
    Json,
    Provider,
    Reply,
    Request,
    Usage,
    call_id,
    field_at,
    listed,
    output_format,
    text_at,
)
from pytest_prefixguard.providers.blocks import BlockList, Param, fields_of_params
from pytest_prefixguard.providers.cache_rules import default_thinking, rules_for
from pytest_prefixguard.providers.contents import tools_of

SHARED_PARAMS = (
    Param("prompt_cache_key", Section.TOOL_PARAMS),
    Param("service_tier", Section.TOOL_PARAMS, "auto"),
    Param("parallel_tool_calls", Section.TOOL_PARAMS, True),
    Param("reasoning.effort", Section.TOOL_PARAMS),
)
_PARAMS = (
    *SHARED_PARAMS,
    Param("cache_salt", Section.TOOL_PARAMS),
    Param("chat_template_kwargs", Section.TOOL_PARAMS, {}),
    Param("reasoning_effort", Section.TOOL_PARAMS),
    Param("verbosity", Section.TOOL_PARAMS, "medium"),
    Param("web_search_options", Section.TOOL_PARAMS),
    Param("response_format", Section.SYSTEM_PARAMS, {"type": "text"}),
)
_FINISH_REASONS = {None: "", "max_tokens": "length", "refusal": "content_filter"}


def caches_to_end(body: Json, prompt: Prefix) -> bool:
    """Whether the provider caches to the end of the request.

    OpenAI adds a breakpoint unless told not to; Claude behind a gateway has only its own.
    """
    if body.get("cache_control"):
        return True
    if field_at(body, "prompt_cache_options.mode") == "explicit":
        return False
    if rules_for("", str(body.get("model"))).needs_breakpoint:
        return False
    is_openai = re.match(r"(\w+/)?(gpt|o\d)", str(body.get("model")))
    return bool(is_openai) or not any(block.breakpoint in ("5m", "1h") for block in prompt.blocks)


def lifetime(body: Json) -> str:
    return text_at(body, "prompt_cache_options.ttl", "prompt_cache_retention", "cache_control.ttl")


class OpenAIChat(Provider):
    name = "openai-chat"
    path = re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$")
    conversation_fields = ("messages",)
    prompt_fields = frozenset({"tools", "functions", "thinking", *fields_of_params(_PARAMS)})

    def has_shape(self, body: Json) -> bool:
        return "messages" in body or "tools" in body or "functions" in body

    def read(self, body: Json, model: str) -> Request:
        blocks = BlockList(model)
        # Gateways pass this on to Claude.
        thinking = Param("thinking", Section.MESSAGE_PARAMS, {"type": default_thinking(model)})
        blocks.add_params(body, (*_PARAMS, thinking))
        blocks.add_tools(body.get("tools"))
        blocks.add_tools(body.get("functions"), "functions")
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        prompt = blocks.prefix()
        contents = enumerate(
            field_at(message, "content") for message in listed(body.get("messages"))
        )
        return Request(
            self.name,
            model,
            prompt,
            caches_to_end=caches_to_end(body, prompt),
            lifetime=lifetime(body),
            deferred=blocks.deferred,
            may_call=body.get("tool_choice") != "none",
            reasons=thinks(body) or "reasoner" in model,
            output=output_format(body, "response_format"),
            in_parts=frozenset(
                i for i, parts in contents if type(parts) is list and len(parts) == 1
            ),
        )

    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or None}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        for position, (name, arguments) in enumerate(reply.calls):
            kind, fields = call_of(request, name, arguments)
            call = {"id": call_id(number, position), "type": kind, kind: fields}
            message.setdefault("tool_calls", []).append(call)
        finish = _FINISH_REASONS.get(reply.stop) or ("tool_calls" if reply.calls else "stop")
        return {
            "id": f"chatcmpl-fake_{number}",
            "object": "chat.completion",
            "created": 0,
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "prompt_tokens_details": cache_details(usage),
            },
        }

    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        return error_body(status, message), {}

    def events(self, response: Json) -> list[Event]:
        last = {**response, "object": "chat.completion.chunk"}
        (choice,) = response["choices"]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
        said = {"index": 0, "delta": delta, "finish_reason": None}
        stop = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        return [
            (None, {**last, "choices": [said], "usage": None}),
            (None, {**last, "choices": [stop]}),
            (None, "[DONE]"),
        ]


def error_body(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def call_of(request: Request, name: str, arguments: Json) -> tuple[str, Json]:
    """A call's kind and fields. A custom tool takes free text, which is given as `input`."""
    tool = tools_of(request).get(name)
    if tool and field_at(orjson.loads(tool.text), "type") == "custom":
        return "custom", {"name": name, "input": str(arguments.get("input", "Fake input."))}
    return "function", {"name": name, "arguments": dump(arguments)}


def cache_details(usage: Usage) -> Json:
    return {"cached_tokens": usage.read, "cache_write_tokens": usage.written}
