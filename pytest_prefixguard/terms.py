"""How messages name things, for the user of the plugin and for the user of `prefixguard run`."""

import os

VARIABLE = "PREFIXGUARD_IS_COMMAND"
"""`prefixguard run` sets it for its session, from which each child inherits it."""
IS_COMMAND = VARIABLE in os.environ

SUBJECT = "the program" if IS_COMMAND else "the test"
TEMPORARY_FOLDER = "$TMPDIR" if IS_COMMAND else "tmp_path"
NO_CONVERSATION = "" if IS_COMMAND else "no conversation to check: "


def option(name: str, value: str = "", *, on_command_line: str | None = None) -> str:
    """An option as the user writes it: `max_tokens=N` in a test, or `--max-tokens N`."""
    if not IS_COMMAND:
        return f"{name}={value}"
    return f"{flag(name)} {on_command_line or value}".strip()


def flag(name: str) -> str:
    return f"--{'' if IS_COMMAND else 'prefixguard-'}{name.replace('_', '-')}"
