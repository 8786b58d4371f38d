"""Which API a request belongs to."""

from dataclasses import replace
from urllib.parse import unquote

import orjson

from pytest_prefixguard.providers.anthropic import AnthropicMessages
from pytest_prefixguard.providers.base import Json, PromptError, Provider, Request
from pytest_prefixguard.providers.bedrock import BedrockConverse
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.gemini import Gemini
from pytest_prefixguard.providers.openai_chat import OpenAIChat
from pytest_prefixguard.providers.openai_responses import OpenAIResponses

# From the most distinctive body to the least.
PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        Gemini(),
        BedrockConverse(),
        OpenAIResponses(),
        AnthropicMessages(),
        OpenAIChat(),
    )
}


def provider_at(path: str) -> Provider | None:
    """The API that a URL's path names, on whatever host."""
    return next((p for p in PROVIDERS.values() if p.path.search(_plain(path))), None)


def provider_of(body: Json) -> Provider | None:
    """The API that a body's shape suggests."""
    return next((p for p in PROVIDERS.values() if p.has_shape(body)), None)


def is_whole(provider: Provider, body: Json) -> bool:
    return any(body.get(field) is not None for field in provider.conversation_fields)


def read_request(body: object, path: str | None = None) -> Request | None:
    """Read a parsed JSON body; None if it is not a model request. May raise `PromptError`."""
    if not isinstance(body, dict):
        return None
    provider = provider_of(body) if path is None else _provider_for(body, _plain(path))
    if provider is None or not is_whole(provider, body):
        return None
    return read_as(provider, body, path or "")


def _provider_for(body: Json, path: str) -> Provider | None:
    """Return the API of a request. Bedrock's InvokeModel takes each model's own format."""
    provider = provider_at(path)
    is_invoke = path.endswith(("/invoke", "/invoke-with-response-stream"))
    if provider and is_invoke and "claude" not in path and "anthropic_version" not in body:
        return provider_of(body) if "messages" in body else None
    return provider


def read_as(provider: Provider, body: Json, path: str = "") -> Request:
    matches = (each.path.search(_plain(path)) for each in PROVIDERS.values() if path)
    in_url = next((match.groupdict() for match in matches if match), {})
    try:
        model = str(in_url.get("model") or body.get("model") or body.get("modelId") or "")
        request = provider.read(body, model)
        model.encode()  # replies and traces repeat it
    except (RecursionError, UnicodeError, orjson.JSONEncodeError) as error:
        raise unsendable(error) from None
    if (
        provider.name in ("anthropic", "bedrock")
        and not rules_for(provider.name, model).needs_breakpoint
    ):
        request = replace(request, caches_to_end=True)  # such as DeepSeek behind /messages
    return replace(request, stream=True) if in_url.get("stream") or body.get("stream") else request


def unsendable(error: Exception) -> PromptError:
    if "recursion" in str(error).lower():
        return PromptError("the prompt contains itself, or is nested too deeply")
    return PromptError(f"the prompt cannot be sent as UTF-8 JSON: {error}")


def _plain(path: str) -> str:
    return unquote(path.partition("?")[0]).rstrip("/")
