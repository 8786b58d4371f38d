"""Jupyter notebooks, read as one module: the code cells in order, without IPython's syntax."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

SUFFIX = ".ipynb"

_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_MAGICS_OVER_PYTHON = frozenset(
    "capture debug file ipytest prun pypy python python3 time timeit writefile".split()
)
_COMMANDS = "cat|cd|conda|cp|env|ls|mamba|mkdir|mv|pip|rm|run|uv"  # these work without their `%`
_TOKEN = re.compile(
    rf"""
    ^(?P<indent>[ \t]*)(?:
        (?P<timed>%time[ ](?=[ ]*\w))
        | (?P<magic>
            (?P<target>\w[\w., ]*=[ ]*)?[%!](?!=)(?:\\\n|.)*
            | \?.* | [\w.*]+\?\??[ ]*$
            | (?:{_COMMANDS})[ ]+(?!(?:if|in|is|and|or|not)\b)[\w~$].*
        )
    )
    | \#.*
    | (?P<quote>\"{{3}}|'{{3}})(?s:\\.|[^\\])*?(?P=quote)
    | "(?>(?:\\\n|\\.|[^"\\\n])*)" | '(?>(?:\\\n|\\.|[^'\\\n])*)'
    | (?P<open>[(\[{{]) | (?P<close>[)\]}}])
    """,
    re.MULTILINE | re.VERBOSE,
)
_SOURCE_KEY = re.compile(r'"source"\s*:\s*')


class NotebookError(ValueError):
    """The file is no notebook that we can read."""


class Row(NamedTuple):
    """One line of a code cell."""

    cell: int  # from 1, counting cells of every type
    line: int  # in the cell
    line_in_file: int  # in the JSON
    text: str


class Notebook:
    def __init__(self, data: bytes) -> None:
        try:
            self._json = data.decode(json.detect_encoding(data))
            document = json.loads(self._json)
            self._cells: list[dict[str, Any]] = document["cells"]
            self.is_python = _language(document.get("metadata") or {}) == "python"
            self._code = {
                number: re.sub(r"\r\n?", "\n", "".join(cell["source"]))
                for number, cell in enumerate(self._cells, 1)
                if self.is_python and _is_python_code(cell)
            }
        except json.JSONDecodeError as error:
            raise NotebookError(f"it is not JSON ({error.msg}, line {error.lineno})") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NotebookError("it is not a notebook in format 4") from None

    def python(self) -> bytes:
        """The module, in which each line of a code cell is one line."""
        text = "".join(f"{_as_python(code)}\n" for code in self._code.values())
        # The text is decoded already, so a coding line in the first cell must not count.
        text = re.sub(r"\A(?:.*\n){1,2}", lambda head: _without_coding(head[0]), text)
        return text.encode(errors="replace")

    def rows(self) -> list[Row]:
        """Where each line of `python()` is in the notebook."""
        rows = []
        for number, (first, last) in enumerate(self._source_lines(), 1):
            lines = self._code[number].split("\n") if number in self._code else []
            for line, text in enumerate(lines, 1):
                rows.append(Row(number, line, max(min(first + line, last - 1), first), text))
        return rows

    def _source_lines(self) -> Iterator[tuple[int, int]]:
        """The first and last line in the JSON of each cell's source."""
        keys, decoder = _SOURCE_KEY.finditer(self._json), json.JSONDecoder()
        offset, line = 0, 1
        for cell in self._cells:
            for key in keys if "source" in cell else ():
                try:
                    value, end = decoder.raw_decode(self._json, key.end())
                except ValueError:
                    continue
                if value == cell["source"]:
                    line += self._json.count("\n", offset, key.end())
                    offset = key.end()
                    yield line, line + self._json.count("\n", offset, end)
                    break
            else:
                yield line, line


def _language(metadata: dict[str, Any]) -> str:
    kernel, info = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    name = str(kernel.get("language") or info.get("name") or "python").lower()
    return "python" if "python" in name else name


def _is_python_code(cell: dict[str, Any]) -> bool:
    editor = (cell.get("metadata") or {}).get("vscode") or {}
    return bool(cell["cell_type"] == "code" and editor.get("languageId", "python") == "python")


def _without_coding(lines: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*coding[:=].*", "", lines)


def _as_python(code: str) -> str:
    """A cell with as many lines, in which `pass` or `None` stands for each magic."""
    if magic := _CELL_MAGIC.match(code):
        if magic[1] not in _MAGICS_OVER_PYTHON:
            return "\n" * code.count("\n")
        code = re.sub("%%.*", "", code, count=1)
    if indent := re.match(r"(?>(?:[ \t]*\n)*)([ \t]+)", code):  # IPython drops the first line's
        code = re.sub(f"(?m)^{indent[1]}", "", code)
    parts, done, offset, depth = [], 0, 0, 0
    while token := _TOKEN.search(code, offset):
        offset = token.end()
        depth = max(depth + bool(token["open"]) - bool(token["close"]), 0)
        if token["indent"] is None:
            continue
        start = token.end("indent")
        if depth or code.endswith("\\\n", 0, token.start()):
            offset = start + 1  # the line continues an expression
            continue
        python = f"{token['target']}None" if token["target"] else "pass"
        # `pass; ` is as wide as `%time `, so the timed statement keeps its columns.
        parts += [code[done:start], "pass; " if token["timed"] else python]
        parts.append("\n" * token[0].count("\n"))
        done = offset
    return "".join([*parts, code[done:]])
