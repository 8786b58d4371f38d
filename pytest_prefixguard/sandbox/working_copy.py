"""A child's copy of the user's files, and how the writes of one run are undone."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from os import scandir  # bound now, before the listing order is mutated

from pytest_prefixguard.sandbox.archive import Archive, Entry, Manifest, State, extract, link
from pytest_prefixguard.sandbox.paths import Layout, is_under
from pytest_prefixguard.sandbox.snapshot import Snapshot
from pytest_prefixguard.system.files import is_link, remove_file, remove_tree

# Objects are only ever added, and one that nothing refers to does no harm.
_GIT_OBJECTS = os.path.join(os.sep + ".git", "objects")
_FILE_IS_OPEN = 32  # Windows' ERROR_SHARING_VIOLATION


class WorkingCopy:
    """A child's copy of the files.

    Reading every file's state is slow in a large project, so it is done only after a write.
    """

    def __init__(self, layout: Layout, snapshot: Snapshot) -> None:
        self._layout = layout
        self._manifest: Manifest = {}
        for path, entry in snapshot.manifest().items():
            target = entry.state.link_target
            if target != path and os.path.isabs(target) and _is_in_copy(layout, path, target):
                entry = Entry(State.link_to(layout.in_copy(target)))
            self._manifest[layout.in_copy(path).rstrip(os.sep)] = entry
        os.makedirs(os.path.dirname(next(iter(self._manifest))), exist_ok=True)
        extract(self._manifest)
        self.opened_for_writing: set[str] = set()
        """These may be written at any later time, through a handle that is still open."""
        self.may_have_changed = False
        if sys.platform == "win32":
            self._copy_what_was_not_linked()
            # Windows keeps no modes and may have made copies for links. That is no run's doing.
            self.may_have_changed = True
            self.checkpoint()

    def _copy_what_was_not_linked(self) -> None:
        """A run that lacked one of the project's files could pass for the wrong reason."""
        project = self._layout.in_copy(self._layout.project)
        for path, entry in self._manifest.items():
            if entry.state.link_target and is_under(path, project) and not os.path.lexists(path):
                original = os.path.join(os.path.dirname(path), entry.state.link_target)
                if os.path.isdir(original):
                    raise OSError(f"cannot link to {original}; turn on Windows' Developer Mode")
                if os.path.isfile(original):
                    shutil.copy2(original, path)

    def checkpoint(self) -> Manifest:
        """Remember the files as they are now."""
        if changes := self._changes():
            manifest = dict(self._manifest)
            with closing(Archive(os.path.join(self._layout.scratch, "checkpoints"))) as archive:
                for path, state in changes.items():
                    if state is None:
                        del manifest[path]
                    else:
                        with suppress(FileNotFoundError, PermissionError):
                            manifest[path] = archive.add(path, state)
            self._manifest = manifest
        return self._manifest

    def restore(self, checkpoint: Manifest) -> list[str]:
        """Go back to a checkpoint, and return the paths that had changed."""
        if checkpoint is not self._manifest:
            self._manifest, self.may_have_changed = checkpoint, True
        changes = self._changes()
        in_use = _open_files() if changes else set()
        for path, state in reversed(changes.items()):
            wanted = checkpoint.get(path)
            with suppress(FileNotFoundError):
                if state and wanted and stat.S_IFMT(state.mode) == stat.S_IFMT(wanted.state.mode):
                    _prepare_for_rewrite(path, wanted.state)
                elif state and (wanted or _identity(path) not in in_use):
                    _remove(path)
        wanted_again = {path: checkpoint[path] for path in sorted(changes) if path in checkpoint}
        extract({p: e for p, e in wanted_again.items() if e.archive or not os.path.lexists(p)})
        for path, entry in wanted_again.items():
            if entry.archive:
                os.chmod(path, stat.S_IMODE(entry.state.mode))
        return list(changes)

    def _changes(self) -> dict[str, State | None]:
        """The state of each path that differs from the manifest, or None if the path is gone."""
        manifest = self._manifest
        if not self.may_have_changed and not any(map(self._differs, list(self.opened_for_writing))):
            return {}
        self.may_have_changed = False
        found = dict(_states_under(self._layout.copy))
        changes: dict[str, State | None] = {
            path: state
            for path, state in found.items()
            if path not in manifest or manifest[path].state != state
        }
        # SQLite writes the index of its log through a memory map, which changes no timestamp.
        indexes = [path.removesuffix("-wal") + "-shm" for path in changes if path.endswith("-wal")]
        changes |= {path: found[path] for path in indexes if path in found}
        for path in manifest.keys() - found.keys() - {self._layout.copy}:
            if not (_GIT_OBJECTS in path and os.path.lexists(path)):
                changes[path] = None
        return changes

    def _differs(self, path: str) -> bool:
        try:
            state = State.of(path)
        except OSError:
            return path in self._manifest
        return path not in self._manifest or state != self._manifest[path].state


def _is_in_copy(layout: Layout, path: str, target: str) -> bool:
    """Whether the user's link should lead to the copy of its target, as a linked dotfile should."""
    is_within_home = bool(layout.home) and all(is_under(p, layout.home) for p in (path, target))
    return is_under(target, layout.project) or (
        is_within_home and not is_under(path, layout.project)
    )


def _states_under(folder: str) -> Iterator[tuple[str, State]]:
    waiting = [folder]
    while waiting:
        with suppress(OSError), scandir(waiting.pop()) as children:
            for child in children:
                try:
                    state = State.of(child.path, child.stat(follow_symlinks=False))
                except OSError:
                    continue
                yield child.path, state
                if stat.S_ISDIR(state.mode) and not child.path.endswith(_GIT_OBJECTS):
                    waiting.append(child.path)


def _prepare_for_rewrite(path: str, wanted: State) -> None:
    if wanted.link_target:
        os.unlink(path)
    elif stat.S_ISDIR(wanted.mode):
        os.chmod(path, stat.S_IMODE(wanted.mode))
    else:
        os.chmod(path, 0o600)
        if os.lstat(path).st_size != wanted.size:  # Windows cannot truncate a mapped file
            os.truncate(path, wanted.size)


def _remove(path: str) -> None:
    if not stat.S_ISDIR(State.of(path).mode):
        try:
            remove_file(path)
        except PermissionError as error:
            if getattr(error, "winerror", None) != _FILE_IS_OPEN:  # it stays, as on other systems
                raise
    elif path.endswith(_GIT_OBJECTS):
        remove_tree(path)
    else:
        with suppress(OSError):  # it holds a file that is still open
            os.rmdir(path)


def _identity(file: str | int) -> tuple[int, int]:
    status = os.fstat(file) if isinstance(file, int) else os.lstat(file)
    return status.st_dev, status.st_ino


def _open_files() -> set[tuple[int, int]]:
    """Return the identity of each open file.

    A new file that is still open stays, since a database fails once its file is removed.
    """
    found = set()
    with suppress(OSError), scandir("/dev/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                found.add(_identity(int(descriptor.name)))
    return found


def replace_links(layout: Layout, path: str, *, follows_last: bool) -> None:
    """Turn each of our links on the way to `path` into a copy, so that it can be written."""
    here = layout.copy
    for name in os.path.relpath(path, layout.copy).split(os.sep):
        here = os.path.join(here, name)
        if not os.path.lexists(here) or (here == path and not follows_last):
            return
        original = State.of(here).link_target
        if not original or layout.in_copy(original) != here:
            continue
        if os.path.lexists(original) and is_link(
            os.lstat(original)
        ):  # the user's own link, which now leads on within the copy
            os.unlink(here)
            link(target := layout.in_copy(os.path.realpath(original)), here)
            replace_links(layout, target + path.removeprefix(here), follows_last=follows_last)
            return
        if os.path.isdir(original):
            os.unlink(here)
            os.mkdir(here, 0o700)
            with scandir(original) as children:
                for child in children:
                    link(child.path, os.path.join(here, child.name))
        elif os.path.isfile(original):
            os.unlink(here)
            shutil.copy2(original, here)
