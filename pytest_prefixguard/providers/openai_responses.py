"""OpenAI Responses."""

import re
from collections.abc import Iterator

from pytest_prefixguard.prefix import Section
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
from pytest_prefixguard.providers.openai_chat import (
    SHARED_PARAMS,
    cache_details,
    caches_to_end,
    call_of,
    error_body,
    lifetime,
)

_PARAMS = (
    *SHARED_PARAMS,
    Param("text.verbosity", Section.TOOL_PARAMS, "medium"),
    Param("text.format", Section.SYSTEM_PARAMS, {"type": "text"}),
    Param("text_format", Section.SYSTEM_PARAMS),
    # These decide how the history is rendered.
    Param("reasoning.context", Section.MESSAGE_PARAMS, "auto"),
    Param("image.context_compression", Section.MESSAGE_PARAMS, "auto"),
)
_REASONS = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}
_ITEMS = re.compile(
    r".*_(call|call_output)|reasoning|item_reference|compaction(_trigger)?|program(_output)?"
    r"|mcp_(list_tools|approval_re.*)|tool_search_output|additional_tools|configuration_update"
)


class OpenAIResponses(Provider):
    name = "openai-responses"
    path = re.compile(r"/responses$")
    conversation_fields = ("input", "previous_response_id", "conversation", "prompt")
    prompt_fields = frozenset({"instructions", "tools", *fields_of_params(_PARAMS)})

    def has_shape(self, body: Json) -> bool:
        if "messages" in body or "system" in body:
            return False
        own_fields = ("input", "instructions", "previous_response_id")
        return any(field in body for field in own_fields) or bool(field_at(body, "prompt.id"))

    def read(self, body: Json, model: str) -> Request:
        continues = text_at(body, "previous_response_id", "conversation.id", "conversation") or None
        blocks = BlockList(model, has_history=bool(continues))
        blocks.add_params(body, _PARAMS)
        blocks.add_tools(body.get("tools"))
        blocks.add_system(body.get("prompt"))
        blocks.add_system(body.get("instructions"))
        for index, item in enumerate(listed(body.get("input"))):
            blocks.add_remembered(index, item, _add_item)
        prompt = blocks.prefix()
        return Request(
            self.name,
            model,
            prompt,
            caches_to_end=caches_to_end(body, prompt),
            continues=continues,
            lifetime=lifetime(body),
            deferred=blocks.deferred,
            may_call=body.get("tool_choice") != "none",
            reasons=bool(body.get("reasoning")) and field_at(body, "reasoning.effort") != "none",
            output=output_format(body, "text.format"),
        )

    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        done = {"status": "incomplete" if reply.stop else "completed"}
        output: list[Json] = []
        if reply.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            thought = {"summary": summary, "encrypted_content": f"sealed_{number}"}
            output.append({"id": f"rs_fake_{number}", "type": "reasoning", **thought})
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            message = {"type": "message", "role": "assistant", "content": content}
            output.append({"id": f"msg_fake_{number}", **message, **done})
        for position, (name, arguments) in enumerate(reply.calls):
            kind, fields = call_of(request, name, arguments)
            ids = {"id": f"fc_fake_{number}_{position}", "call_id": call_id(number, position)}
            item_type = "custom_tool_call" if kind == "custom" else "function_call"
            output.append({"type": item_type, **ids, **fields, **done})
        return {
            "id": f"resp_fake_{number}",
            "object": "response",
            "created_at": 0,
            **done,
            "incomplete_details": reply.stop and {"reason": _REASONS[reply.stop]},
            "model": request.model,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": cache_details(usage),
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input_tokens + usage.output_tokens,
            },
        }

    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        return error_body(status, message), {}

    def as_history(self, response: Json) -> Json:
        return {"input": response["output"]}

    def events(self, response: Json) -> list[Event]:
        opening: Json = {**response, "status": "in_progress", "output": [], "usage": None}
        steps: list[tuple[str, Json]] = [("created", {"response": opening})]
        for index, item in enumerate(response["output"]):
            steps += [(name, {"output_index": index, **data}) for name, data in _item_steps(item)]
        steps.append((response["status"], {"response": response}))
        return [
            (f"response.{name}", {"type": f"response.{name}", "sequence_number": index, **data})
            for index, (name, data) in enumerate(steps)
        ]


def _add_item(blocks: BlockList, index: int, item: object) -> None:
    if not isinstance(item, dict):
        blocks.add_message(index, "user", item)
    elif "role" in item and "content" in item:
        # Unlike its id and status, a message's phase is shown to the model.
        blocks.add_message(index, item["role"], item["content"], {"phase": item.get("phase")})
    else:
        blocks.add_message(index, _author(item), {**item, "status": None})


def _item_steps(item: Json) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"]}
    if item["type"] == "message":
        (part,), place = item["content"], {**place, "content_index": 0}
        yield "output_item.added", {"item": {**item, "status": "in_progress", "content": []}}
        yield "content_part.added", {**place, "part": {**part, "text": ""}}
        yield "output_text.delta", {**place, "delta": part["text"], "logprobs": []}
        yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**place, "part": part}
    elif item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "status": "in_progress", "arguments": ""}}
        yield "function_call_arguments.delta", {**place, "delta": item["arguments"]}
        yield (
            "function_call_arguments.done",
            {**place, **{k: item[k] for k in ("name", "arguments")}},
        )
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def is_item(value: Json) -> bool:
    """Whether this is one of the input items that have no role."""
    return bool(_ITEMS.fullmatch(str(value.get("type"))))


def _author(item: Json) -> str:
    kind = str(item.get("type"))
    if kind in ("additional_tools", "configuration_update", "compaction_trigger"):
        return "developer"
    return "tool" if kind.endswith(("_output", "_response")) else "assistant"
