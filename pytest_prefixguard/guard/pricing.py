"""Dollars for the plugin's messages and reports. The price list is loaded on first use."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pytest_prefixguard.cache.miss import Miss
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.cost.prices import Billing, Price, Prices, billing_asked_by
from pytest_prefixguard.providers import Request, Usage

Bill = Mapping[str, Any]
"""What prices a request, as plain data that xdist can carry."""


def bill_of(request: Request, usage: Usage) -> Bill:
    context = dict(billing_asked_by(request).context)
    return {"model": request.model, "context": context, "usage": list(usage)}


def loss_of(miss: Miss) -> dict[str, Any]:
    if not miss.requests:
        return {"tokens_lost": miss.tokens_lost}
    bill = bill_of(miss.requests[-1], miss.usage)
    return {"tokens_lost": miss.tokens_lost, "model": bill["model"] or None, "bill": bill}


def cost_of_loss(loss: Mapping[str, Any], folder: Path | None = None) -> float | None:
    """The user's own prices are those of the folder, which is by default the current one."""
    tokens, bill = loss.get("tokens_lost"), loss.get("bill")
    if not (tokens and bill and (price := _price_of(bill, folder))):
        return None
    return round(price.of_miss(tokens, Usage(*bill["usage"])), 6)


def cost_of_input(prefix: Mapping[str, Any]) -> float | None:
    total = 0.0
    for bill in prefix["bills"]:
        if not (price := _price_of(bill)):
            return None
        total += price.of_input(Usage(*bill["usage"]))
    return round(total, 6)


@cache
def _prices(folder: Path) -> Prices:
    return Prices(folder=folder)


def _price_of(bill: Bill, folder: Path | None = None) -> Price | None:
    usage, billing = Usage(*bill["usage"]), Billing(context=tuple(bill["context"].items()))
    try:
        return _prices(folder or Path.cwd()).of_request(bill["model"], usage, None, billing)
    except ConfigError:  # the log tools report a bad price; a verdict stands without one
        return None


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}" if usd >= 0.001 else f"${usd:.6f}"
