import click

from pytest_prefixguard.cli import _logs
from pytest_prefixguard.config import ConfigError


@click.command()
@click.argument("a")
@click.argument("b")
@_logs.output_format
@_logs.price
@_logs.api
def diff(a: str, b: str, output_format: str, prices: tuple[str, ...], api: str | None) -> None:
    """Show where request B stops extending request A, and exit 1 if it does."""
    from pytest_prefixguard.cache.judge import judge_pair
    from pytest_prefixguard.cost.prices import Prices
    from pytest_prefixguard.logs.rows import explained
    from pytest_prefixguard.prefix.cause import BREAKS

    reading, entries = _logs.start_reading(api), []
    for name in (a, b):
        found = [entry for entry in _logs.entries([name], reading) if entry.request]
        if len(found) != 1:
            raise ConfigError(f"{name} has {len(found)} requests, not one; `analyze` reads logs")
        entries += found
    before, after = (entry.request for entry in entries)
    assert before
    assert after
    fault = judge_pair(before, after)
    fault = fault if fault and fault.cause in BREAKS else None
    usd, later = None, entries[-1]
    if fault and fault.tokens_lost:
        price = Prices(prices).of_request(later.model, fault.usage, later.time, later.billing)
        usd = price and round(price.of_miss(fault.tokens_lost, fault.usage), 6)
    miss = fault and explained(fault, after)
    if output_format == "json":
        cause, lost = (fault.cause, fault.tokens_lost) if fault else (None, 0)
        document = {
            "extends": not fault,
            "cause": cause,
            "tokens_lost": lost,
            "wasted_usd": usd if lost else 0,
        }
        _logs.show_json({**document, "difference": miss and miss._asdict()})
    elif fault and miss:
        click.echo(f"B does not extend A ({fault.cause}): {miss.where}")
        if miss.before is not None:
            click.echo(f"  - {miss.before}\n  + {miss.after}")
        lost_text = f"about {fault.tokens_lost:,} of {fault.tokens_repeated:,} tokens (estimated)"
        click.echo(f"lost  {lost_text}" + (f", ${usd:.4f}" if usd else ""))
        click.echo(f"fix   {miss.advice}")
    else:
        click.echo("B extends A: all that A cached can be read.")
    raise SystemExit(1 if fault else 0)
