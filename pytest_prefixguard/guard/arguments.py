"""The arguments of a check that are not options."""

from collections.abc import Mapping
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


def strategy(value: object) -> None:
    __tracebackhide__ = True
    from hypothesis.strategies import SearchStrategy

    if not isinstance(value, SearchStrategy):
        raise pytest.UsageError(
            f"inputs takes a Hypothesis strategy, such as st.text(), not {type(value).__name__}"
        )
