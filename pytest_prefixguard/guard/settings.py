"""Options from the file, the flags and the markers. Each beats the one before."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pytest

from pytest_prefixguard.config import ConfigError, find_pyproject, read_settings
from pytest_prefixguard.option_table import MARKER_KEYS, METHOD_KEYS, OPTIONS, SESSION_KEYS
from pytest_prefixguard.trials.options import Options


def updated(
    options: Options, given: Mapping[str, Any], where: str, known: frozenset[str] = METHOD_KEYS
) -> Options:
    __tracebackhide__ = True
    try:
        return options.updated(given, known) if given else options
    except ConfigError as error:
        raise pytest.UsageError(f"{where}: {error}") from None


def session_options(config: pytest.Config) -> Options:
    pyproject = find_pyproject(config.rootpath)
    try:
        table = {
            key: value for key, value in read_settings(pyproject).items() if key in SESSION_KEYS
        }
    except ConfigError as error:
        raise pytest.UsageError(str(error)) from None
    options = updated(Options(), table, f"{pyproject}: [tool.prefixguard]", SESSION_KEYS)
    flags = {key: config.getoption(f"prefixguard_{key}") for key in sorted(SESSION_KEYS)}
    given = {key: _from_flag(key, values) for key, values in flags.items() if values}
    return updated(options, given, "--prefixguard flags", SESSION_KEYS)


def _from_flag(key: str, values: list[str]) -> Any:
    kind = OPTIONS[key].kind
    if kind in ("mutation reasons", "cause reasons"):
        return dict(value.partition("=")[::2] for value in values)
    if kind in ("mutations", "hosts"):
        return [name.strip() for value in values for name in value.split(",")]
    if kind in ("patterns", "paths"):
        return values
    with suppress(ValueError):  # validation says what is wrong with the text
        return float(values[-1]) if kind == "seconds" else int(values[-1])
    return values[-1]


def marker_options(options: Options, item: pytest.Item) -> Options:
    """Apply the markers' options: the module's, then the class's, then the test's own."""
    where = "@pytest.mark.prefixguard"
    for marker in reversed(list(item.iter_markers("prefixguard"))):
        if marker.args:
            raise pytest.UsageError(f"{where} takes options by name only, as in mutations=[...]")
        options = updated(options, marker.kwargs, where, MARKER_KEYS)
    return options
