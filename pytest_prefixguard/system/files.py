"""File operations that POSIX does in one call, and Windows only with some care."""

import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import BinaryIO, TypeVar

T = TypeVar("T")

_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT
_PAUSES = (0.001, 0.01, 0.05, 0.2)


def open_private(path: str | Path, *, must_be_new: bool = False) -> BinaryIO:
    """Open a file to read and append. If it is new, only its owner can read it.

    Each write goes to the end of the file in one piece, whatever other processes write.
    """
    if sys.platform == "win32":
        from pytest_prefixguard.system import windows

        descriptor = windows.open_private(os.fspath(path), must_be_new=must_be_new)
    else:
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | (os.O_EXCL if must_be_new else 0)
        descriptor = os.open(path, flags, 0o600)
    return open(descriptor, "r+b", buffering=0)


def make_private(path: str) -> None:
    if sys.platform == "win32":
        from pytest_prefixguard.system import windows

        windows.make_private(path)
    else:
        os.chmod(path, 0o600)


def when_free(action: Callable[[], T]) -> T:
    """Retry briefly on Windows, which cannot replace a file while another process has it open."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        sleep(pause)
    return action()


def is_link(status: os.stat_result) -> bool:
    """A junction is a link too. Other reparse points, such as OneDrive's files, are not."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_folder(entry: os.DirEntry[str]) -> bool:
    """False for a link to a folder. `is_dir(follow_symlinks=False)` is true for a junction."""
    return entry.is_dir(follow_symlinks=False) and not (
        sys.platform == "win32" and is_link(entry.stat(follow_symlinks=False))
    )


def remove_file(path: str | Path) -> None:
    """Remove a file or a link if it exists, even one that Windows has marked read-only."""
    with suppress(FileNotFoundError):
        try:
            os.unlink(path)
        except PermissionError:
            if sys.platform != "win32" or is_link(os.lstat(path)):
                raise
            os.chmod(path, stat.S_IREAD | stat.S_IWRITE)
            os.unlink(path)


def remove_tree(folder: str | Path) -> None:
    """Remove all that can be removed, including git's read-only objects. No link is followed."""

    def try_again(_: object, path: str, error: object) -> None:
        with suppress(OSError):
            remove_file(path)

    if sys.version_info >= (3, 12):
        shutil.rmtree(folder, onexc=try_again)
    else:
        shutil.rmtree(folder, onerror=try_again)
