"""What the commands that read logs share."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from pytest_prefixguard.cli._output import output_option
from pytest_prefixguard.outputs import PAGE

if TYPE_CHECKING:
    from pytest_prefixguard.logs.entry import Entry, Reading
    from pytest_prefixguard.logs.wording import Table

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


def start_reading(api: str | None) -> "Reading":
    from pytest_prefixguard.logs.entry import Reading

    return Reading(api, warn=lambda text: click.echo(f"warning: {text}", err=True))


def entries(files: Sequence[str], reading: "Reading") -> Iterator["Entry"]:
    """With a progress bar, on a terminal."""
    from pytest_prefixguard.logs.files import files_under, read_logs

    if not sys.stderr.isatty():
        yield from read_logs(files, reading)
        return
    from rich.console import Console
    from rich.progress import Progress

    size = sum(os.path.getsize(name) for name, _ in files_under(files) if os.path.isfile(name))
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading", total=size or None)
        yield from read_logs(files, reading, lambda count: progress.advance(task, count))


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
