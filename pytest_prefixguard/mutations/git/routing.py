"""Decide where a git command runs: by the repository it aims at, never by what it does there."""

import os
import shutil
import sys
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_prefixguard.mutations.git.changes import bring_to
from pytest_prefixguard.mutations.git.repository import GitError, Repository, without_repository

_OPTIONS_WITH_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_NEED_NO_REPOSITORY = {"", "init", "clone", "version", "help"}
_LOCATION_FLAGS = {
    *("--show-toplevel", "--show-cdup", "--show-prefix", "--show-superproject-working-tree"),
    *("--git-dir", "--git-common-dir", "--absolute-git-dir", "--path-format=absolute"),
}
# Before any other verb our changes are undone, lest the test's own commits take them in.
_READING_VERBS = {
    *("status", "diff", "diff-index", "diff-files", "diff-tree", "log", "shortlog", "show"),
    *("rev-parse", "rev-list", "describe", "name-rev", "ls-files", "ls-tree", "cat-file"),
    *("for-each-ref", "show-ref", "merge-base", "blame", "grep", "cherry", "whatchanged"),
}
_READING_WITHOUT_OPERANDS = {"branch", "tag", "symbolic-ref"}
_LISTING = {"-l", "--list", "--points-at", "--contains", "--no-contains", "--merged", "--no-merged"}
_READING_WITH = {
    "branch": _LISTING,
    "tag": _LISTING,
    "worktree": {"list"},
    "commit": {"--dry-run", "--short", "--porcelain"},
    "add": {"-n", "--dry-run"},
    "clean": {"-n", "-nd", "-dn", "--dry-run"},
}
_TROUBLE_BYTES = 1000


@dataclass
class _Command:
    folder: Path
    git_dir: Path | None
    settings: list[str] = field(default_factory=list)
    """Options before the verb, without those that choose a repository."""
    verb: str = ""
    rest: list[str] = field(default_factory=list)

    @property
    def only_reads(self) -> bool:
        if any(word.partition("=")[0] in _READING_WITH.get(self.verb, ()) for word in self.rest):
            return True
        if self.verb in _READING_WITHOUT_OPERANDS:
            return all(word.startswith("-") or word == "HEAD" for word in self.rest)
        return self.verb in _READING_VERBS


def _parse(args: Sequence[str], folder: Path, environment: Mapping[str, str]) -> _Command:
    command = _Command(folder, None)
    git_dir = environment.get("GIT_DIR")
    words = iter(args)
    for word in words:
        if not word.startswith("-"):
            command.verb, command.rest = word, list(words)
            break
        option, has_value, value = word.partition("=")
        spelling = [word]
        if option in _OPTIONS_WITH_VALUES and not has_value:
            spelling.append(value := next(words, ""))
        if option == "-C":
            command.folder /= value
        elif option == "--git-dir":
            git_dir = value
        elif option != "--work-tree":
            command.settings += spelling
    command.folder = command.folder.resolve()
    command.git_dir = (command.folder / git_dir).resolve() if git_dir else None
    return command


def find_checkout(folder: Path) -> Path | None:
    """The top of the working tree that holds `folder`, or the bare repository that does."""
    for candidate in (folder, *folder.parents):
        is_bare = (candidate / "HEAD").is_file() and (candidate / "objects").is_dir()
        if (candidate / ".git").exists() or (is_bare and candidate.name != ".git"):
            return candidate
    return None


@dataclass(frozen=True)
class Route:
    args: list[str]
    environment: dict[str, str]
    own: Repository | None = None
    """The repository, where it is one that the test made."""


@dataclass(frozen=True)
class Router:
    git: str
    root: Path
    """The child's temporary root. Nothing outside it is ever changed."""

    def begin(self) -> None:
        """Set room aside for the news of a full disk."""
        (self.root / "git-trouble").write_bytes(b" " * _TROUBLE_BYTES)

    def trouble(self) -> str:
        """Why a repository could not be prepared. The agent may have swallowed that error."""
        return (self.root / "git-trouble").read_bytes().decode(errors="replace").strip()

    def route(
        self,
        args: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        state: Collection[str],
    ) -> Route:
        """Get a repository into `state` for this command, and say how to run it there."""
        command = _parse(args, folder, environment)
        unchanged = Route(list(args), {**environment, "GIT_ALLOW_PROTOCOL": "file"})
        if command.verb in _NEED_NO_REPOSITORY or not command.folder.is_dir():
            return unchanged
        checkout = find_checkout(command.git_dir or command.folder)
        is_own = checkout and self._is_own(checkout)
        asks_location = command.verb == "rev-parse" and _LOCATION_FLAGS.issuperset(command.rest)
        if checkout and asks_location and not is_own:
            return unchanged
        stand_in = self.repository_for(checkout, state if command.only_reads else ())
        if is_own:
            return Route(unchanged.args, unchanged.environment, stand_in)
        inside, rest = stand_in.path, command.rest
        if checkout:
            rest = [_moved(word, checkout, stand_in.path) for word in rest]
            inside = Path(_moved(str(command.folder), checkout, stand_in.path))
            inside = inside if inside.is_relative_to(stand_in.path) else stand_in.path
            inside.mkdir(parents=True, exist_ok=True)
        return Route(
            ["-C", str(inside), *command.settings, command.verb, *rest],
            # It has the user's remotes, and must reach none of them.
            without_repository(environment) | {"GIT_ALLOW_PROTOCOL": "none"},
        )

    def repository_for(self, checkout: Path | None, state: Collection[str]) -> Repository:
        """The test's own repository, or else a stand-in, brought into `state`."""
        is_own = checkout and self._is_own(checkout)
        found = Repository(self.git, checkout) if checkout and is_own else self._stand_in(checkout)
        self.change(found, state)
        return found

    def change(self, repository: Repository, state: Collection[str]) -> None:
        if repository.git_dir.is_dir() and repository.git_dir.resolve().is_relative_to(self.root):
            with self._working():
                bring_to(repository, state)

    def _stand_in(self, checkout: Path | None) -> Repository:
        """A clean copy of one of the user's repositories, or a new one where there is none."""
        folder = self.root / "git" / f"{zlib.crc32(os.fsencode(checkout or '')):08x}"
        stand_in = Repository(self.git, folder / (checkout.name if checkout else "project"))
        with self._working():
            if not stand_in.path.exists():
                # Made aside, since a caller's timeout may kill a shim halfway.
                draft = Repository(self.git, folder / f".draft-{os.getpid()}")
                try:
                    if checkout:
                        draft.copy_from(Repository(self.git, checkout))
                except GitError:
                    shutil.rmtree(draft.path, ignore_errors=True)
                if not draft.path.exists():
                    draft.create()
                draft.path.rename(stand_in.path)
        return stand_in

    def _is_own(self, checkout: Path) -> bool:
        git_dir = checkout / ".git"
        if git_dir.is_file():  # a linked worktree, which may belong to a repository elsewhere
            git_dir = checkout / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        return git_dir.resolve().is_relative_to(self.root)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Threads and shims share these repositories, so one works at a time."""
        lock = os.open(self.root / "git-trouble", os.O_RDWR)
        try:
            _acquire(lock)
            yield
        except OSError as error:
            if os.read(lock, 1) == b" ":  # the first error is the cause of any others
                os.lseek(lock, 0, os.SEEK_SET)
                os.write(lock, os.fsencode(" ".join(str(error).split()))[:_TROUBLE_BYTES])
            raise
        finally:
            os.close(lock)


def _acquire(file: int) -> None:
    """A lock that ends with its process. A shim has no site-packages, so no filelock."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            with suppress(OSError):  # it gives up after ten seconds
                msvcrt.locking(file, msvcrt.LK_LOCK, 1)
                break
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


def _moved(word: str, checkout: Path, stand_in: Path) -> str:
    """A path inside the checkout, as the same path inside its stand-in."""
    path = Path(word)
    if path.is_absolute() and path.resolve().is_relative_to(checkout):
        return str(stand_in / path.resolve().relative_to(checkout))
    return word
