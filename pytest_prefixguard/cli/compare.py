from pathlib import Path

import click

from pytest_prefixguard.cli import _logs

_REPORT = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("base", type=_REPORT)
@click.argument("head", type=_REPORT)
@click.option(
    "--requests-per-day",
    type=click.IntRange(0, 10**12),
    metavar="N",
    help="How often each prefix is sent. Without it, costs are for 1,000 requests.",
)
@click.option("--model", default="", help="Price the prefixes that name no model as this one.")
@_logs.price
def compare(
    base: Path, head: Path, requests_per_day: int | None, model: str, prices: tuple[str, ...]
) -> None:
    """Say in Markdown which prefixes a pull request changed, and what that costs.

    BASE and HEAD are files that `pytest --prefixguard-report` wrote, before and after the change.
    """
    from pytest_prefixguard.cost.compare import changes
    from pytest_prefixguard.cost.compare.markdown import markdown
    from pytest_prefixguard.cost.compare.reports import read_report
    from pytest_prefixguard.cost.prices import Prices

    comparison = changes.compare(read_report(base), read_report(head))
    click.echo(markdown(comparison, changes.Costs(Prices(prices), model), requests_per_day))
