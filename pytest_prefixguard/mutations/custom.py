"""A user's own context manager, as a mutation."""

import pkgutil
from contextlib import AbstractContextManager
from typing import Any

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.mutations.mutation import Mutation


def _is_manager(value: object) -> bool:
    return isinstance(value, AbstractContextManager)


def _name(value: object) -> str:
    if isinstance(value, str):
        return value.rpartition(":")[2]
    # `@contextmanager` keeps its function in `func`, as `partial` does.
    named = getattr(value, "func", value)
    return str(getattr(named, "__name__", type(value).__name__.lstrip("_")))


def _manager(value: Any) -> AbstractContextManager[object]:
    if isinstance(value, str):
        value = pkgutil.resolve_name(value)
    if not _is_manager(value):
        value = value()
    elif hasattr(value, "_recreate_cm"):  # a generator's manager can be entered only once
        value = value._recreate_cm()
    if not isinstance(value, AbstractContextManager):
        raise TypeError(f"it gave {type(value).__name__}, which is not a context manager")
    return value


def custom_mutation(value: object) -> Mutation:
    """From a context manager, a function that returns one, or the `module:name` of either."""
    if not (isinstance(value, str) or callable(value) or _is_manager(value)):
        raise ConfigError(
            "a mutation is a name, a context manager or a function that returns one, "
            f"not {type(value).__name__}"
        )
    name = _name(value)
    return Mutation(
        name, f"under {name}", advice="state-in-system", apply=lambda: _manager(value), alone=True
    )
