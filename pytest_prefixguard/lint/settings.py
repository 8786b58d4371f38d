"""The linter's settings: flags over `[tool.prefixguard]`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_prefixguard.config import ConfigError, find_pyproject, read_settings, unknown
from pytest_prefixguard.lint.models.overrides import check_sink, overrides_from
from pytest_prefixguard.lint.rules import RULES


class Settings(NamedTuple):
    root: Path  # patterns are relative to it
    codes: frozenset[str] = frozenset(RULES)
    exclude: Sequence[str] = ()
    per_file_ignores: Mapping[str, frozenset[str]] = {}
    sources: Mapping[str, Sequence[str]] = {}
    sanitizers: Mapping[str, Sequence[str]] = {}
    sinks: Sequence[str] = ()
    models: Mapping[str, Mapping[str, Any]] = {}


def load_settings(start: Path, **flags: Sequence[str]) -> Settings:
    """The settings that hold at `start`. A flag that is not empty replaces the file's value."""
    pyproject = find_pyproject(start)
    table = read_settings(pyproject) | {name: list(value) for name, value in flags.items() if value}
    selected = codes_in("select", table.get("select", ["PG"]))
    sinks = _strings("sinks", table.get("sinks", []))
    for sink in sinks:
        check_sink("sinks", sink)
    return Settings(
        root=pyproject.parent if pyproject else start,
        codes=selected - codes_in("ignore", table.get("ignore", [])),
        exclude=_strings("exclude", table.get("exclude", [])),
        per_file_ignores={
            pattern: codes_in("per-file-ignores", codes)
            for pattern, codes in _table(
                "per-file-ignores", table.get("per_file_ignores", {})
            ).items()
        },
        sources=_names_by_code("sources", table.get("sources", {})),
        sanitizers=_names_by_code("sanitizers", table.get("sanitizers", {})),
        sinks=sinks,
        models=overrides_from(table.get("models", {}), table.get("extend_models", {})),
    )


def codes_in(option: str, prefixes: object) -> frozenset[str]:
    """Codes, or their beginnings: `PG1` is all rules about order."""
    codes: set[str] = set()
    for prefix in _strings(option, prefixes):
        start = "PG" if prefix.upper() == "ALL" else prefix.upper()
        matching = {code for code in RULES if code.startswith(start)}
        if not matching or not start:
            raise ConfigError(f"{option}: {unknown('code', prefix, RULES)}")
        codes |= matching
    return frozenset(codes)


def _names_by_code(option: str, value: object) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for prefix, listed in _table(option, value).items():
        for code in sorted(codes_in(option, [prefix])):
            names.setdefault(code, []).extend(_strings(f"{option}.{prefix}", listed))
    return names


def _strings(option: str, value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ConfigError(f"{option} must be a list of strings, not {value!r}")
    return value


def _table(option: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ConfigError(f"{option} must be a table of lists, not {value!r}")
    return value
