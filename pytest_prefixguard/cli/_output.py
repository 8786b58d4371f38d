"""Options that name a file to write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from pytest_prefixguard.outputs import Output

Command = TypeVar("Command", bound=Callable[..., Any])


def output_option(flag: str, output: Output, purpose: str) -> Callable[[Command], Command]:
    """An option that refuses a file of the user's, before the command does any work."""

    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path:
            output.check(path)
        return path

    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option(flag, type=kind, callback=check, help=purpose)
