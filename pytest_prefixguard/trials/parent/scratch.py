"""The private folder that holds a session's snapshot and its children's copies."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from pytest_prefixguard.system import files
from pytest_prefixguard.system.processes import own_group_flags

# It waits until the parent and every child have gone, however they ended.
_JANITOR = (
    "import sys; sys.stdin.read(); import runpy; "
    "runpy.run_path(sys.argv[2])['remove_tree'](sys.argv[1])"
)


class ScratchFolder:
    def __init__(self) -> None:
        self._folder = TemporaryDirectory(
            prefix="pg-", dir=_temporary_folder(), ignore_cleanup_errors=True
        )
        self.path = Path(self._folder.name).resolve()
        self._janitor = subprocess.Popen(
            [sys.executable, "-IS", "-c", _JANITOR, self.path, files.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=own_group_flags(),
        )

    @property
    def descriptors_for_children(self) -> tuple[int, ...]:
        """A process that holds these keeps the folder from being removed."""
        assert self._janitor.stdin
        return () if os.name == "nt" else (self._janitor.stdin.fileno(),)

    def close(self) -> None:
        self._folder.cleanup()
        with self._janitor:
            self._janitor.kill()


def _temporary_folder() -> str:
    """Find a temporary folder in which programs can run, since the copy holds scripts."""
    usual = gettempdir()
    if sys.platform == "win32":
        return usual
    for folder in map(os.path.realpath, (usual, "/tmp", "/var/tmp", "/dev/shm")):
        is_plain = re.fullmatch(r"[\w./@+-]+", folder)
        if is_plain and os.access(folder, os.W_OK) and not _forbids_programs(folder):
            return folder
    raise OSError(
        f"scripts cannot run from {usual}: it is mounted noexec, or its name needs quotes"
    )


def _forbids_programs(folder: str) -> bool:
    return sys.platform == "linux" and bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)
