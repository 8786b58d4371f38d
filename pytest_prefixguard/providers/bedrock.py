"""Amazon Bedrock Converse."""

import re

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.providers.anthropic import GENERATION_PARAMS
from pytest_prefixguard.providers.base import Json, Provider, Request, dicts_in, field_at
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.fake_text import REPLY_TOKENS, reply_text

_OWN_FIELDS = ("modelId", "toolConfig", "inferenceConfig", "additionalModelRequestFields")
_OWN_BLOCKS = ("text", "cachePoint", "toolUse", "toolResult")
_PARAMS = (
    Param("promptVariables", Section.SYSTEM_PARAMS),
    Param("outputConfig", Section.MESSAGE_PARAMS),
)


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
        blocks.add_params(body, _PARAMS)
        blocks.add_params(body.get("additionalModelRequestFields"), GENERATION_PARAMS)
        # A new tool choice leaves Claude its system entry, but not Nova.
        level = Section.TOOL_PARAMS if "nova" in model else Section.MESSAGE_PARAMS
        blocks.add_params(body.get("toolConfig"), [Param("toolChoice", level, {"auto": {}})])
        blocks.add_tools(field_at(body, "toolConfig.tools"))
        blocks.add_system(body.get("system"))
        blocks.add_messages(body.get("messages"))
        return Request(self.name, model, blocks.prefix())

    def reply(self, request: Request, number: int) -> Json:
        message = {"role": "assistant", "content": [{"text": reply_text(request, number)}]}
        return {
            "output": {"message": message},
            "stopReason": "end_turn",
            "usage": {
                "inputTokens": request.prompt.tokens,
                "outputTokens": REPLY_TOKENS,
                "totalTokens": request.prompt.tokens + REPLY_TOKENS,
            },
            "metrics": {"latencyMs": 0},
        }
