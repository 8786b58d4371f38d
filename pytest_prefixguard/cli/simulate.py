from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from pytest_prefixguard.cli import _logs
from pytest_prefixguard.cli._output import Command
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.cost import editing as editing_model
from pytest_prefixguard.cost import ephemeral as ephemeral_model
from pytest_prefixguard.cost.prices import Price, Prices

_MOST_TURNS = 2000
_COUNTS = ("messages", "turns")
_PRICING = {"input_price": 3.0, "output_price": 15.0, "cache_discount": 10.0}
_SYNTHETIC = {"turns": 100, "system_tokens": 10_000, "tool_result_tokens": 3000}


def _numbers(defaults: Mapping[str, float]) -> Callable[[Command], Command]:
    """A flag for each of the defaults."""

    def decorate(command: Command) -> Command:
        for name, default in reversed(list(defaults.items())):
            kind: Any = click.IntRange(1, _MOST_TURNS) if name in _COUNTS else click.IntRange(0)
            if isinstance(default, float):
                kind = click.FloatRange(0, 1e9, min_open=name == "cache_discount")
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, type=kind, default=default, show_default=True)(command)
        return command

    return decorate


_model = click.option("--model", help="Use this model's real prices, its write premium included.")


def _price(options: dict[str, Any]) -> Price:
    model, prices = options.pop("model"), Prices(options.pop("prices"))
    given, output, discount = map(options.pop, _PRICING)
    if model is None:
        return Price(given, output, given / discount, given, given)
    if (price := prices.of(model)) is None:
        raise ConfigError(f"{model} has no known price; give one with --price")
    return price


@click.group()
def simulate() -> None:
    """Compare what ways of handling context would cost."""


@simulate.command()
@_numbers({**ephemeral_model.Workload._field_defaults, **_PRICING})
@_model
@_logs.price
@_logs.output_format
@_logs.html
def ephemeral(output_format: str, html: Path | None, **options: Any) -> None:
    """Injecting context and dropping it again, against a history that only grows."""
    price = _price(options)
    work = ephemeral_model.Workload(**options)
    series = {
        "append-only": ephemeral_model.append_only(work, price),
        "ephemeral": ephemeral_model.ephemeral(work, price),
    }
    kept, dropped = (round(costs[-1], 9) for costs in series.values())
    lines = [f"append-only  ${kept:,.5f}", f"ephemeral    ${dropped:,.5f}"]
    if kept:
        direction = "more" if dropped >= kept else "less"
        lines.append(f"Ephemeral context costs {abs(dropped / kept - 1):.1%} {direction}.")
    if html:
        from pytest_prefixguard.logs import page

        charts = {"Dollars spent": page.curves("message", "US dollars", series)}
        page.write_page(html, "Ephemeral against append-only context", charts, lead=lines)
    if output_format == "json":
        _logs.show_json({"append_only_usd": kept, "ephemeral_usd": dropped})
    else:
        click.echo("\n".join(lines))


@simulate.command()
@click.argument("log", required=False)
@_numbers({**editing_model.Limits._field_defaults, **_SYNTHETIC, **_PRICING})
@_model
@_logs.price
@_logs.api
@_logs.output_format
@_logs.html
def editing(
    log: str | None, api: str | None, output_format: str, html: Path | None, **options: Any
) -> None:
    """Policies for clearing and compacting history, on LOG or on a synthetic conversation."""
    from pytest_prefixguard.logs import wording
    from pytest_prefixguard.logs.talks import talks_in

    price, talks = _price(options), [editing_model.synthetic(*map(options.pop, _SYNTHETIC))]
    if log and not (talks := talks_in(_logs.entries([log], _logs.start_reading(api)))):
        raise ConfigError(f"{log} has no request bodies to replay")
    outcomes = editing_model.compare(talks, editing_model.Limits(**options), price)
    cheapest = min(outcomes, key=lambda outcome: outcome.usd).name
    rows = [
        [
            o.name,
            f"{sum(o.tokens_per_turn):,}",
            f"{max(o.tokens_per_turn):,}",
            f"{o.breaks:,}",
            wording.dollars(o.usd),
        ]
        for o in outcomes
    ]
    table = wording.Table(
        "Policies", ["Policy", "Input tokens", "Largest request", "Breaks", "Cost"], rows
    )
    lead = f"The cheapest is {cheapest}. Tokens are estimates."
    if html:
        from pytest_prefixguard.logs import page

        series = {outcome.name: outcome.tokens_per_turn for outcome in outcomes}
        charts = {"Input tokens per turn": page.curves("turn", "input tokens", series)}
        page.write_page(html, "Editing history", charts, lead=[lead], tables=[table])
    if output_format == "json":
        policies = [{**vars(o), "input_tokens": sum(o.tokens_per_turn)} for o in outcomes]
        _logs.show_json({"policies": policies, "cheapest": cheapest})
    else:
        click.echo(lead)
        _logs.show_table(table)
