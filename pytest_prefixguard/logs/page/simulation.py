"""The page of `simulate`: the verdict, the curves behind it, and what the policies are."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_prefixguard.logs.page import charts, write_page
from pytest_prefixguard.logs.wording import Table

_POLICIES = {
    "append-only": "The history only grows, so each request reads all of the last from the cache.",
    "ephemeral": "Context is injected for one message, and dropped with its tool calls afterwards.",
    "clear-each-turn": "On every turn, all but the newest tool results are replaced by a stub.",
    "clear-in-batches": "Old tool results are cleared together, once the request passes a limit.",
    "compact": "Once the request passes a limit, a summary replaces all but the newest messages.",
}

Curves = Mapping[str, Sequence[float]]


def write_simulation(
    path: Path,
    title: str,
    lines: Sequence[str],
    *,
    step: str,
    table: Table | None = None,
    spent: Curves | None = None,
    tokens: Curves | None = None,
    spent_later: Curves | None = None,
) -> None:
    """The first line is the verdict. `step` is what the curves count along, such as `turn`."""
    drawn = []
    if spent:
        caption = f"In all, by the end of each {step}. The lowest line wins."
        drawn.append(charts.curves(f"Dollars spent, by {step}", caption, spent, charts.money))
    if spent_later:
        caption = "The same costs, continued past the point where the lines cross."
        drawn.append(charts.curves("In a longer conversation", caption, spent_later, charts.money))
    if tokens:
        caption = "Of the longest conversation. Where a line drops, the history was edited."
        drawn.append(charts.curves(f"Input tokens, by {step}", caption, tokens, charts.quantity))
    costs = [[name, f"${usd[-1]:,.5f}"] for name, usd in (spent or {}).items()]
    verdict, _, margin = lines[0].partition(". ")
    write_page(
        path,
        "simulation.html",
        quotes_prompts=False,
        title=title,
        scope="a simulation",
        verdict=verdict,
        lines=filter(None, [margin, *lines[1:]]),
        charts=drawn,
        table=table or Table("Policies", ["Policy", "Cost"], costs),
        policies={name: _POLICIES[name] for name in spent or tokens or () if name in _POLICIES},
    )
