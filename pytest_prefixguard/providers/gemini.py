"""Gemini's generateContent, also on Vertex AI."""

import re
from functools import lru_cache
from typing import Any

from pytest_prefixguard.prefix import Section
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
    listed,
)
from pytest_prefixguard.providers.blocks import BlockList, Param
from pytest_prefixguard.providers.spelling import without_credentials

# Google does not say what these lose, so they are given the smallest loss.
_PARAMS = (
    Param("toolConfig.functionCallingConfig", Section.MESSAGE_PARAMS, {"mode": "AUTO"}),
    Param("thinkingConfig", Section.MESSAGE_PARAMS),
    Param("responseSchema", Section.MESSAGE_PARAMS),
    Param("responseJsonSchema", Section.MESSAGE_PARAMS),
    Param("responseFormat", Section.MESSAGE_PARAMS),
    Param("mediaResolution", Section.MESSAGE_PARAMS, "MEDIA_RESOLUTION_UNSPECIFIED"),
)
_HOLDS_USER_KEYS = frozenset(
    {
        *("args", "response", "default", "example"),
        *("parametersJsonSchema", "responseJsonSchema", "jsonSchema", "schema", "partMetadata"),
    }
)
_OWN_FIELDS = frozenset({"contents", "systemInstruction", "cachedContent"})
_FINISH_REASONS = {None: "STOP", "max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}
_ERRORS = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}


class Gemini(Provider):
    name = "gemini"
    path = re.compile(
        r"/(?:models|tunedModels|endpoints)/(?P<model>[^/:]+)"
        r":(?:generateContent|(?P<stream>streamGenerateContent))$"
    )
    conversation_fields = ("contents",)
    prompt_fields = frozenset(
        {
            *("systemInstruction", "system_instruction", "cachedContent", "cached_content"),
            *("tools", "toolConfig", "tool_config", "generationConfig", "generation_config"),
            *("config", "thinking_config", "response_schema", "response_json_schema"),
            *("thinkingConfig", "responseSchema", "responseJsonSchema"),
            *("labels", "continuation_token"),  # these vary, and are no prompt text
        }
    )

    def has_shape(self, body: Json) -> bool:
        fields = [field for holder in dicts_in([body, body.get("config")]) for field in holder]
        return any(_camel(field) in _OWN_FIELDS for field in fields) or any(
            "functionDeclarations" in tool or "function_declarations" in tool
            for tool in dicts_in(body.get("tools"))
        )

    def read(self, body: Json, model: str) -> Request:
        body = _camel_fields(body)
        # The SDK takes as `config` what the REST API has at the top and in `generationConfig`.
        for settings in dicts_in([body.get("config"), body.get("generationConfig")]):
            body |= settings
        model = model.removeprefix("models/")
        blocks = BlockList(model)
        blocks.add_params(body, _PARAMS)
        blocks.add_tools([tool for group in listed(body.get("tools")) for tool in _tools(group)])
        if name := body.get("cachedContent"):
            blocks.add_system({"cachedContent": name})
        for instruction in listed(body.get("systemInstruction")):
            blocks.add_system(_parts(instruction))
        for index, content in enumerate(listed(body.get("contents"))):
            role = content.get("role") if isinstance(content, dict) else None
            role = "assistant" if role == "model" else role or "user"
            blocks.add_message(index, role, _parts(content))
        return Request(
            self.name,
            model,
            blocks.prefix(),
            caches_to_end=True,
            names_cache=bool(name),
            may_call=field_at(body, "toolConfig.functionCallingConfig.mode") != "NONE",
            reasons=bool(field_at(body, "thinkingConfig.includeThoughts")),
            output=_output_format(body),
        )

    def respond(self, request: Request, reply: Reply, number: int, usage: Usage) -> Json:
        parts: list[Json] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
        parts += [{"text": reply.text}] if reply.text else []
        for position, (name, arguments) in enumerate(reply.calls):
            call = {"id": call_id(number, position), "name": name, "args": arguments}
            parts.append({"functionCall": call})
        content = {"role": "model", "parts": parts}
        return {
            "responseId": f"fake_{number}",
            "modelVersion": request.model,
            "candidates": [
                {"index": 0, "content": content, "finishReason": _FINISH_REASONS[reply.stop]}
            ],
            "usageMetadata": {
                "promptTokenCount": usage.input_tokens,
                "cachedContentTokenCount": usage.read,
                "candidatesTokenCount": usage.output_tokens,
                "totalTokenCount": usage.input_tokens + usage.output_tokens,
            },
        }

    def error(self, status: int, message: str) -> tuple[Json, dict[str, str]]:
        name = _ERRORS.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}, {}

    def events(self, response: Json) -> list[Event]:
        return [(None, response)]


def _output_format(body: Json) -> OutputFormat | None:
    given = [field_at(each, "text") for each in listed(body.get("responseFormat"))]
    text = next(iter(dicts_in(given)), {})
    schemas = (body.get("responseSchema"), body.get("responseJsonSchema"))
    schema: Any = next(filter(None, (*schemas, text.get("jsonSchema"), text.get("schema"))), {})
    kind = str(body.get("responseMimeType") or text.get("mimeType")).lower()
    return OutputFormat(schema, "enum" not in kind) if schema or "json" in kind else None


def _parts(content: Any) -> Any:
    return content.get("parts", content) if isinstance(content, dict) else content


def _tools(group: Any) -> list[Any]:
    """One entry for each declared function, and one for the group's built-in tools."""
    if not isinstance(group, dict):
        return [group]
    built_in = {key: value for key, value in group.items() if key != "functionDeclarations"}
    return listed(group.get("functionDeclarations")) + listed(without_credentials(built_in) or None)


@lru_cache(maxsize=1024)
def _camel(field: str) -> str:
    if "_" not in field:
        return field
    return re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), field)


def _camel_fields(value: Any) -> Any:
    """Respell the API's own fields in camelCase, since it takes either. The user's names stay."""
    if isinstance(value, list):
        return [_camel_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, item in value.items():
        field = _camel(key)
        if field in ("properties", "defs") and isinstance(item, dict):
            fields[field] = {name: _camel_fields(schema) for name, schema in item.items()}
        else:
            fields[field] = item if field in _HOLDS_USER_KEYS else _camel_fields(item)
    return fields
