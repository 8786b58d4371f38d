"""OpenAI Chat Completions, and the servers that copy it."""

import re

from pytest_prefixguard.prefix import Prefix, Section
from pytest_prefixguard.providers.base import Event, Json, Provider, Request, field_at
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.fake_text import REPLY_TOKENS, reply_text

SHARED_PARAMS = (
    Param("prompt_cache_key", Section.TOOL_PARAMS),
    Param("service_tier", Section.TOOL_PARAMS, "auto"),
    Param("parallel_tool_calls", Section.TOOL_PARAMS, True),
    Param("reasoning.effort", Section.TOOL_PARAMS),
)
_PARAMS = (
    *SHARED_PARAMS,
    Param("cache_salt", Section.TOOL_PARAMS),
    Param("reasoning_effort", Section.TOOL_PARAMS),
    Param("verbosity", Section.TOOL_PARAMS, "medium"),
    Param("web_search_options", Section.TOOL_PARAMS),
    Param("response_format", Section.SYSTEM_PARAMS, {"type": "text"}),
    # Gateways pass this on to Claude.
    Param("thinking", Section.MESSAGE_PARAMS, {"type": "disabled"}),
)


def caches_to_end(body: Json, prompt: Prefix) -> bool:
    """OpenAI adds a breakpoint unless told not to; Claude behind a gateway has only its markers."""
    if body.get("cache_control"):
        return True
    if field_at(body, "prompt_cache_options.mode") == "explicit":
        return False
    is_openai = re.match(r"(\w+/)?(gpt|o\d)", str(body.get("model")))
    return bool(is_openai) or not any(block.breakpoint in ("5m", "1h") for block in prompt.blocks)


class OpenAIChat(Provider):
    name = "openai-chat"
    path = re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$")
    conversation_fields = ("messages",)
    prompt_fields = frozenset({"tools", "functions", *(p.path.split(".")[0] for p in _PARAMS)})

    def has_shape(self, body: Json) -> bool:
        return "messages" in body or "tools" in body or "functions" in body

    def read(self, body: Json, model: str) -> Request:
        blocks = BlockList(model)
        blocks.add_params(body, _PARAMS)
        blocks.add_tools(body.get("tools"))
        blocks.add_tools(body.get("functions"), "functions")
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        prompt = blocks.prefix()
        return Request(self.name, model, prompt, caches_to_end=caches_to_end(body, prompt))

    def reply(self, request: Request, number: int) -> Json:
        message = {"role": "assistant", "content": reply_text(request, number)}
        return {
            "id": f"chatcmpl-fake-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": request.prompt.tokens,
                "completion_tokens": REPLY_TOKENS,
                "total_tokens": request.prompt.tokens + REPLY_TOKENS,
                "prompt_tokens_details": {"cached_tokens": 0},
            },
        }

    def events(self, request: Request, number: int) -> list[Event]:
        last = {**self.reply(request, number), "object": "chat.completion.chunk"}
        text = {"index": 0, "delta": last["choices"][0]["message"], "finish_reason": None}
        stop = {"index": 0, "delta": {}, "finish_reason": "stop"}
        return [
            (None, {**last, "choices": [text], "usage": None}),
            (None, {**last, "choices": [stop]}),
            (None, "[DONE]"),
        ]
