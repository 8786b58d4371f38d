"""Which policy wins a simulation: from which turn, by how much, and at which prices."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.cost.tariff import Tariff
from pytest_prefixguard.prefix.excerpt import excerpt

_ROUNDING = 1e-10  # dollars

Costs = Mapping[str, Sequence[float]]
"""For each policy, what a conversation of each length costs."""


class Win(NamedTuple):
    policy: str
    over: str
    from_turn: int
    saves_usd: float
    saves_share: float

    def sentence(self, turn: str) -> str:
        usd = f"${self.saves_usd:,.2f}" if self.saves_usd >= 1 else f"${self.saves_usd:.5f}"
        return (
            f"From {turn} {self.from_turn:,} on, {self.policy} is cheaper than {self.over}. "
            f"By the end it saves {usd} ({self.saves_share:.1%})."
        )


def wins_from(costs: Sequence[float], others: Sequence[float]) -> int | None:
    """The turn, counted from 1, from which the costs stay below the others to the end."""
    turn = len(costs)
    while turn and costs[turn - 1] < others[turn - 1] - _ROUNDING:
        turn -= 1
    return turn + 1 if turn < len(costs) else None


def winner(costs: Costs) -> Win | None:
    """The cheapest policy, against the next one that costs more. None if all cost the same."""
    first, *others = sorted(costs, key=lambda name: costs[name][-1])
    for other in others:
        if turn := wins_from(costs[first], costs[other]):
            saved = costs[other][-1] - costs[first][-1]
            return Win(first, other, turn, round(saved, 9), saved / costs[other][-1])
    return None


def over_append_only(costs: Costs, cheapest: str) -> Win | None:
    """Compare the cheapest policy with append-only, or with the runner-up if it is append-only."""
    pair = {name: costs[name] for name in (cheapest, "append-only")}
    return winner(pair if len(pair) > 1 else costs)


def rates_used(tariffs: Iterable[Tariff]) -> list[dict[str, Any]]:
    every = (rates for tariff in tariffs for rates in tariff.rates())
    return list({tuple(rates.values()): rates for rates in every}.values())


def rate_line(rates: Mapping[str, Any]) -> str:
    whose = f" of {excerpt(rates['model'])}" if rates["model"] else ""
    return (
        f"Prices{whose} for a million tokens: input ${rates['input']:g}, output "
        f"${rates['output']:g}, cache read ${rates['read']:g}, cache write ${rates['write']:g}."
    )


def unpriced_line(model: str) -> str:
    name = excerpt(model) or "An unnamed model"
    return f"{name} has no known price, so the default prices stand in; give one with --price."
