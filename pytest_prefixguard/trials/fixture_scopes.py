"""Which fixtures outlive a test. They may hold a database, and what a test has left in it."""

from collections.abc import Generator
from typing import Any

import pytest

# The fixtures of these packages hold nothing of the user's.
_HARMLESS_PACKAGES = {
    *("_pytest", "anyio", "faker", "pytest_asyncio", "pytest_base_url", "pytest_recording"),
    *("xdist", "pytest_mock"),
}


def outlives_its_test(fixture: Any) -> bool:
    package = getattr(fixture.func, "__module__", "").partition(".")[0]
    runs_user_code = fixture.argname.startswith(("_xunit_", "_unittest_"))  # as `setUpClass`
    return fixture.scope != "function" and (runs_user_code or package not in _HARMLESS_PACKAGES)


def uses_wide_fixture(item: pytest.Item) -> bool:
    by_name = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return any(outlives_its_test(fixture) for fixtures in by_name.values() for fixture in fixtures)


class WideFixtures:
    """A pytest plugin that knows which class, module and session fixtures are set up."""

    def __init__(self) -> None:
        self.alive: set[object] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if not outlives_its_test(fixturedef):
            return (yield)
        self.alive.add(fixturedef)
        try:
            return (yield)
        finally:
            self.after_setup()

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self.alive.discard(fixturedef)

    def after_setup(self) -> None:
        """A child replaces this, to keep the files that the fixture wrote."""
