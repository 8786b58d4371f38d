"""What the commands that read logs share."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from pytest_prefixguard.cli._output import output_option
from pytest_prefixguard.outputs import PAGE

if TYPE_CHECKING:
    from pytest_prefixguard.logs.entry import Entry, ReadContext
    from pytest_prefixguard.logs.wording import Table

_SECONDS_BETWEEN_LINES = 20
_APIS = ["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"]

output_format = click.option(
    "--output-format", type=click.Choice(["text", "json"]), default="text", show_default=True
)
api = click.option(
    "--api", type=click.Choice(_APIS), help="The API of bodies that come without a URL."
)
price = click.option(
    "--price",
    "prices",
    multiple=True,
    metavar="MODEL=IN,OUT[,READ[,WRITE[,WRITE_1H]]]",
    help="Dollars for a million tokens, in place of the published price.",
)
html = output_option("--html", PAGE, "Also write a page with charts.")


def start_reading(api: str | None) -> "ReadContext":
    from pytest_prefixguard.logs.entry import ReadContext

    return ReadContext(api, warn=lambda text: click.echo(f"warning: {text}", err=True))


def entries(files: Sequence[str], reading: "ReadContext") -> Iterator["Entry"]:
    """In time order, with a progress bar on a terminal, and a rare line elsewhere."""
    from pytest_prefixguard.logs.files import read_logs

    if not sys.stderr.isatty():
        yield from read_logs(files, reading, _progress_lines())
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Sorting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total or None)

        yield from read_logs(files, reading, show)


def _progress_lines() -> Callable[[str, int, int], None]:
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN_LINES
            amount = f"{done / total:.0%}" if total else f"{done / 1e6:,.0f} MB"
            click.echo(f"{stage} the log: {amount}", err=True)

    return show


def show_json(document: dict[str, Any]) -> None:
    import orjson

    click.echo(orjson.dumps({"version": 1, **document}, option=orjson.OPT_INDENT_2))


def show_table(table: "Table") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if table.rows:
        drawn = Table(box=None, pad_edge=False, header_style="bold")
        for heading in table.headings:
            drawn.add_column(heading, overflow="fold", no_wrap=heading != table.headings[-1])
        for row in table.rows:
            drawn.add_row(*map(Text, row))
        click.echo()
        Console(width=None if sys.stdout.isatty() else 160).print(drawn)
