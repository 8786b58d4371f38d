"""The prices that are bundled with genai-prices. Nothing is fetched from the network."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

_ON_BEDROCK = re.compile(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai)\.")
# Gateways and clouds put their own words around a model's name.
_AROUND_THE_NAME = re.compile(r"^(.*/)?([a-z-]+\.)*(?=[a-z])|-v\d+(:\d+)?$|@\d+$")

Rates = tuple[float, float, float, float, float]
"""For input, output, reads, writes and one-hour writes."""


class Listing(NamedTuple):
    """Where genai-prices has a model."""

    name: str
    provider: str | None


@lru_cache(maxsize=1024)
def listing_of(asked: str, answered: str, provider: str | None) -> Listing | None:
    """Find a model by its names in the request and in the response."""
    from genai_prices import Usage, calc_price

    for listing in _listings(asked, answered, provider):
        with suppress(LookupError, ValueError):
            calc_price(Usage(), listing.name, provider_id=listing.provider)
            return listing
    return None


def _listings(asked: str, answered: str, provider: str | None) -> Iterator[Listing]:
    """Find the model's prices.

    The provider's own price comes first, and the list price of the model's maker last.
    """
    # Only the request's name tells a regional profile, which costs more, from a global one.
    if _ON_BEDROCK.match(profile := asked.rpartition("/")[2]):
        yield Listing(profile, "aws")
    # The request may name an alias or a deployment, so the response's name is the surer one.
    names = [name for name in (answered, asked) if name]
    for name in names:
        if provider:
            yield from (Listing(name, provider), Listing(name.partition("/")[2] or name, provider))
    for name in names:
        if "/" in name:
            yield Listing(name, "litellm")  # which reads the provider from the name
        yield from (Listing(name, None), Listing(_AROUND_THE_NAME.sub("", name), None))


@lru_cache(maxsize=4096)
def tiers_of(
    listing: Listing, time: float, context: tuple[tuple[str, str], ...]
) -> list[tuple[int, Rates]]:
    """The rates for requests of more than so many input tokens, the largest requests first."""
    from genai_prices import Usage, calc_price

    listed = calc_price(
        Usage(),
        listing.name,
        provider_id=listing.provider,
        genai_request_timestamp=datetime.fromtimestamp(time, UTC),
        price_context=dict(context),
    ).model_price
    if not listed.input_mtok:
        return []
    read = listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok
    write = listed.input_mtok if listed.cache_write_mtok is None else listed.cache_write_mtok
    kinds = listed.input_mtok, listed.output_mtok, read, write, listed.cache_write_1h_mtok or write
    starts = {-1, *(tier.start for kind in kinds for tier in getattr(kind, "tiers", ()))}
    return [(start, _rates_above(start, kinds)) for start in sorted(starts, reverse=True)]


def _rates_above(start: int, kinds: tuple[Any, ...]) -> Rates:
    def rate(kind: Any) -> float:
        reached = [tier.price for tier in getattr(kind, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(kind, "base", kind) or 0)

    fresh, output, read, write, write_1h = map(rate, kinds)
    return fresh, output, read, write, write_1h
