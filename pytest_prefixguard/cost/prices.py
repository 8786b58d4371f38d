"""Prices in US dollars for a million tokens: the user's, or else those of genai-prices."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from time import time as now
from typing import Any, NamedTuple

from pytest_prefixguard.config import ConfigError, find_pyproject, read_settings
from pytest_prefixguard.cost.published import listing_of, tiers_of
from pytest_prefixguard.prefix import Section
from pytest_prefixguard.providers import Request, Usage

HOUR_PREMIUM = 2
"""A write for an hour usually costs this many times the input price."""
_STEADY_SECONDS = 900  # prices change with the date, and off-peak ones on a quarter of an hour
_PRICED_PARAMS = ("service_tier", "speed")


class Billing(NamedTuple):
    """What decides a request's price, besides its size and its date."""

    model: str = ""
    """As the response names it, where that differs from the request's name."""
    provider: str | None = None
    """An id of genai-prices."""
    context: tuple[tuple[str, str], ...] = ()
    """Such as the service tier and the speed."""


def billing_asked_by(request: Request) -> Billing:
    """For a request whose response is not known."""
    params = (block for block in request.prompt.blocks if block.section < Section.SYSTEM)
    asked = ((block.label, block.text.strip('"')) for block in params)
    return Billing(context=tuple(pair for pair in asked if pair[0] in _PRICED_PARAMS))


class Price(NamedTuple):
    input: float
    output: float
    read: float
    write: float
    write_1h: float

    def of(self, *, read: float = 0, written: float = 0, output: float = 0) -> float:
        return (read * self.read + written * self.write + output * self.output) / 1e6

    def of_input(self, usage: Usage) -> float:
        fresh = usage.uncached * self.input + usage.written_1h * (self.write_1h - self.write)
        return self.of(read=usage.read, written=usage.written) + fresh / 1e6

    def of_miss(self, tokens: int, usage: Usage) -> float:
        """The extra cost of tokens that a request with this usage could have read.

        They follow what it did read: first its one-hour writes, then its other writes, and then
        its plain input.
        """
        written, written_1h = min(tokens, usage.written), min(tokens, usage.written_1h)
        paid = self.of_input(Usage(tokens, written=written, written_1h=written_1h))
        return paid - self.of(read=tokens)


class Prices:
    def __init__(self, flags: Iterable[str] = (), folder: Path | None = None) -> None:
        """A flag is `MODEL=INPUT,OUTPUT[,READ[,WRITE[,WRITE_1H]]]`, and beats the settings."""
        table = read_settings(find_pyproject(folder or Path.cwd())).get("prices", {})
        if not isinstance(table, dict):
            raise ConfigError("prices must be a table with an entry for each model")
        for flag in flags:
            model, _, numbers = flag.rpartition("=")
            with suppress(ValueError):
                table[model] = None
                table[model] = dict(
                    zip(Price._fields, map(float, numbers.split(",")), strict=False)
                )
        self._own = {model: _given(model, entry) for model, entry in table.items()}
        self._now = now()

    def of_request(
        self, model: str, usage: Usage, time: float | None, billing: Billing
    ) -> Price | None:
        """The rates of one request. An unknown model has no price, which is not a price of zero."""
        if own := self._own.get(model) or self._own.get(billing.model):
            return own
        if not (listing := listing_of(model, billing.model, billing.provider)):
            return None
        time = self._now if time is None else time
        for start, rates in tiers_of(listing, time - time % _STEADY_SECONDS, billing.context):
            if usage.input_tokens > start:
                return Price(*rates)
        return None

    def of(self, model: str) -> Price | None:
        """Today's rates for a short request."""
        return self.of_request(model, Usage(0), None, Billing())


def _given(model: str, entry: Any) -> Price:
    is_price = isinstance(entry, Mapping) and {"input", "output"} <= entry.keys() <= {
        *Price._fields
    }
    if not (model and is_price) or not all(
        type(number) in (int, float) and 0 <= number < math.inf for number in entry.values()
    ):
        raise ConfigError(
            f"the price of {model!r} needs numbers for input and output, and may have read, "
            "write and write_1h, as in --price my-model=3,15,0.3,3.75,6"
        )
    fresh, write = entry["input"], entry.get("write", entry["input"])
    write_1h = max(write, HOUR_PREMIUM * fresh) if write > fresh else write
    return Price(**{"read": fresh / 10, "write": write, "write_1h": write_1h, **entry})
