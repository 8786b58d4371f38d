"""`row-order`: SQLite returns the rows of a query without `ORDER BY` in reverse."""

import re
import sys
from functools import cache
from typing import Any

from pytest_prefixguard.mutations import reversal
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import when_imported, wrap_function

_QUERY = re.compile(r"\s*(?:select|with)\b", re.IGNORECASE)


def _set_order(sqlite3: Any, connection: Any, statement: object) -> None:
    """Set the row order of one connection, with the pragma that SQLite has for such tests."""
    if isinstance(statement, str) and _QUERY.match(statement):
        backwards = reversal.applies_to_caller("rows")
        if backwards != vars(connection).get("_is_reversed", False):
            vars(connection)["_is_reversed"] = backwards
            sqlite3.Cursor(connection).execute(f"PRAGMA reverse_unordered_selects = {backwards:d}")


def _patch(sqlite3: Any) -> None:
    class Cursor(sqlite3.Cursor):  # type: ignore[misc]
        def execute(self, statement: str, /, *args: Any) -> Any:
            _set_order(sqlite3, self.connection, statement)
            return super().execute(statement, *args)

    @cache
    def following(base: Any) -> type:
        class Connection(base):  # type: ignore[misc]
            def cursor(self, *args: Any, **kwargs: Any) -> Any:
                is_plain = not args and not kwargs and base.cursor is sqlite3.Connection.cursor
                return super().cursor(Cursor) if is_plain else super().cursor(*args, **kwargs)

            def execute(self, statement: str, /, *args: Any) -> Any:
                _set_order(sqlite3, self, statement)
                return super().execute(statement, *args)

        return Connection

    def connect(original: Any, *args: Any, **kwargs: Any) -> Any:
        base = kwargs.get("factory", sqlite3.Connection)
        if len(args) <= 5 and isinstance(base, type):  # else the factory is not ours to extend
            kwargs["factory"] = following(base)
        return original(*args, **kwargs)

    for module in (sqlite3, sys.modules["sqlite3.dbapi2"]):
        wrap_function(module, "connect", connect)


def install() -> None:
    when_imported("sqlite3", _patch)


MUTATION = Mutation(
    "row-order",
    "when SQLite returns rows in another order",
    advice="row-order",
    apply=lambda: reversal.reversing("rows"),
    reads=frozenset({"rows"}),
    from_start=True,
)
