from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pytest_prefixguard.cache.replay import lifetime_at
from pytest_prefixguard.cli import _logs
from pytest_prefixguard.cli._output import Command
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.cost import editing as editing_model
from pytest_prefixguard.cost import ephemeral as ephemeral_model
from pytest_prefixguard.cost import wins
from pytest_prefixguard.cost.prices import Billing, Prices
from pytest_prefixguard.cost.tariff import Tariff
from pytest_prefixguard.providers.cache_rules import LIFETIMES

if TYPE_CHECKING:
    from pytest_prefixguard.logs.entry import Entry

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


class _Pricing:
    """Takes the options that set prices."""

    def __init__(self, options: dict[str, Any]) -> None:
        model, self._prices = options.pop("model"), Prices(options.pop("prices"))
        sources = map(click.get_current_context().get_parameter_source, _PRICING)
        self._is_given = bool(model) or ParameterSource.COMMANDLINE in sources
        tariff: Tariff | None = Tariff.flat(*map(options.pop, _PRICING))
        if model is not None:
            tariff = Tariff.of_model(self._prices, model, Billing())
        if tariff is None:
            raise ConfigError(f"{model} has no known price; give one with --price")
        self.tariff = tariff
        self.unpriced: dict[str, None] = {}

    def tariff_of(self, entry: "Entry") -> Tariff:
        """That of the log's own model, unless a flag says otherwise."""
        if self._is_given or not entry.request:
            return self.tariff
        for_an_hour = (
            lifetime_at(entry.request, len(entry.request.prompt.blocks) - 1) >= LIFETIMES["1h"]
        )
        own = Tariff.of_model(
            self._prices, entry.model, entry.billing, entry.time, for_an_hour=for_an_hour
        )
        if own is None:
            self.unpriced[entry.model] = None
        return own or self.tariff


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
    tariff = _Pricing(options).tariff
    work = ephemeral_model.Workload(**options)
    series = {
        "append-only": ephemeral_model.append_only(work, tariff),
        "ephemeral": ephemeral_model.ephemeral(work, tariff),
    }
    kept, dropped = (round(costs[-1], 9) for costs in series.values())
    lines = [f"append-only  ${kept:,.5f}", f"ephemeral    ${dropped:,.5f}"]
    if kept:
        direction = "more" if dropped >= kept else "less"
        lines.append(f"Ephemeral context costs {abs(dropped / kept - 1):.1%} {direction}.")
    rates, win = wins.rates_used([tariff]), wins.winner(series)
    longest = work._replace(messages=_MOST_TURNS)
    long_run = {
        "append-only": ephemeral_model.append_only(longest, tariff),
        "ephemeral": ephemeral_model.ephemeral(longest, tariff),
    }
    in_the_end, later = wins.winner(long_run), None
    verdict = len(lines)
    lines.append(win.sentence("message") if win else "Neither is cheaper.")
    if in_the_end and in_the_end.from_turn > work.messages:
        later = {name: usd[: 3 * in_the_end.from_turn] for name, usd in long_run.items()}
        lines.append(
            f"In a longer conversation, {in_the_end.policy} wins from message "
            f"{in_the_end.from_turn:,} (tried up to {_MOST_TURNS:,})."
        )
    lines += map(wins.rate_line, rates)
    if html:
        from pytest_prefixguard.logs.page.simulation import write_simulation

        title = "Ephemeral against append-only context"
        write_simulation(
            html, title, lines[verdict:], step="message", spent=series, spent_later=later
        )
    if output_format == "json":
        _logs.show_json(
            {
                "append_only_usd": kept,
                "ephemeral_usd": dropped,
                "usd_by_message": series,
                "winner": win and win._asdict(),
                "long_run_winner": in_the_end
                and {"policy": in_the_end.policy, "from_turn": in_the_end.from_turn},
                "prices": rates,
            }
        )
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
    from pytest_prefixguard.logs.conversation_sizes import conversations_in

    pricing = _Pricing(options)
    turns, system, result = map(options.pop, _SYNTHETIC)
    conversations = [editing_model.synthetic(turns, system, result, pricing.tariff)]
    if log:
        entries = _logs.entries([log], _logs.start_reading(api))
        conversations = conversations_in(entries, pricing.tariff_of)
    if not conversations:
        raise ConfigError(f"{log} has no request bodies to replay")
    outcomes = editing_model.compare(conversations, editing_model.Limits(**options))
    cheapest = min(outcomes, key=lambda outcome: outcome.usd).name
    costs = {outcome.name: outcome.usd_by_turn for outcome in outcomes}
    wins_from = {name: wins.wins_from(own, costs["append-only"]) for name, own in costs.items()}
    rates = wins.rates_used(conversation.tariff for conversation in conversations)
    win = wins.over_append_only(costs, cheapest)
    rows = [
        [
            o.name,
            f"{sum(o.tokens_per_turn):,}",
            f"{max(o.tokens_per_turn):,}",
            f"{o.breaks:,}",
            wording.dollars(o.usd),
            f"turn {wins_from[o.name]:,}" if wins_from[o.name] else "",
        ]
        for o in outcomes
    ]
    table = wording.Table(
        "Policies",
        ["Policy", "Input tokens", "Largest request", "Breaks", "Cost", "Beats append-only from"],
        rows,
    )
    lead = [
        f"The cheapest is {cheapest}. Tokens are estimates.",
        win.sentence("turn") if win else "No policy changes the cost of these conversations.",
        *map(wins.rate_line, rates),
        *map(wins.unpriced_line, pricing.unpriced),
    ]
    if html:
        from pytest_prefixguard.logs.page.simulation import write_simulation

        longest = max(conversations, key=lambda conversation: len(conversation.turns))
        alone = editing_model.compare([longest], editing_model.Limits(**options))
        tokens = {outcome.name: outcome.tokens_per_turn for outcome in alone}
        lines = [*lead[1:], lead[0]]
        write_simulation(
            html, "Editing history", lines, step="turn", table=table, spent=costs, tokens=tokens
        )
    if output_format == "json":
        policies = [
            {
                **vars(o),
                "input_tokens": sum(o.tokens_per_turn),
                "beats_append_only_from": wins_from[o.name],
            }
            for o in outcomes
        ]
        _logs.show_json(
            {
                "policies": policies,
                "cheapest": cheapest,
                "winner": win and win._asdict(),
                "prices": rates,
                "unpriced_models": list(pricing.unpriced),
            }
        )
    else:
        click.echo("\n".join(lead))
        _logs.show_table(table)
