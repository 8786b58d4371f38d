"""An audit hook that sees each write of Python code before it happens.

A write through one of the copy's links gets a file of its own. A write outside the scratch folder
is refused, with a message that the kernel could not give.
"""

import errno
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from pytest_prefixguard.sandbox.paths import Layout, is_under
from pytest_prefixguard.sandbox.working_copy import replace_links
from pytest_prefixguard.system.paths import without_prefix

SYSTEM_FOLDERS = ("/dev", "/proc")
"""Terminals, `/dev/null` and the semaphores of multiprocessing are written there."""

_WINDOWS_DEVICE = re.compile(r"(?i)\\\\\.\\(?:(?:nul|con|conin\$|conout\$)$|pipe\\)")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each event, the position of each path that it writes and of that path's folder descriptor.
_CHANGES_NAME = {
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.mkdir": ((0, 2),),
    "os.rename": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
    "os.link": ((1, 3),),
    "shutil.rmtree": ((0, 1),),
    "_winapi.CreateJunction": ((1, 9),),
}
_CHANGES_FILE = {
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.utime": ((0, 3),),
    "os.link": ((0, 2),),  # a write to the new name would change the file under its old one
    "_winapi.CopyFile2": ((1, 9),),  # `shutil.copy2` on Windows, which opens no file in Python
    **dict.fromkeys(("os.truncate", "os.chflags", "os.setxattr", "os.removexattr"), ((0, 9),)),
}
_EVENTS = frozenset({"open", "sqlite3.connect", *_CHANGES_NAME, *_CHANGES_FILE})
_SQLITE_FILES = ("", "-wal", "-shm", "-journal")


class WriteGuard:
    def __init__(self, layout: Layout, writable: Collection[str], *, kernel_helps: bool) -> None:
        self.on_write: Callable[[str], None] = lambda path: None
        """Is told of each write outside the temporary folders, whether or not it is allowed."""
        self.on_git_read: Callable[[str], None] = lambda path: None
        self.on_mkdir: Callable[[str], None] = lambda path: None
        self.refused: list[str] = []
        self._layout = layout
        self._writable = (*writable, *SYSTEM_FOLDERS)
        self._kernel_helps = kernel_helps
        self._thread = threading.local()

    def install(self) -> None:
        sys.addaudithook(lambda event, args: self._audit(event, args) if event in _EVENTS else None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Turn the guard off in this thread, for our own work on the copy."""
        previous, self._thread.is_paused = getattr(self._thread, "is_paused", False), True
        try:
            yield
        finally:
            self._thread.is_paused = previous

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        only_reads = event == "open" and not args[2] & _WRITING
        if (only_reads and ".git" not in str(args[0])) or getattr(self._thread, "is_paused", False):
            return
        with self.paused():
            if only_reads:
                self.on_git_read(os.fsdecode(args[0]))
            elif event == "open":
                self._check(args[0], follows_last=True)
            elif event == "sqlite3.connect":
                self._check_database(os.fsdecode(args[0]))
            elif not (event == "os.mkdir" and args[2] in (-1, None) and os.path.lexists(args[0])):
                for table, follows_last in ((_CHANGES_FILE, True), (_CHANGES_NAME, False)):
                    for path, folder in table.get(event, ()):
                        self._check(
                            args[path], *args[folder : folder + 1], follows_last=follows_last
                        )
                if event == "os.mkdir":
                    self.on_mkdir(os.fsdecode(args[0]))

    def _check_database(self, name: str) -> None:
        """Check the files of a SQLite database that is being opened.

        SQLite opens its files itself, and for writing even if it will only read them.
        """
        if name.startswith("file:"):
            if any(flag in name for flag in ("mode=ro", "mode=memory", "immutable=1")):
                return
            name = unquote(urlsplit(name).path)
            name = re.sub(r"^/(?=[A-Za-z]:)", "", name) if sys.platform == "win32" else name
        if name in ("", ":memory:"):
            return
        try:
            for ending in _SQLITE_FILES:
                self._check(name + ending, follows_last=True)
        except PermissionError:
            if not self._kernel_helps:  # which lets it open the file for reading
                raise

    def _check(self, file: Any, folder: int | None = None, *, follows_last: bool) -> None:
        if isinstance(file, int):
            return
        path = os.fsdecode(file)
        if folder is not None and folder != -1 and not os.path.isabs(path):
            try:
                path = os.path.join(_path_of(folder), path)
            except OSError:
                return
        path = without_prefix(os.path.abspath(path))
        if _WINDOWS_DEVICE.match(path):
            return
        real = _resolved(path, follows_last)
        if any(is_under(real, allowed) for allowed in self._writable):
            if not real.startswith(SYSTEM_FOLDERS):
                self.on_write(real)
            return
        if not is_under(real, self._layout.scratch):
            real = self._own_version(path, follows_last)
        if not is_under(real, self._layout.scratch):
            self.on_write(real)
            self.refused.append(real)
            reason = "prefixguard keeps mutated runs from writing outside their copy of the project"
            raise PermissionError(errno.EACCES, reason, real)
        if is_under(real, self._layout.copy):
            self.on_write(real)

    def _own_version(self, path: str, follows_last: bool) -> str:
        """Return the path that a write will reach.

        Only links into the project and the home folder are replaced by copies.
        """
        layout, real = self._layout, _resolved(path, follows_last)
        is_users = is_under(real, layout.project) or is_under(real, layout.home)
        if is_users and is_under(path, layout.copy):
            with suppress(OSError):
                replace_links(layout, path, follows_last=follows_last)
        return _resolved(path, follows_last)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def _resolved(path: str, follows_last: bool) -> str:
    if follows_last:
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
