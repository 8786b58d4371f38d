"""The model files, and the changes that a user's settings make to them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_prefixguard.config import ConfigError, unknown

SINK_SPELLING = re.compile(
    r"(?:(?P<package>\w+):)?(?P<callee>[\w.*]+)\((?P<arguments>\s*\w+(\s*,\s*\w+)*\s*)\)"
)
_FOLDER = Path(__file__).parent

Overrides = Mapping[str, Mapping[str, Any]]
"""Whole model files, by name, that stand in for ours."""


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


def overrides_from(replaced: object, extended: object) -> Overrides:
    """Apply `models`, which replaces lists, and `extend-models`, which adds to them."""
    if replaced == extended == {}:
        return {}
    ours = {path.stem: load(path.stem) for path in sorted(_FOLDER.glob("*.toml"))}
    models = _changed(ours, replaced, "models", extend=False)
    models = _changed(models, extended, "extend-models", extend=True)
    for kind, spellings in models["sinks"]["calls"].items():
        for spelling in spellings:
            check_sink(f"sinks.calls.{kind}", spelling)
    return {name: model for name, model in models.items() if model != ours[name]}


def check_sink(option: str, spelling: str) -> None:
    if not SINK_SPELLING.fullmatch(spelling):
        raise ConfigError(
            f"{option}: write {spelling!r} with its arguments, as in 'llm.ask(preamble, 0)'"
        )


def _check_pattern(pattern: str, option: str, *, extend: bool) -> None:
    if extend:
        raise ConfigError(f"{option} is one regular expression; replace it under `models`")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ConfigError(f"{option} is no regular expression: {error}") from None


def _changed(ours: Any, theirs: Any, option: str, *, extend: bool) -> Any:
    if isinstance(ours, list):
        if not isinstance(theirs, list) or not all(isinstance(t, str) and t for t in theirs):
            raise ConfigError(f"{option} must be a list of names, not {theirs!r}")
        return [*ours, *theirs] if extend else theirs
    if type(theirs) is not type(ours):
        wanted = {dict: "a table", int: "a number"}.get(type(ours), f"like {ours!r}")
        raise ConfigError(f"{option} must be {wanted}, not {theirs!r}")
    if isinstance(ours, str):
        _check_pattern(theirs, option, extend=extend)
    if not isinstance(ours, dict):
        return theirs
    # A table of numbers is keyed by function names. Any other key selects behaviour in our code.
    is_open = all(type(value) is int for value in ours.values())
    changed = dict(ours)
    for written, value in theirs.items():
        key = written.replace("-", "_")
        if key not in ours and not is_open:
            raise ConfigError(f"{option}: {unknown('key', written, ours)}")
        changed[key] = _changed(ours.get(key, 0), value, f"{option}.{written}", extend=extend)
    return changed
