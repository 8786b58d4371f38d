"""The prices of a simulation, which may depend on a request's size."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pytest_prefixguard.cost.prices import Billing, Price, Prices
from pytest_prefixguard.providers import Usage


@dataclass(eq=False)
class Tariff:
    model: str | None
    """None for prices that were given as flags."""
    _price_at: Callable[[int], Price]
    used: dict[Price, None] = field(default_factory=dict)

    @classmethod
    def flat(cls, fresh: float, output: float, discount: float) -> "Tariff":
        price = Price(fresh, output, fresh / discount, fresh, fresh)
        return cls(None, lambda size: price)

    @classmethod
    def of_model(
        cls,
        prices: Prices,
        model: str,
        billing: Billing,
        time: float | None = None,
        *,
        for_an_hour: bool = False,
    ) -> "Tariff | None":
        if not (least := prices.of_request(model, Usage(0), time, billing)):
            return None

        def price_at(size: int) -> Price:
            price = prices.of_request(model, Usage(size), time, billing) or least
            return price._replace(write=price.write_1h) if for_an_hour else price

        return cls(model, price_at)

    def at(self, size: int) -> Price:
        """The price of a request with that many input tokens."""
        price = self._price_at(size)
        self.used[price] = None
        return price

    def rates(self) -> list[dict[str, Any]]:
        """Those that were used, the cheapest first."""
        return [
            {"model": self.model, "input": fresh, "output": output, "read": read, "write": write}
            for fresh, output, read, write, _ in sorted(self.used)
        ]
