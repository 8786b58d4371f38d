"""Change a repository's state in place, in a way that can be undone to the byte."""

import pickle
from collections.abc import Callable, Collection
from pathlib import Path

from pytest_prefixguard.mutations.git.repository import Repository

_FOLDERS_EDITED = 100


class _Journal:
    """The changes in force, and what each file held before them."""

    def __init__(self, repository: Repository, changes: list[str]) -> None:
        self.repository = repository
        self.changes = changes
        self._before: dict[Path, bytes | None] = {}

    def keep(self, path: Path) -> None:
        self._before.setdefault(path, path.read_bytes() if path.exists() else None)

    def write(self, path: Path, content: bytes) -> None:
        self.keep(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def undo(self) -> None:
        for path, content in self._before.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif path.parent.is_dir():
                path.write_bytes(content)
        self.repository.run("update-index", "-q", "--refresh", check=False)


def _branch(journal: _Journal) -> None:
    repository = journal.repository
    if head := repository.head():
        journal.write(repository.git_dir / "refs/heads/prefixguard-topic", f"{head}\n".encode())
    journal.write(repository.git_dir / "HEAD", b"ref: refs/heads/prefixguard-topic\n")


def _commit(journal: _Journal) -> None:
    """Commit whatever is pending, so that a tree that was dirty also turns clean."""
    repository = journal.repository
    head = repository.head()
    repository.run("add", "--all", check=False)
    parent = ("-p", head) if head else ()
    commit = repository.run("commit-tree", *parent, "-m", "Carry on", repository.run("write-tree"))
    ref = repository.run("symbolic-ref", "--quiet", "HEAD", check=False) or "HEAD"
    journal.write(repository.git_dir / ref, f"{commit}\n".encode())


def _dirty(journal: _Journal) -> None:
    """A test's own files may be read into its prompt, so there we edit only a file that we add."""
    repository = journal.repository
    added = repository.path / "prefixguard_edited"
    journal.write(added, b"one\n")
    editable = _editable(repository)
    repository.run("add", "--force", added.name)
    for path in {added, *editable}:
        journal.write(path, path.read_bytes() + b"\nan edit\n")
    journal.write(repository.path / "prefixguard_new", b"new\n")


def _editable(repository: Repository) -> list[Path]:
    patterns = repository.run("config", "--get-all", "prefixguard.editable", check=False).split()
    names = repository.run("ls-files", "-z", *patterns).split("\0") if patterns else []
    tracked = [repository.path / name for name in names]
    # One file a folder, so that a status limited to a path sees an edit too.
    by_folder = {path.parent: path for path in tracked if path.is_file() and not path.is_symlink()}
    return sorted(by_folder.values(), key=lambda path: len(path.parts))[:_FOLDERS_EDITED]


_CHANGES: dict[str, Callable[[_Journal], None]] = {
    "git-branch": _branch,
    "git-commit": _commit,
    "git-dirty": _dirty,
}


def bring_to(repository: Repository, state: Collection[str]) -> None:
    """Leave the repository with just the changes that the mutations in `state` call for."""
    wanted = [name for name in _CHANGES if name in state]
    record = repository.git_dir / "prefixguard-journal"
    if record.exists():
        previous: _Journal = pickle.loads(record.read_bytes())
        if previous.repository == repository:  # else it came along in a copy of the folder
            if previous.changes == wanted:
                return
            previous.undo()
        record.unlink()
    is_real = all((repository.git_dir / name).exists() for name in ("HEAD", "objects", "refs"))
    if not wanted or not is_real:  # a test may fake a `.git`
        return
    journal = _Journal(repository, wanted)
    journal.keep(repository.git_dir / "index")
    try:
        for name in wanted:
            _CHANGES[name](journal)
    finally:
        record.write_bytes(pickle.dumps(journal))
