from importlib import import_module
from pathlib import Path

import click

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint import formats


def _split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--output-format", type=click.Choice(formats.NAMES), default="full", show_default=True
)
@click.option("--select", multiple=True, callback=_split, metavar="CODES", help="Only these rules.")
@click.option("--ignore", multiple=True, callback=_split, metavar="CODES", help="Not these rules.")
@click.option(
    "--exclude", multiple=True, callback=_split, metavar="PATTERNS", help="Leave these paths out."
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
def lint(
    paths: tuple[Path, ...],
    output_format: str,
    no_cache: bool,
    **flags: list[str],
) -> None:
    """Follow volatile values into system prompts and tools.

    Exits 0 when PATHS (default: the working directory) are clean, 1 on findings, 2 on a wrong call.
    """
    from pytest_prefixguard.lint import run
    from pytest_prefixguard.lint.settings import load_settings

    paths = paths or (Path(),)
    settings = load_settings(paths[0].absolute(), **flags)
    project = run.read_project(paths, settings)
    if not project.files:
        raise ConfigError(f"no Python files in {', '.join(map(str, paths))}")
    findings = run.lint(project, settings, use_cache=not no_cache)
    import_module(f"{formats.__name__}.{output_format}").write(findings)
    raise SystemExit(1 if findings else 0)
