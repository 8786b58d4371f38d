"""The `prefixguard` command. Each module here is one subcommand, and imports its work lazily."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from pytest_prefixguard.config import ConfigError


class WrongCall(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name[:-3] for name in os.listdir(__path__[0]) if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise WrongCall(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise WrongCall(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pytest-prefixguard", prog_name="prefixguard")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Find what breaks an LLM agent's prompt cache."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


def run() -> None:
    """The installed script."""
    gc.set_threshold(100_000)  # little here is garbage, and less of it is in cycles
    if sys.argv[1:2] == ["lint"]:
        gc.disable()  # the linter frees next to nothing, so a collection would only cost time
    try:
        # On Windows, click expands wildcards and variables, which would alter a user's turns.
        main(windows_expand_args=sys.argv[1:2] != ["run"])
    finally:
        gc.freeze()  # spares the exit a walk over all that was built
