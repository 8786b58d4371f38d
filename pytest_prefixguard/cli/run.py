import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from pytest_prefixguard import terms
from pytest_prefixguard.option_table import OPTIONS, SESSION_KEYS


def _flag(name: str) -> str:
    return name.replace("_", "-")


def _tool_call(given: str) -> tuple[str, Any]:
    name, has_arguments, text = given.partition("=")
    if not has_arguments:
        return name, None
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(text), dict):
            return name, arguments
    raise click.BadParameter(f"""give the arguments as a JSON object: '{name}={{"key": 1}}'""")


def _plugin_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, option in reversed(OPTIONS.items()):
        if name in SESSION_KEYS:
            purpose = f"{option.help[0].upper()}{option.help[1:]}."
            command = click.option(
                f"--{_flag(name)}", multiple=True, metavar=option.metavar, help=purpose
            )(command)
    return command


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--say", multiple=True, metavar="TEXT", help="Write a user turn to standard input.")
@click.option(
    "--call",
    multiple=True,
    metavar="TOOL[=JSON]",
    callback=lambda context, parameter, given: list(map(_tool_call, given)),
    help="Have the model call it in each turn, with these arguments or made-up ones.",
)
@_plugin_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...], say: tuple[str, ...], call: list[object], **given: tuple[str, ...]
) -> None:
    """Check that a program keeps its prompt cache, without a test or an API key.

    COMMAND runs several times, in a copy of the project and against a fake provider. Exit 0 if its
    prefix is stable, 1 if it changes, and 2 if it could not be checked. --say and --call may be
    repeated.
    """
    flags = [f"--prefixguard-{_flag(name)}={value}" for name in given for value in given[name]]
    order = json.dumps({"words": command, "say": say, "call": call, "flags": flags})
    os.environ[terms.VARIABLE] = "1"
    # The check needs pytest, which this layer does not import.
    words = [sys.executable, "-P", "-m", "pytest_prefixguard.guard.command", order]
    if sys.platform != "win32":
        os.execv(sys.executable, words)
    signal.signal(signal.SIGINT, lambda *_: None)  # the session hears it too, and cleans up
    raise SystemExit(subprocess.call(words))
