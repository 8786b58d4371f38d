"""The `[tool.prefixguard]` table, which the plugin and the linter share."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pytest_prefixguard.option_table import SESSION_KEYS

LINT_KEYS = frozenset(
    {"select", "ignore", "per_file_ignores", "exclude", "sources", "sinks", "sanitizers"}
    | {"models", "extend_models", "confidence"}
)


class ConfigError(ValueError):
    """A setting that cannot be used. The message is written for the user."""


def find_pyproject(start: Path) -> Path | None:
    """The nearest `pyproject.toml` in `start` or above it."""
    candidates = (folder / "pyproject.toml" for folder in (start, *start.parents))
    return next((path for path in candidates if path.is_file()), None)


def read_settings(pyproject: Path | None) -> dict[str, Any]:
    """The table's settings, keyed with underscores however the file spells them."""
    if pyproject is None:
        return {}
    try:
        document = tomllib.loads(pyproject.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {pyproject}: {error}") from None
    tools = document.get("tool", {})
    table = tools.get("prefixguard", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise ConfigError(f"{pyproject}: tool.prefixguard must be a table")
    known = SESSION_KEYS | LINT_KEYS | {"prices"}
    for key in table:
        if key.replace("-", "_") not in known:
            raise ConfigError(f"{pyproject}: [tool.prefixguard]: {unknown('option', key, known)}")
    return {key.replace("-", "_"): value for key, value in table.items()}


def unknown(what: str, name: object, known: Collection[str]) -> str:
    """Say that `name` is not among `known`, with the likeliest correction."""
    from difflib import get_close_matches

    close = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(sorted(known))}"
    return f"unknown {what} {name!r}; {hint}"
