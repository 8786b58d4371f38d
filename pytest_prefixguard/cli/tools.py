import click

from pytest_prefixguard.cli import _logs


@click.command()
@click.argument("files", nargs=-1, required=True)
@_logs.output_format
@_logs.price
@_logs.api
def tools(
    files: tuple[str, ...], output_format: str, prices: tuple[str, ...], api: str | None
) -> None:
    """Set what each tool's definition costs against how often it is called."""
    from pytest_prefixguard.cost.prices import Prices
    from pytest_prefixguard.logs import wording
    from pytest_prefixguard.logs.conversations import Conversations
    from pytest_prefixguard.logs.tool_audit import ToolAudit

    audit, conversations, known = ToolAudit(), Conversations(), Prices(prices)
    for entry in _logs.entries(files, _logs.start_reading(api)):
        audit.add(entry, conversations.of(entry))
    found = audit.tools()
    saved = wording.saving(audit, found, known)
    if output_format == "json":
        _logs.show_json({"tools": [tool._asdict() for tool in found], "saving": saved})
    elif found:
        click.echo(wording.saving_line(found, saved))
        _logs.show_table(wording.tools_table(found))
    else:
        click.echo("The log defines no tools, or has no request bodies.")
