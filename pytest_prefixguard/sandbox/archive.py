"""Files as they were at one moment: their bytes in one file, and a manifest that describes them."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from os import lstat, readlink  # bound now, since a test may mock them
from typing import NamedTuple

from pytest_prefixguard.system.files import is_link
from pytest_prefixguard.system.paths import without_prefix

_CHUNK = 2**22
_MOST_BYTES_FOR_A_LINK = 2**20
_BINARY = getattr(os, "O_BINARY", 0)


class State(NamedTuple):
    """What is compared to tell whether a path has changed."""

    mode: int
    size: int = 0
    modified: int = 0
    link_target: str = ""

    @classmethod
    def of(cls, path: str, status: os.stat_result | None = None) -> "State":
        if status is None or sys.platform == "win32":  # its listings lag behind an open file
            status = lstat(path)
        if is_link(status):
            return cls.link_to(without_prefix(readlink(path)))
        if stat.S_ISREG(status.st_mode):
            return cls(status.st_mode, status.st_size, status.st_mtime_ns)
        return cls(status.st_mode)

    @classmethod
    def link_to(cls, target: str) -> "State":
        return cls(stat.S_IFLNK, link_target=target)


class Entry(NamedTuple):
    state: State
    archive: str = ""
    """The file that holds the bytes, if the entry has any."""
    offset: int = 0


Manifest = dict[str, Entry]
"""By path, with each folder ahead of what it holds."""

FOLDER = Entry(State(stat.S_IFDIR | 0o700))


class Archive:
    """A file to which the bytes of other files are appended."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = open(path, "ab")  # noqa: SIM115
        self.size = self._file.tell()

    def add(self, path: str, state: State) -> Entry:
        if not stat.S_ISREG(state.mode):
            return Entry(state)
        start, source = self.size, os.open(path, os.O_RDONLY | _BINARY)
        try:
            while (left := start + state.size - self.size) and (
                chunk := os.read(source, min(left, _CHUNK))
            ):
                self.size += self._file.write(chunk)
        finally:
            os.close(source)
        if self.size - start != state.size:  # it shrank while it was read
            state = state._replace(size=self.size - start)
        return Entry(state, self._path, start)

    def close(self) -> None:
        self._file.close()


def extract(entries: dict[str, Entry]) -> None:
    """Make each path. A file that exists is written in place, so that open handles stay valid."""
    names = {entry.archive for entry in entries.values()} - {""}
    archives = {name: open(name, "rb") for name in names}  # noqa: SIM115
    mask = os.umask(0)
    try:
        for path, (state, name, offset) in entries.items():
            if stat.S_ISDIR(state.mode):
                os.mkdir(path, stat.S_IMODE(state.mode))
            elif name:
                archives[name].seek(offset)
                target = os.open(path, os.O_WRONLY | os.O_CREAT | _BINARY, stat.S_IMODE(state.mode))
                try:
                    for start in range(0, state.size, _CHUNK):
                        chunk = memoryview(archives[name].read(min(state.size - start, _CHUNK)))
                        while chunk:
                            chunk = chunk[os.write(target, chunk) :]
                finally:
                    os.close(target)
                os.utime(path, ns=(state.modified, state.modified))
        for path, entry in entries.items():  # last, since Windows asks what a link leads to
            if entry.state.link_target:
                link(entry.state.link_target, path)
    finally:
        os.umask(mask)
        for archive in archives.values():
            archive.close()


def link(target: str, path: str) -> None:
    """Windows makes links only with a privilege. Without it, a folder gets a junction.

    A small file is copied then, since a write to a hard link would change the original. Anything
    else is left out.
    """
    if sys.platform != "win32":
        os.symlink(target, path)
        return
    import _winapi

    original = os.path.join(os.path.dirname(path), target)
    try:
        os.symlink(target, path, target_is_directory=os.path.isdir(original))
    except OSError:
        with suppress(OSError):
            if os.path.isdir(original):
                _winapi.CreateJunction(os.path.abspath(original), path)
            elif os.path.getsize(original) <= _MOST_BYTES_FOR_A_LINK:
                shutil.copy2(original, path)
