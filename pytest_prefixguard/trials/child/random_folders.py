"""Recognise a folder with a random name in another process, by the lines that made it."""

import sys
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack

from pytest_prefixguard.mutations.reads import owner, read_at

_MAKERS = {"mkdtemp", "mktemp"}  # of `tempfile`, and of pytest's `tmp_path_factory`


class RandomFolders:
    def __init__(self) -> None:
        self._latest: dict[str, Path] = {}

    def note(self, path: str) -> None:
        """Is called as any folder is made."""
        frames = (frame for frame, _ in walk_stack(sys._getframe()))
        inner = list(takewhile(lambda frame: owner(frame.f_code.co_filename) != "project", frames))
        is_random = any(frame.f_code.co_name in _MAKERS for frame in inner)
        if is_random and (read := read_at("folder", inner[-1].f_back)):
            self._latest[repr(read.stack)] = Path(path).absolute()

    def existing(self) -> dict[str, Path]:
        return {maker: folder for maker, folder in self._latest.items() if folder.is_dir()}
