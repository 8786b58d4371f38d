"""OpenAI Responses."""

import re

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.providers.base import Event, Json, Provider, Request, field_at, listed
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.fake_text import REPLY_TOKENS, reply_text
from pytest_prefixguard.providers.openai_chat import SHARED_PARAMS, caches_to_end

_PARAMS = (
    *SHARED_PARAMS,
    Param("text.verbosity", Section.TOOL_PARAMS, "medium"),
    Param("text.format", Section.SYSTEM_PARAMS, {"type": "text"}),
    Param("text_format", Section.SYSTEM_PARAMS),
)


class OpenAIResponses(Provider):
    name = "openai-responses"
    path = re.compile(r"/responses$")
    conversation_fields = ("input", "previous_response_id", "conversation", "prompt")
    prompt_fields = frozenset({"instructions", "tools", *(p.path.split(".")[0] for p in _PARAMS)})

    def has_shape(self, body: Json) -> bool:
        if "messages" in body or "system" in body:
            return False
        own_fields = ("input", "instructions", "previous_response_id")
        return any(field in body for field in own_fields) or bool(field_at(body, "prompt.id"))

    def read(self, body: Json, model: str) -> Request:
        continues = (
            body.get("previous_response_id")
            or field_at(body, "conversation.id")
            or body.get("conversation")
        )
        blocks = BlockList(model, has_history=bool(continues))
        blocks.add_params(body, _PARAMS)
        blocks.add_tools(body.get("tools"))
        blocks.add_system(body.get("prompt"))
        blocks.add_system(body.get("instructions"))
        for index, item in enumerate(listed(body.get("input"))):
            if not isinstance(item, dict):
                blocks.add_message(index, "user", item)
            elif "role" in item and "content" in item:
                blocks.add_message(index, item["role"], item["content"])
            else:
                blocks.add_message(index, _author(item), {**item, "status": None})
        prompt = blocks.prefix()
        automatic = caches_to_end(body, prompt)
        return Request(self.name, model, prompt, caches_to_end=automatic, continues=continues)

    def reply(self, request: Request, number: int) -> Json:
        message = {
            "id": f"msg_fake_{number}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [
                {"type": "output_text", "text": reply_text(request, number), "annotations": []}
            ],
        }
        return {
            "id": f"resp_fake_{number}",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": request.model,
            "output": [message],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": request.prompt.tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": REPLY_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": request.prompt.tokens + REPLY_TOKENS,
            },
        }

    def events(self, request: Request, number: int) -> list[Event]:
        response = self.reply(request, number)
        message = response["output"][0]
        part = message["content"][0]
        pending = {"status": "in_progress"}
        place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
        steps: Json = {
            "created": {"response": {**response, **pending, "output": [], "usage": None}},
            "output_item.added": {"output_index": 0, "item": {**message, **pending, "content": []}},
            "content_part.added": {**place, "part": {**part, "text": ""}},
            "output_text.delta": {**place, "delta": part["text"], "logprobs": []},
            "output_text.done": {**place, "text": part["text"], "logprobs": []},
            "content_part.done": {**place, "part": part},
            "output_item.done": {"output_index": 0, "item": message},
            "completed": {"response": response},
        }
        return [
            (f"response.{name}", {"type": f"response.{name}", "sequence_number": index, **data})
            for index, (name, data) in enumerate(steps.items())
        ]


def is_item(value: Json) -> bool:
    """Whether this is one of the input items that have no role."""
    kind = str(value.get("type"))
    return kind in ("reasoning", "item_reference") or kind.endswith(("_call", "_call_output"))


def _author(item: Json) -> str:
    kind = str(item.get("type"))
    if kind in ("additional_tools", "configuration_update"):
        return "developer"
    return "tool" if kind.endswith(("_output", "_response")) else "assistant"
