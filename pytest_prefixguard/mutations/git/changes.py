"""Change a repository's state in place, and undo that afterwards."""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from pytest_prefixguard.sandbox.git import Repository

_FOLDERS_EDITED = 100
_EDITED, _NEW = "prefixguard_edited", "prefixguard_new"


class Changes:
    """The changes that are in force in one repository."""

    def __init__(self, repository: Repository, mutations: Collection[str]) -> None:
        self.repository = repository
        self.names = [name for name in _CHANGES if name in mutations]
        self._undo = ExitStack()

    def apply(self) -> None:
        for name in self.names:
            _CHANGES[name](self)

    def undo(self) -> None:
        if self.repository.git_dir.is_dir():  # the test may have removed it
            self._undo.close()

    def write(self, path: Path, content: bytes) -> None:
        self.change(path, lambda: path.write_bytes(content))

    def change(
        self, path: Path, make: Callable[[], object], otherwise: Callable[[], object] | None = None
    ) -> None:
        """The file is put back only if nobody has changed it since, as by a commit."""
        before = (path.read_bytes(), path.stat()) if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        make()
        made = path.read_bytes()

        def put_back() -> None:
            if not path.exists() or path.read_bytes() != made:
                if otherwise:
                    otherwise()
            elif before is None:
                path.unlink()
            else:
                path.write_bytes(before[0])
                os.utime(path, ns=(before[1].st_atime_ns, before[1].st_mtime_ns))

        self._undo.callback(put_back)

    def stage(self, *arguments: str) -> None:
        run = self.repository.run
        self.change(
            self.repository.git_dir / "index",
            lambda: run("add", *arguments),
            lambda: run("update-index", "--force-remove", _EDITED, _NEW, check=False),
        )

    def flip_executable_bit(self, path: Path) -> None:
        def flip() -> None:
            with suppress(FileNotFoundError):
                path.chmod(path.stat().st_mode ^ stat.S_IXUSR)

        flip()
        self._undo.callback(flip)

    def stage_as_executable(self, paths: Collection[Path]) -> None:
        """Where files have no executable bit, as on Windows, only the index can show one."""
        names = {path.relative_to(self.repository.path).as_posix() for path in paths}

        def set_mode(mode: str) -> None:
            entries = self.repository.run("ls-files", "-z", "--stage").split("\0")
            chosen = (entry for entry in entries if entry.partition("\t")[2] in names)
            listing = "".join(f"{mode} {entry.partition(' ')[2]}\0" for entry in chosen)
            self.repository.run("update-index", "-z", "--index-info", stdin=os.fsencode(listing))

        set_mode("100755")
        self._undo.callback(set_mode, "100644")


def _branch(changes: Changes) -> None:
    repository = changes.repository
    if head := repository.head():
        changes.write(repository.git_dir / "refs/heads/prefixguard-topic", f"{head}\n".encode())
    changes.write(repository.git_dir / "HEAD", b"ref: refs/heads/prefixguard-topic\n")


def _commit(changes: Changes) -> None:
    """Commit whatever is pending, so that a tree that was dirty also turns clean."""
    repository = changes.repository
    head = repository.head()
    if repository.run("status", "--porcelain"):
        changes.stage("--all")
    parent = ("-p", head) if head else ()
    commit = repository.run("commit-tree", *parent, "-m", "Carry on", repository.run("write-tree"))
    ref = repository.run("symbolic-ref", "--quiet", "HEAD", check=False) or "HEAD"
    changes.write(repository.git_dir / ref, f"{commit}\n".encode())


def _dirty(changes: Changes) -> None:
    """Make the tree dirty.

    Only our own file's text is edited, since a prompt may read the user's.
    """
    repository = changes.repository
    editable = repository.run("config", "--get", "prefixguard.editable", check=False)
    if editable == ".":
        paths = _one_file_in_each_folder(repository)
        if repository.run("config", "--type=bool", "core.fileMode", check=False) == "false":
            changes.stage_as_executable(paths)
        else:
            for path in paths:
                changes.flip_executable_bit(path)
    elif editable and (path := repository.path / editable).exists():
        changes.write(path, path.read_bytes() + b"\nan edit\n")
    changes.write(repository.path / _EDITED, b"one\n")
    changes.stage("--force", _EDITED)
    changes.write(repository.path / _EDITED, b"one\n\nan edit\n")
    changes.write(repository.path / _NEW, b"new\n")


def _one_file_in_each_folder(repository: Repository) -> list[Path]:
    """Pick a file in each folder, so that a status limited to one path sees a change too.

    Programs stay runnable.
    """
    by_folder = {}
    for line in repository.run("ls-files", "-z", "--stage").split("\0"):
        if line.startswith("100644"):
            name = line.partition("\t")[2]
            by_folder[name.rpartition("/")[0]] = name
    names = sorted(by_folder.values(), key=lambda name: name.count("/"))[:_FOLDERS_EDITED]
    return [path for name in names if not (path := repository.path / name).is_symlink()]


_CHANGES: dict[str, Callable[[Changes], None]] = {
    "git-branch": _branch,
    "git-commit": _commit,
    "git-dirty": _dirty,
}
