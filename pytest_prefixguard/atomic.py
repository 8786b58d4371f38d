"""Writing a file so that a crash, a full disk or a second run leaves the old one whole."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """A private file is readable only by its owner, whatever the file that it replaces allowed."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.unlink(missing_ok=True)  # a crashed run's file would keep its own mode
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        partial.write_bytes(data)
        if path.exists() and not private:
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
