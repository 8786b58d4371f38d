"""How a check fails. Both are ordinary test failures."""

from typing import Any


class PrefixChanged(AssertionError):
    """The prefix is not the same under some mutation, or holds forbidden text."""

    requests: tuple[Any, ...] = ()
    """The bodies of the two requests that differ, the earlier first."""

    __module__ = "pytest_prefixguard"


class PrefixUnchecked(AssertionError):
    """The check could not be made, which is never a pass."""

    __module__ = "pytest_prefixguard"
