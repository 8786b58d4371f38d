"""Where a user finds a place. In a notebook, a place's line counts through all code cells."""

import linecache
import os
from functools import lru_cache
from pathlib import Path

from pytest_prefixguard.lint.syntax.notebook import SUFFIX, Notebook, NotebookError, Row
from pytest_prefixguard.lint.syntax.place import Place


def in_cell(place: Place) -> Row | None:
    """The cell and line of a place in a notebook."""
    if not place.path.endswith(SUFFIX):
        return None
    status = os.stat(place.path)
    rows = _rows(place.path, (status.st_mtime_ns, status.st_size))
    return rows[min(place.line, len(rows)) - 1] if rows else None


def in_file(place: Place) -> Place:
    """For code hosts, which show a notebook as its JSON."""
    row = in_cell(place)
    return place._replace(line=row.line_in_file, column=1, width=0) if row else place


def line_and_text(place: Place) -> tuple[int, str]:
    if row := in_cell(place):
        return row.line, row.text
    linecache.checkcache(place.path)
    return place.line, linecache.getline(place.path, place.line)


@lru_cache(maxsize=16)
def _rows(path: str, version: object) -> list[Row]:
    try:
        return Notebook(Path(path).read_bytes()).rows()
    except NotebookError:
        return []
