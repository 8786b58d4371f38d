"""Writing a file so that a crash, a full disk or a second run leaves the old one whole."""

import os
import shutil
from pathlib import Path

from pytest_prefixguard.system.files import open_private, remove_file, when_free


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """A private file is readable only by its owner, whatever the file that it replaces allowed."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        remove_file(partial)  # a crashed run's file would keep its own mode
        if private:
            open_private(partial, must_be_new=True).close()
        else:
            partial.touch(exist_ok=False)
        partial.write_bytes(data)
        if path.exists() and not private:
            shutil.copymode(path, partial)
        when_free(lambda: partial.replace(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        remove_file(partial)
