"""The few places where we depend on pytest's private parts."""

from contextlib import suppress
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

from pytest_prefixguard.trials.records import TestKey


def key_of(item: pytest.Item) -> TestKey:
    # Not only classes: plugins such as pytest-describe nest collectors of their own.
    parents = item.listchain()[:-1]
    inside_file = [node.name for node in parents if node.parent and node.parent.path == item.path]
    function = "::".join([*inside_file, getattr(item, "originalname", item.name)])
    indices = getattr(getattr(item, "callspec", None), "indices", {})
    return TestKey(str(item.path), function, item.name, tuple(indices.values()))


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
