"""Git may be aimed at a folder that the copy lacks, or that is no repository."""

import os
import re
from itertools import pairwise
from pathlib import Path

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.sandbox.git import Repository, find_checkout
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.sandbox.snapshot import take_snapshot
from pytest_prefixguard.sandbox.working_copy import WorkingCopy
from pytest_prefixguard.system.processes import quoted

_FOLDER_OPTION = re.compile(r"""(\s-C\s+|\bcd\s+)("[^"]*"|'[^']*'|[^\s;&|'"]+)""")


def folders_named(launch: Launch) -> list[Path]:
    """Where `git -C` or `cd` would go."""
    names = [word for before, word in pairwise(launch.words) if before == "-C"]
    names += [m[2].strip("'\"") for word in launch.words for m in _FOLDER_OPTION.finditer(word)]
    return [launch.folder / name for name in names]


class OtherCheckouts:
    def __init__(self, git: str, layout: Layout) -> None:
        self._git, self._scratch = git, Path(layout.scratch)
        self._copies: dict[Path, Path] = {}

    def aim_at_copies(self, launch: Launch) -> None:
        """Point a git command at a copy of its repository.

        A repository outside the project gets a copy too, which the git mutations can change.
        """

        def moved(folder: str) -> str:
            return self._moved(launch.folder / folder) or folder

        def moved_in_script(option: re.Match[str]) -> str:
            copy = self._moved(launch.folder / option[2].strip("'\""))
            return option[1] + quoted(copy) if copy else option[0]

        launch.words = [
            moved(word) if before == "-C" else _FOLDER_OPTION.sub(moved_in_script, word)
            for before, word in zip(["", *launch.words], launch.words, strict=False)
        ]
        launch.folder = Path(self._moved(launch.folder) or launch.folder)

    def _moved(self, folder: Path) -> str | None:
        folder = folder.resolve()
        checkout = find_checkout(folder)
        if folder.is_relative_to(self._scratch):
            if checkout is None or not checkout.is_relative_to(self._scratch):
                # In production this folder may well be a repository, so git finds one above it.
                Repository(self._git, self._scratch).create(ignores_other_files=True)
            return None
        if checkout is None or not folder.is_dir():
            return None
        if checkout not in self._copies:
            place = self._scratch / f"checkout-{len(self._copies)}"
            place.mkdir()
            snapshot = take_snapshot(checkout, checkout, self._git, place / "snapshot", home=None)
            layout = Layout(str(place), snapshot.project, snapshot.home)
            WorkingCopy(layout, snapshot)
            self._copies[checkout] = Path(layout.in_copy(snapshot.project))
        return os.fspath(self._copies[checkout] / folder.relative_to(checkout))
