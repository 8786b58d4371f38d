"""Dollars for the plugin's messages and reports. The price list is loaded on first use."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.cost.prices import Price, Prices


@cache
def _prices(folder: Path) -> Prices:
    return Prices()


def price_of(model: str | None) -> Price | None:
    try:
        return _prices(Path.cwd()).of(model) if model else None
    except ConfigError:  # the log tools report a bad price; a verdict stands without one
        return None


def cost_of_loss(loss: Mapping[str, Any]) -> float | None:
    """From a note with `model`, `tokens_lost` and `tokens_rewritten`."""
    price = price_of(loss.get("model")) if loss.get("tokens_lost") else None
    return price and round(price.of_miss(loss["tokens_lost"], loss["tokens_rewritten"]), 6)


def cost_of_input(prefix: Mapping[str, Any]) -> float | None:
    price = price_of(prefix["model"])
    uncached = prefix["input_tokens"] - prefix["read"] - prefix["written"]
    return (
        price
        and price.of(read=prefix["read"], written=prefix["written"]) + uncached * price.input / 1e6
    )


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}" if usd >= 0.001 else f"${usd:.6f}"
