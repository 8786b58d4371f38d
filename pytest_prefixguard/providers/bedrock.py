"""Amazon Bedrock Converse."""

import re
from contextlib import suppress

import orjson

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.prefix.json_text import dump
from pytest_prefixguard.providers.anthropic import params_of, thinks
from pytest_prefixguard.providers.base import (
    Event,
    Json,
    OutputFormat,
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
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.cache_rules import default_effort

_OWN_FIELDS = ("modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields")
_OWN_BLOCKS = ("text", "cachePoint", "toolUse", "toolResult")
# How Nova and OpenAI's models are told to reason.
_OTHER_MODELS_PARAMS = (
    Param("reasoningConfig", Section.MESSAGE_PARAMS, {"type": "disabled"}),
    Param("reasoning_effort", Section.MESSAGE_PARAMS),
)
_STOP_REASONS = {None: "", "max_tokens": "max_tokens", "refusal": "content_filtered"}
_ERRORS = {
    403: "AccessDenied",
    404: "ResourceNotFound",
    408: "ModelTimeout",
    424: "ModelError",
    429: "Throttling",
    500: "InternalServer",
}


class BedrockConverse(Provider):
    name = "bedrock"
    path = re.compile(r"/model/(?P<model>.+)/converse(?P<stream>-stream)?$")
    conversation_fields = ("messages", "promptVariables")
    prompt_fields = frozenset({"system", "outputConfig", *_OWN_FIELDS})

    def has_shape(self, body: Json) -> bool:
        if any(field in body for field in _OWN_FIELDS):
            return True
        if "model" in body or "tools" in body:
            return False
        contents = [body.get("system"), *(m.get("content") for m in dicts_in(body.get("messages")))]
        return any(
            len(part) == 1 and next(iter(part)) in _OWN_BLOCKS
            for content in contents
            for part in dicts_in(content)
        )

    def read(self, body: Json, model: str) -> Request:
        blocks = BlockList(model)
        params = (
            Param("promptVariables", Section.SYSTEM_PARAMS),
            Param("outputConfig", Section.MESSAGE_PARAMS, {"effort": default_effort(model)}),
        )
        blocks.add_params(body, params)
        native = body.get("additionalModelRequestFields")
        blocks.add_params(native, (*params_of(model), *_OTHER_MODELS_PARAMS))
        # A new tool choice leaves Claude its system entry, but not Nova.
        level = Section.TOOL_PARAMS if "nova" in model else Section.MESSAGE_PARAMS
        blocks.add_params(body.get("toolConfig"), [Param("toolChoice", level, {"auto": {}})])
        blocks.add_tools(field_at(body, "toolConfig.tools"))
        blocks.add_tools(field_at(native, "tools"), "additionalModelRequestFields.tools")
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        output = _output_format(body) or output_format(native, "output_config.format")
        return Request(self.name, model, blocks.prefix(), reasons=thinks(native), output=output)

    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        thought = {"reasoningText": {"text": reply.reasoning, "signature": f"sig_{number}"}}
        content: list[Json] = [{"reasoningContent": thought}] if reply.reasoning else []
        content += [{"text": reply.text}] if reply.text else []
        for position, (name, arguments) in enumerate(reply.calls):
            use = {"toolUseId": call_id(number, position), "name": name, "input": arguments}
            content.append({"toolUse": use})
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": _STOP_REASONS[reply.stop] or ("tool_use" if reply.calls else "end_turn"),
            "usage": {
                "inputTokens": usage.uncached,
                "cacheReadInputTokens": usage.read,
                "cacheWriteInputTokens": usage.written,
                "outputTokens": usage.output_tokens,
                "totalTokens": usage.input_tokens + usage.output_tokens,
            },
            "metrics": {"latencyMs": 0},
        }

    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        name = _ERRORS.get(status, "ServiceUnavailable" if status >= 500 else "Validation")
        return {"message": message}, {"x-amzn-errortype": f"{name}Exception"}

    def events(self, response: Json) -> list[Event]:
        events: list[Event] = [("messageStart", {"role": "assistant"})]
        for index, block in enumerate(response["output"]["message"]["content"]):
            place, deltas = {"contentBlockIndex": index}, [block]
            if use := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
                events.append(("contentBlockStart", {**place, "start": start}))
                deltas = [{"toolUse": {"input": dump(use["input"])}}]
            elif thought := field_at(block, "reasoningContent.reasoningText"):
                deltas = [{"reasoningContent": {key: text}} for key, text in thought.items()]
            events += [("contentBlockDelta", {**place, "delta": delta}) for delta in deltas]
            events.append(("contentBlockStop", place))
        return [
            *events,
            ("messageStop", {"stopReason": response["stopReason"]}),
            ("metadata", {"usage": response["usage"], "metrics": response["metrics"]}),
        ]


def _output_format(body: Json) -> OutputFormat | None:
    schema = text_at(body, "outputConfig.textFormat.structure.jsonSchema.schema")
    with suppress(orjson.JSONDecodeError):
        return OutputFormat(orjson.loads(schema))
    return None
