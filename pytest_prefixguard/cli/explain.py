import sys
from collections.abc import Iterator

import click

from pytest_prefixguard.config import ConfigError, unknown


@click.command()
@click.argument("name", required=False)
def explain(name: str | None) -> None:
    """Explain a lint rule, a fault, a cause or a mutation. Without NAME, list them all."""
    if name is None:
        click.echo("\n".join(_listing()))
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(_page(name)))
    else:
        click.echo(_page(name), nl=False)


def _page(name: str) -> str:
    if name.upper().startswith("PG"):
        from pytest_prefixguard.lint.rules import RULES

        if rule := RULES.get(name.upper()):
            return rule.page
        raise ConfigError(unknown("code", name, RULES))

    from pytest_prefixguard.manual.topics import SUMMARIES, page_of

    if page := page_of(name.lower().removeprefix("prefix")):  # as in PrefixUnchecked
        return page
    raise ConfigError(unknown("name", name, {each for kind in SUMMARIES.values() for each in kind}))


def _listing() -> Iterator[str]:
    from pytest_prefixguard.lint.rules import RULES
    from pytest_prefixguard.manual.topics import SUMMARIES

    rules = {rule.code: rule.name for rule in RULES.values()}
    for kind, summaries in {"Lint rules": rules, **SUMMARIES}.items():
        yield f"{kind}:"
        width = max(map(len, summaries))
        for name, summary in summaries.items():
            yield f"  {name:{width}}  {summary.partition('. ')[0].removesuffix('.')}"
        yield ""
    yield "Run `prefixguard explain NAME` to read about one."
