"""Who bills a logged request, and at which rate."""

import re
from functools import lru_cache

from pytest_prefixguard.cost.prices import Billing
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.responses import model_of, tiers_of

# The names that LiteLLM, LangChain and OpenTelemetry use, where genai-prices has another.
_ALIASES = {"bedrock": "aws", "azure": "azure", "vertex": "google", "gcp": "google"}
_PATHS = {"/openai/deployments/": "azure", "/publishers/": "google"}


def billing_of(
    model: str, events: list[Json], body: object = None, url: object = None, provider: object = None
) -> Billing:
    """Work out who bills a request. The URL is trusted over `provider`, the log's name for it."""
    answered_by = model_of(events)
    return Billing(
        answered_by if answered_by != model else "",
        (_provider_at(str(url)) if url else None) or provider_named(str(provider or "")),
        tiers_of(events, body),
    )


@lru_cache(256)
def _provider_at(url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    by_host = (each.id for each in get_snapshot().providers if re.match(each.api_pattern, url))
    by_path = (provider for part, provider in _PATHS.items() if part in url)
    return next(by_host, None) or next(by_path, None)


@lru_cache(256)
def provider_named(name: str) -> str | None:
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    name = next((alias for word, alias in _ALIASES.items() if word in name.lower()), name)
    found = find_provider_by_id(get_snapshot().providers, name) if name else None
    return found.id if found else None
