import sys

import click

from pytest_prefixguard.config import ConfigError, unknown


@click.command()
@click.argument("code", required=False)
def explain(code: str | None) -> None:
    """Print a rule's page, or list the rules."""
    from pytest_prefixguard.lint.rules import RULES

    if code is None:
        click.echo("\n".join(f"{rule.code}  {rule.name}" for rule in RULES.values()))
    elif (rule := RULES.get(code.upper())) is None:
        raise ConfigError(unknown("code", code, RULES))
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(rule.page))
    else:
        click.echo(rule.page, nl=False)
