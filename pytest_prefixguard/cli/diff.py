import click

from pytest_prefixguard.cli import _logs
from pytest_prefixguard.config import ConfigError


@click.command()
@click.argument("a")
@click.argument("b")
@_logs.output_format
@_logs.api
def diff(a: str, b: str, output_format: str, api: str | None) -> None:
    """Show where request B stops extending request A, and exit 1 if it does."""
    from pytest_prefixguard.cache import markers
    from pytest_prefixguard.cache.breaks import find_break
    from pytest_prefixguard.logs.analysis import explained

    reading, requests = _logs.start_reading(api), []
    for name in (a, b):
        found = [entry.request for entry in _logs.entries([name], reading) if entry.request]
        if len(found) != 1:
            raise ConfigError(f"{name} has {len(found)} requests, not one; `analyze` reads logs")
        requests += found
    before, after = requests
    fault = (
        find_break(before, after)
        or markers.refused(after)
        or markers.left_behind(before, after, moving=False)
    )
    miss = fault and explained(fault, after)
    if output_format == "json":
        cause, lost = (fault.cause, fault.tokens_lost) if fault else (None, 0)
        document = {"extends": not fault, "cause": cause, "tokens_lost": lost}
        _logs.show_json({**document, "difference": miss and miss._asdict()})
    elif fault and miss:
        click.echo(f"B does not extend A ({fault.cause}): {miss.where}")
        if miss.before is not None:
            click.echo(f"  - {miss.before}\n  + {miss.after}")
        click.echo(
            f"lost  about {fault.tokens_lost:,} of {before.prompt.tokens:,} tokens (estimated)"
        )
        click.echo(f"fix   {miss.advice}")
    else:
        click.echo("B extends A: all that A cached can be read.")
    raise SystemExit(1 if fault else 0)
