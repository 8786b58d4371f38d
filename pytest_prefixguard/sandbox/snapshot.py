"""Decide what a child's copy holds, and store that before any test has changed it."""

import os
import pickle
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pytest_prefixguard.sandbox import git_folder
from pytest_prefixguard.sandbox.archive import FOLDER, Archive, Entry, Manifest, State
from pytest_prefixguard.sandbox.git import Repository, find_checkout
from pytest_prefixguard.sandbox.paths import is_under
from pytest_prefixguard.system.files import is_folder

MOST_FILES, MOST_BYTES = 500_000, 4 * 2**30
"""A project past either limit is refused."""
# What git ignores is linked rather than copied, once it is past either of these.
_LARGE_FILES, _LARGE_BYTES = 2000, 50 * 2**20
# Outside git, the signs of a folder that a tool fills.
_TOOL_FOLDERS = {"node_modules", ".tox", ".nox"}
_TOOL_FILES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
# The home folder is copied from the top down, as far as these allow. The rest is linked.
_HOME_FILES, _HOME_FOLDER_FILES, _HOME_FILE_BYTES = 600, 150, 2**17
# macOS asks the user's consent before some of these are read, and others hold keys.
_PRIVATE_FOLDERS = {
    *("Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures", "AppData"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", "gcloud"),
}
_CLOUD_FOLDERS = ("OneDrive", "Dropbox", "iCloud")  # reading a file there may download it
_MOST_NEIGHBOURS = 300


class TooLarge(OSError):
    """The project is past a limit. The message is written for the user."""


@dataclass(frozen=True)
class Snapshot:
    project: str
    home: str
    manifest_file: str

    def manifest(self) -> Manifest:
        """Keyed by the user's own paths."""
        manifest: Manifest = pickle.loads(Path(self.manifest_file).read_bytes())
        return manifest


def take_snapshot(
    root: Path, start: Path, git: str | None, folder: Path, home: Path | None
) -> Snapshot:
    """Store in `folder` the checkout that holds `root`, the home folder and the way to `start`."""
    root, home, folder = root.resolve(), home and home.resolve(), folder.resolve()
    checkout = find_checkout(root)
    holds_dotfiles = checkout and home and checkout != root and home.is_relative_to(checkout)
    project = checkout if checkout and not holds_dotfiles else root
    folder.mkdir()
    with closing(Archive(str(folder / "files"))) as archive:
        walk = _Walk(str(project), archive, git, folder)
        for path in filter(None, (project, home, start.resolve())):
            walk.add_folders_down_to(path)
        if project != home or project == checkout:
            walk.add_project()
        if home:
            walk.add_home(str(home))
        walk.add_neighbours()
    (folder / "manifest").write_bytes(pickle.dumps(walk.manifest))
    return Snapshot(str(project), str(home or ""), str(folder / "manifest"))


class _Walk:
    def __init__(self, project: str, archive: Archive, git: str | None, folder: Path) -> None:
        self.manifest: Manifest = {}
        self._project = project
        self._archive, self._git, self._folder = archive, git, folder
        self._ours = str(folder.parent)
        self._unlisted: dict[str, None] = {}
        """Folders that were added only as the way to another."""
        self._ignored: set[str] = set()
        self._not_copied: list[str] = []
        self._repositories = 0

    def add_folders_down_to(self, path: Path) -> None:
        for folder in map(str, (*reversed(path.parents), path)):
            self.manifest[folder], self._unlisted[folder] = FOLDER, None

    def add_neighbours(self) -> None:
        """Link what lies beside those folders. A `.git` there would lead git out of the copy."""
        for folder in self._unlisted:
            for child in islice(_children(folder), _MOST_NEIGHBOURS):
                if child.path not in self.manifest and child.name != ".git":
                    self._link(child.path)

    def add_project(self) -> None:
        if repository := self._add_tree(self._project):
            git_folder.commit_pending_work(repository, self._not_copied)
            self._add_git_folder(repository)

    def _add_tree(self, folder: str, *, in_git: bool = False) -> Repository | None:
        """Returns the folder's own repository, if it has one, without having added it."""
        self._unlisted.pop(folder, None)
        children = list(_children(folder))
        repository = (
            self._repository_at(folder) if any(c.name == ".git" for c in children) else None
        )
        in_git = in_git or repository is not None
        for child in children:
            path = child.path
            # A `.git` file that we could not follow might still lead git to the user's folders.
            if child.name == ".git" and (repository or not self._git or child.is_file()):
                continue
            if path == self._ours:
                self._not_copied.append(path)
            elif path not in self._unlisted and self._is_linked(child, in_git=in_git):
                self._link(path)
                self._not_copied.append(path)
            elif not self._copy(child) or is_under(
                self.manifest[path].state.link_target, self._project
            ):
                self._not_copied.append(path)
            elif is_folder(child) and (nested := self._add_tree(path, in_git=in_git)):
                self._add_git_folder(nested)
        if len(self.manifest) > MOST_FILES:
            raise TooLarge(f"it has over {MOST_FILES:,} files that git does not ignore")
        return repository

    def _is_linked(self, child: os.DirEntry[str], *, in_git: bool) -> bool:
        if is_folder(child):
            if os.path.exists(os.path.join(child.path, "pyvenv.cfg")):
                return True
            if not in_git and (child.name in _TOOL_FOLDERS or _has_tool_files(child.path)):
                return True
        return child.path in self._ignored and _is_large(child)

    def _repository_at(self, folder: str) -> Repository | None:
        dot_git = Path(folder, ".git")
        if not self._git or not (dot_git.is_file() or (dot_git / "objects").is_dir()):
            return None
        self._repositories += 1
        destination = self._folder / f"git-{self._repositories}"
        try:
            repository = git_folder.detached_repository(self._git, Path(folder), destination)
            self._ignored |= git_folder.ignored_paths(repository)
        except OSError:
            if folder == self._project:
                raise
            return None  # a test's data may hold a `.git` that is no repository
        return repository

    def _add_git_folder(self, repository: Repository) -> None:
        """Add a `.git` folder without its objects, which each copy reads through `alternates`."""
        source, target = str(repository.git_dir), os.path.join(repository.path, ".git")
        lent = repository.git_dir.with_name(f"{repository.git_dir.name}-objects")
        (repository.git_dir / "objects").rename(lent)
        for name in ("info", "pack"):
            (repository.git_dir / "objects" / name).mkdir(parents=True)
        alternates = os.fsencode(lent) + b"\n" + (lent / "info/alternates").read_bytes()
        (repository.git_dir / "objects/info/alternates").write_bytes(alternates)
        for parent, _, names in os.walk(source):
            self.manifest[target + parent.removeprefix(source)] = FOLDER
            for path in (os.path.join(parent, name) for name in names):
                entry = self._archive.add(path, State.of(path))
                self.manifest[target + path.removeprefix(source)] = entry

    def add_home(self, home: str) -> None:
        """Add the top of the home folder.

        Files that only their owner may read are linked, so that keys are not copied.
        """
        if home not in self._unlisted:  # it was copied as part of the project
            return
        waiting, limit = deque([home]), len(self.manifest) + _HOME_FILES
        while waiting:
            folder = waiting.popleft()
            children = list(
                islice(_children(folder), None if folder == home else _HOME_FOLDER_FILES)
            )
            if folder not in self._unlisted:
                names = {child.name for child in children}
                is_full = len(children) == _HOME_FOLDER_FILES or len(self.manifest) > limit
                if is_full or names & {".git", *_TOOL_FILES} or not os.access(folder, os.R_OK):
                    self._link(folder)
                    continue
                self.manifest[folder] = FOLDER
            self._unlisted.pop(folder, None)
            for child in children:
                is_project = self._project != home and is_under(child.path, self._project)
                if is_project or child.name == ".git" or child.path == self._ours:
                    continue
                if is_folder(child) and (
                    not _is_private(child.name) or child.path in self._unlisted
                ):
                    waiting.append(child.path)
                elif _is_small_and_public(child) or child.is_symlink():
                    self._copy(child)
                else:
                    self._link(child.path)

    def _copy(self, child: os.DirEntry[str]) -> bool:
        """Add one file.

        What cannot be copied, such as a socket or another user's file, is linked instead.
        """
        path = child.path
        try:
            state = State.of(path, child.stat(follow_symlinks=False))
            if self._archive.size + state.size > MOST_BYTES:
                raise TooLarge(f"it has over {MOST_BYTES >> 30} GiB that git does not ignore")
            if stat.S_ISDIR(state.mode):
                self.manifest[path] = Entry(State(state.mode | 0o700))
            elif stat.S_ISREG(state.mode) or state.link_target:
                self.manifest[path] = self._archive.add(path, state)
            else:
                raise PermissionError(path)
        except (PermissionError, FileNotFoundError):
            self._link(path)
            return False
        return True

    def _link(self, path: str) -> None:
        self.manifest[path] = Entry(State.link_to(path))


def _children(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(PermissionError, FileNotFoundError, NotADirectoryError), os.scandir(folder) as it:
        yield from it


def _is_private(name: str) -> bool:
    return name in _PRIVATE_FOLDERS or name.startswith(_CLOUD_FOLDERS)


def _has_tool_files(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in _TOOL_FILES)


def _is_small_and_public(child: os.DirEntry[str]) -> bool:
    with suppress(OSError):
        status = child.stat(follow_symlinks=False)
        is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _HOME_FILE_BYTES
        return is_small and bool(status.st_mode & (stat.S_IRGRP | stat.S_IROTH))
    return False


def _is_large(top: os.DirEntry[str]) -> bool:
    waiting, files, size = [top], 0, 0
    while waiting and files <= _LARGE_FILES and size <= _LARGE_BYTES:
        child, files = waiting.pop(), files + 1
        with suppress(OSError):
            if is_folder(child):
                waiting += islice(_children(child.path), _LARGE_FILES + 1)
            else:
                size += child.stat(follow_symlinks=False).st_size
    return files > _LARGE_FILES or size > _LARGE_BYTES
