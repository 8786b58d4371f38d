"""Numbers for statements, which last until the statement or the function around it is edited."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from pytest_prefixguard.lint.index.outline import Statement
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.reuse.pieces import Pieces, head

_MODULE = -1  # in place of an offset


class _Anchor(NamedTuple):
    number: int
    offset: int
    piece: str
    distance: int  # from the head of its piece
    whole: str  # the piece's digest; none for the piece itself, which outlasts its body


class Anchors:
    def __init__(
        self, project: Project, pieces: Pieces, stored: Mapping[str, Any], edited: Collection[str]
    ) -> None:
        self._project, self._pieces = project, pieces
        self._last: int = stored.get("last", 0)
        self._rows: dict[str, list[_Anchor]] = stored.get("rows", {})
        self._rows |= {path: list(self._moved(path)) for path in self._rows.keys() & edited}
        self.places = {row[0]: (path, row[1]) for path, rows in self._rows.items() for row in rows}
        self._numbers: dict[tuple[str, int], int] = dict(
            zip(self.places.values(), self.places, strict=True)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "last": self._last,
            "rows": {path: rows for path, rows in self._rows.items() if rows},
        }

    def _moved(self, path: str) -> Iterator[_Anchor]:
        file = self._project.by_name.get(path)
        now = self._pieces.all_in(file) if file else {}
        for number, _, name, distance, whole in self._rows[path]:
            if (piece := now.get(name)) and (not whole or whole == self._pieces.whole(piece)):
                yield _Anchor(number, _offset(piece) + distance, name, distance, whole)

    def number(self, statement: Statement) -> int:
        path, offset = place = (statement.file.name, _offset(statement))
        if place not in self._numbers:
            number = self._numbers[place] = self._last = self._last + 1
            top, pieces = statement.top, self._pieces
            whole = "" if statement is top else pieces.whole(top)
            row = _Anchor(number, offset, pieces.name(top), offset - _offset(head(top)), whole)
            self._rows.setdefault(path, []).append(row)
            self.places[number] = place
        return self._numbers[place]

    def statement(self, number: int) -> Statement:
        path, offset = self.places[number]
        return self._project.by_name[path].module.at(offset)


def _offset(statement: Statement) -> int:
    return _MODULE if statement.keyword == "module" else statement.start
