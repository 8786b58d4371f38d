"""The few places where we depend on pytest's private parts."""

import os
from contextlib import suppress
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol
from xxhash import xxh3_64_hexdigest

from pytest_prefixguard.prefix.block import encode
from pytest_prefixguard.sandbox.paths import as_original
from pytest_prefixguard.trials.protocol import TestKey


def key_of(item: pytest.Item) -> TestKey:
    # Not only classes: plugins such as pytest-describe nest collectors of their own.
    parents = item.listchain()[:-1]
    inside_file = [node.name for node in parents if node.parent and node.parent.path == item.path]
    function = "::".join([*inside_file, getattr(item, "originalname", item.name)])
    callspec = getattr(item, "callspec", None)
    positions = tuple(callspec.indices.values()) if callspec else ()
    values = repr(callspec.params) if callspec and _is_plain(callspec.params) else ""
    path = as_original(os.path.realpath(item.path.parent)) + os.sep + item.path.name
    return TestKey(
        path, function, item.name, positions, xxh3_64_hexdigest(encode(values)) * bool(values)
    )


def _is_plain(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | bytes | int | float | None)


def skip_rewriting_plugins() -> None:
    """Import installed plugins as plain modules. Tests and conftest files are still rewritten."""

    def keep_hook(config: Any, hook: object, *_: object, **__: object) -> None:
        config.pluginmanager.rewrite_hook = hook

    cast(Any, pytest.Config)._mark_plugins_for_rewrite = keep_hook


def run_unreported(item: pytest.Item) -> None:
    """Run a test with new function-scoped fixtures and a new `self`; wider fixtures stay."""
    runtestprotocol(item, log=False, nextitem=cast(pytest.Item, item.parent))
    private: Any = item
    private._report_sections.clear()
    if isinstance(item.parent, pytest.Class):
        vars(item).pop("_instance", None)
        private._obj = None


def tear_down_until(session: pytest.Session, next_item: pytest.Item | None) -> None:
    # The parent reports errors in the user's fixtures; a child has nothing to add.
    with suppress(Exception, BaseExceptionGroup, pytest.fail.Exception, pytest.skip.Exception):
        session._setupstate.teardown_exact(next_item)


def has_own_outcome(item: pytest.Item) -> bool:
    """Whether a unittest case failed or skipped, which it does without raising."""
    return bool(getattr(item, "_excinfo", None))
