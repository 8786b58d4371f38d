"""The arguments of a check that are not options."""

from collections.abc import Iterable, Mapping
from typing import Any

import pytest

from pytest_prefixguard.capture.fake_provider import Calls


def function(value: object, method: str, purpose: str, example: str) -> None:
    __tracebackhide__ = True
    if not callable(value):
        raise pytest.UsageError(
            f"{method} needs a function {purpose}, and got {type(value).__name__}; "
            f"pass `{example}`, or `lambda: {example}(...)`"
        )


def whole_number(name: str, value: object, least: int) -> int:
    __tracebackhide__ = True
    if type(value) is not int or value < least:
        raise pytest.UsageError(f"{name} must be a whole number from {least}, not {value!r}")
    return value


def calls(value: Any) -> Calls:
    __tracebackhide__ = True
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        names = value if isinstance(value, list | tuple) else [] if value is None else [value]
        pairs = [(name, None) for name in names]
    for name, arguments in pairs:
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise pytest.UsageError(
                f"call takes tools' names, or a dict from each name to its arguments, not {value!r}"
            )
    return pairs


def turns_to_say(value: object) -> list[str]:
    __tracebackhide__ = True
    turns = [value] if isinstance(value, str) else [] if value is None else value
    is_valid = isinstance(turns, list | tuple) and all(isinstance(t, str) and t for t in turns)
    if not isinstance(turns, list | tuple) or not is_valid or (value is not None and not turns):
        raise pytest.UsageError(f"say takes a list of the user's turns, each a text, not {value!r}")
    return list(turns)


def strategy(value: object) -> None:
    __tracebackhide__ = True
    from hypothesis.strategies import SearchStrategy

    if not isinstance(value, SearchStrategy):
        raise pytest.UsageError(
            f"inputs takes a Hypothesis strategy, such as st.text(), not {type(value).__name__}"
        )


def values(given: object) -> list[object]:
    __tracebackhide__ = True
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    found = list(given) if isinstance(given, Iterable) and is_many else []
    if len(found) < 2:
        raise pytest.UsageError(
            f"assert_shared needs a list of two or more users, tenants or questions, not {given!r}"
        )
    return sorted(found, key=repr) if isinstance(given, set | frozenset) else found


def share(value: object) -> float:
    __tracebackhide__ = True
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 < value <= 1:
        raise pytest.UsageError(f"at_least must be a share above 0 and up to 1, not {value!r}")
    return value
