"""Decide where a git command runs: by the repository it aims at, never by what it does there."""

import os
import shutil
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
    *("for-each-ref", "show-ref", "merge-base", "blame", "grep"),
}
_READING_WITHOUT_OPERANDS = {"branch", "symbolic-ref"}
_LOCK_PATIENCE = 12_000  # tries, 10 ms apart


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

    def route(
        self,
        args: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        state: Collection[str],
    ) -> Route:
        """Get a repository into `state` for this command, and say how to run it there."""
        command = _parse(args, folder, environment)
        unchanged = Route(list(args), dict(environment))
        if command.verb in _NEED_NO_REPOSITORY or not command.folder.is_dir():
            return unchanged
        checkout = find_checkout(command.git_dir or command.folder)
        if checkout and self._is_own(checkout):
            own = Repository(self.git, checkout)
            self.change(own, state if command.only_reads else ())
            return Route(unchanged.args, unchanged.environment, own)
        if checkout and command.verb == "rev-parse" and _LOCATION_FLAGS.issuperset(command.rest):
            return unchanged

        stand_in = self.stand_in(checkout)
        self.change(stand_in, state if command.only_reads else ())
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

    def change(self, repository: Repository, state: Collection[str]) -> None:
        if repository.git_dir.is_dir() and repository.git_dir.resolve().is_relative_to(self.root):
            with self._lock():
                bring_to(repository, state)

    def stand_in(self, checkout: Path | None) -> Repository:
        """A clean copy of one of the user's repositories, or a new one where there is none."""
        folder = self.root / "git" / f"{zlib.crc32(os.fsencode(checkout or '')):08x}"
        stand_in = Repository(self.git, folder / (checkout.name if checkout else "project"))
        with self._lock():
            if not stand_in.path.exists():
                try:
                    if checkout:
                        stand_in.copy_from(Repository(self.git, checkout))
                except GitError:
                    shutil.rmtree(stand_in.path, ignore_errors=True)
                if not checkout or not stand_in.path.exists():
                    stand_in.create()
        return stand_in

    def _is_own(self, checkout: Path) -> bool:
        git_dir = checkout / ".git"
        if git_dir.is_file():  # a linked worktree, which may belong to a repository elsewhere
            git_dir = checkout / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        return git_dir.resolve().is_relative_to(self.root)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """Threads and shims share these repositories. A shim starts without site-packages."""
        lock = self.root / "git-lock"
        for _ in range(_LOCK_PATIENCE):
            try:
                lock.mkdir()
                break
            except FileExistsError:
                time.sleep(0.01)
        try:
            yield
        finally:
            lock.rmdir()


def _moved(word: str, checkout: Path, stand_in: Path) -> str:
    """A path inside the checkout, as the same path inside its stand-in."""
    path = Path(word)
    if path.is_absolute() and path.resolve().is_relative_to(checkout):
        return str(stand_in / path.resolve().relative_to(checkout))
    return word
