"""Reading the files of a run into a project."""

from typing import NamedTuple

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.selection import Selection
from pytest_prefixguard.lint.syntax import notebook, resources
from pytest_prefixguard.lint.syntax.discovery import discover
from pytest_prefixguard.lint.syntax.place import Place

_LFS_POINTER = b"version https://git-lfs"


class Contents(NamedTuple):
    project: Project
    damaged: list[Finding]
    unread: dict[str, str]  # why, for each file that was asked for and passed over


def read(selection: Selection) -> Contents:
    code, others, damaged, unread = {}, [], [], {}
    for name in discover(selection.paths, selection.excludes, selection.surroundings):
        is_named = name in selection.files
        if name.endswith(".py") or (is_named and selection.is_script(name)):
            code[name] = _bytes_of(name)
        elif not name.endswith(notebook.SUFFIX):
            others.append(name)
            if is_named and not name.endswith(resources.SUFFIXES):
                unread[name] = "it is not Python, a notebook or a kind of template that we know"
        elif (data := _bytes_of(name)).startswith(_LFS_POINTER):
            unread[name] = "it is a Git LFS pointer"
        elif data.strip():
            try:
                cells = notebook.Notebook(data)
            except notebook.NotebookError as error:
                start, message = Place(name, 1, 1), f"cannot read this notebook: {error}"
                damaged.append(Finding(start, start, "PG999", "error", message))
                continue
            if cells.is_python:
                code[name] = cells.python()
            elif is_named:
                unread[name] = "its kernel is not Python"
    asked_for = {name: reason for name, reason in unread.items() if selection.has(name)}
    return Contents(Project(code, others), damaged, asked_for)


def _bytes_of(name: str) -> bytes:
    try:
        with open(name, "rb", buffering=0) as stream:
            return stream.read()
    except OSError as error:
        raise ConfigError(f"{name}: {error.strerror}") from None
