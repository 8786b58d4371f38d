"""The linter's settings: flags over `[tool.prefixguard]`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_prefixguard.config import ConfigError, find_pyproject, read_settings, unknown
from pytest_prefixguard.lint.models.overrides import check_sink, overrides_from
from pytest_prefixguard.lint.report.findings import CONFIDENCES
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
    confidence: str = "high"  # the least that is shown

    @property
    def model_key(self) -> str:
        """Equal for settings under which an analysis finds the same."""
        return json.dumps([self.sources, self.sanitizers, self.sinks, self.models], sort_keys=True)


class SettingsTree:
    """The settings of each folder: those of the nearest `pyproject.toml` that has any."""

    def __init__(self, start: Path, **flags: Sequence[str] | None) -> None:
        """A flag that is not empty replaces every file's value."""
        self._flags = {name: value for name, value in flags.items() if value}
        self._by_folder: dict[str, list[Settings]] = {}
        start = Path(os.path.abspath(start))
        pyproject = find_pyproject(start)
        folder = start if start.is_dir() else Path.cwd()
        self._default = _settings(pyproject.parent if pyproject else folder, self._flags)

    def of(self, file: str) -> Settings:
        return self.above(os.path.dirname(file))[-1]

    def above(self, folder: str) -> list[Settings]:
        """All settings at or above `folder`, the nearest last."""
        return self._found(folder) or [self._default]

    def own(self, folder: str) -> Settings | None:
        """The settings that start at `folder`."""
        return next((s for s in self._found(folder) if str(s.root) == folder), None)

    def _found(self, folder: str) -> list[Settings]:
        if folder not in self._by_folder:
            parent = os.path.dirname(folder)
            found = [] if parent == folder else self._found(parent)
            if table := _table_in(folder):
                found = [*found, self._read(Path(folder), table)]
            self._by_folder[folder] = found
        return self._by_folder[folder]

    def _read(self, folder: Path, table: Mapping[str, Any]) -> Settings:
        try:
            return _settings(folder, {**table, **self._flags})
        except ConfigError as error:
            raise ConfigError(f"{folder / 'pyproject.toml'}: {error}") from None


def _table_in(folder: str) -> dict[str, Any]:
    """Only a file that names us is parsed: a project template's is often not yet TOML."""
    name = os.path.join(folder, "pyproject.toml")
    if not os.path.isfile(name):
        return {}
    path = Path(name)
    is_ours = re.search(rb"(?<![\w-])prefixguard", path.read_bytes().replace(b"\0", b""))
    return read_settings(path) if is_ours else {}


def _settings(root: Path, table: Mapping[str, Any]) -> Settings:
    confidence = table.get("confidence", "high")
    if confidence not in CONFIDENCES:
        raise ConfigError(f"confidence: {unknown('level', confidence, CONFIDENCES)}")
    selected = codes_in("select", table.get("select", ["PG"]))
    sinks = _strings("sinks", table.get("sinks", []))
    for sink in sinks:
        check_sink("sinks", sink)
    return Settings(
        root=root,
        confidence=confidence,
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
