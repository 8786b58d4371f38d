"""Prices in US dollars for a million tokens: the user's, or else those of genai-prices."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pytest_prefixguard.config import ConfigError, find_pyproject, read_settings
from pytest_prefixguard.providers import Usage

_SAMPLE = 1000  # tokens; few enough to stay in a model's first tier


class Billing(NamedTuple):
    """What decides a request's price, besides its size and its date."""

    model: str = ""
    """As the response names it, where that differs from the request's name."""
    provider: str | None = None
    """An id of genai-prices."""
    context: tuple[tuple[str, str], ...] = ()
    """Such as the service tier and the speed."""


class Price(NamedTuple):
    input: float
    output: float
    read: float
    write: float

    def of(self, *, read: float = 0, written: float = 0, output: float = 0) -> float:
        return (read * self.read + written * self.write + output * self.output) / 1e6

    def of_input(self, usage: Usage) -> float:
        return self.of(read=usage.read, written=usage.written) + usage.uncached * self.input / 1e6

    def of_miss(self, tokens: int, rewritten: int) -> float:
        """The extra cost of tokens that could have been read. Some of them were cache writes."""
        paid = rewritten * self.write + (tokens - rewritten) * self.input
        return (paid - tokens * self.read) / 1e6


class Prices:
    def __init__(self, flags: Iterable[str] = ()) -> None:
        """A flag is `MODEL=INPUT,OUTPUT[,READ[,WRITE]]`, and beats the configured price."""
        table = read_settings(find_pyproject(Path.cwd())).get("prices", {})
        if not isinstance(table, dict):
            raise ConfigError("prices must be a table with an entry for each model")
        for flag in flags:
            model, _, numbers = flag.rpartition("=")
            with suppress(ValueError):
                table[model] = None
                table[model] = dict(
                    zip(Price._fields, map(float, numbers.split(",")), strict=False)
                )
        self._known: dict[str, Price | None] = {m: _given(m, entry) for m, entry in table.items()}

    def of_request(
        self, model: str, usage: Usage, time: float | None, billing: Billing
    ) -> Price | None:
        return self.of(model) or self.of(billing.model)

    def of(self, model: str) -> Price | None:
        """An unknown model has no price, which is not a price of zero."""
        if model not in self._known:
            self._known[model] = _published(model)
        return self._known[model]


def _given(model: str, entry: Any) -> Price:
    is_price = isinstance(entry, Mapping) and {"input", "output"} <= entry.keys() <= {
        *Price._fields
    }
    if not (model and is_price) or not all(
        type(number) in (int, float) and 0 <= number < math.inf for number in entry.values()
    ):
        raise ConfigError(
            f"the price of {model!r} needs numbers for input and output, and may have read and "
            "write, as in --price my-model=3,15,0.3,3.75"
        )
    return Price(**{"read": entry["input"] / 10, "write": entry["input"], **entry})


def _published(model: str) -> Price | None:
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    def each(name: str, **tokens: int) -> float:
        return float(calc_price(Tokens(**tokens), name).total_price) * 1e6 / _SAMPLE

    # Gateways and Bedrock put their own words around a model's name.
    bare = re.sub(r"^(.*/)?(\w+\.)*(?=[a-z])|-v\d+(:\d+)?$|@\d+$", "", model)
    for name in dict.fromkeys((model, bare)) if model else ():
        with suppress(LookupError, ValueError):
            price = Price(
                each(name, input_tokens=_SAMPLE),
                each(name, output_tokens=_SAMPLE),
                each(name, input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
                each(name, input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
            )
            return price if price.input else None
    return None
