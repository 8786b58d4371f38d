"""Bring repositories into the state that the git mutations in force call for.

Few prompts involve git, so a repository is changed only when it is about to be read: when a
process starts, or when a library opens its `.git` folder.
"""

import errno
import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.git import stalling
from pytest_prefixguard.mutations.git.changes import Changes
from pytest_prefixguard.mutations.git.commands import GitUse, is_git
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.shim import Shim
from pytest_prefixguard.sandbox.git import Repository, find_checkout
from pytest_prefixguard.sandbox.other_checkouts import OtherCheckouts, folders_named
from pytest_prefixguard.sandbox.patching import when_imported, wrap_function, wrap_method
from pytest_prefixguard.sandbox.paths import Layout

_MISSING = 'echo "git: command not found" >&2; exit 127\n'
_TIMES_OUT = 'case " $* " in *[\\ /]git\\ *) exit 124;; esac\nexec {real} "$@"\n'
_real_time = time.monotonic


class GitState:
    """The git mutations in force. It does nothing until a child that has git installs it."""

    def __init__(self) -> None:
        self.trouble = ""
        """Why a repository could not be changed. The agent may have swallowed that error."""
        self.executable = ""
        self._in_force: frozenset[str] = frozenset()
        self._changes: dict[Path, Changes] = {}
        self._folders: dict[Path, None] = {}
        """Where this run has started processes. A script may go back to any of them."""
        self._workspaces: list[Path] = []
        self._lock = threading.RLock()
        self._unwatched: Callable[[], AbstractContextManager[None]] = nullcontext

    def install(
        self, git: str, layout: Layout, unwatched: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self.executable, self._scratch, self._unwatched = git, Path(layout.scratch), unwatched
        self._project = Path(layout.in_copy(layout.project))
        self._others = OtherCheckouts(git, layout)
        self._shims = {"git-missing": [self._shim("git", _MISSING)]}
        self._shims["git-timeout"] = [self._shim(n, _TIMES_OUT) for n in ("timeout", "gtimeout")]
        wrap_function(shutil, "which", self._which)
        stalling.install(lambda: "git-timeout" in self._in_force)
        when_imported("pygit2", self._follow_pygit2)

    def _shim(self, name: str, script: str) -> Shim | None:
        if os.name == "nt" or not (real := shutil.which(name)):
            return None
        shim = Shim(name, real, self._scratch / f"shim-{name}", (self._scratch,))
        shim.write(script.format(real=shlex.quote(real)))
        return shim

    @contextmanager
    def under(self, mutation: str) -> Iterator[None]:
        before = self._in_force
        try:
            self._enter(before | {mutation})
            yield
        finally:
            self._enter(before)

    def is_under(self, mutation: str) -> bool:
        return mutation in self._in_force

    def _enter(self, mutations: frozenset[str]) -> None:
        self._in_force = mutations
        self.undo_changes()
        for workspace in self._workspaces:
            self._bring(workspace, mutations)

    def adopt(self, workspace: Path) -> None:
        """Keep a repository in step even while nothing reads it through git."""
        if self.executable:
            self._workspaces.append(workspace)
            self._bring(workspace, self._in_force)

    def begin_run(self) -> None:
        self._workspaces.clear()
        self._folders.clear()

    def undo_changes(self) -> None:
        """Undo our changes. They are made again when a repository is next read."""
        for checkout in list(self._changes):
            self._bring(checkout, frozenset())

    def before_launch(self, launch: Launch, use: GitUse) -> None:
        if not self.executable:
            return
        started, mutations = _real_time(), self._seen_by_caller()  # any process may run git
        if is_git(launch) and "git-missing" in mutations:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), launch.program)
        if "git-missing" in mutations and sys.platform == "win32":  # which runs no shell script
            launch.environment["PATH"] = _path_without_git(launch.environment)
        for shim in filter(None, (s for name in mutations for s in self._shims.get(name, ()))):
            shim.interpose(launch)
        if use.runs_git:
            with self._working():
                self._others.aim_at_copies(launch)
            if "git-timeout" in mutations:
                launch.once_started = stalling.stall
        named = re.findall(rf"{re.escape(str(self._scratch))}[^\s'\";:]*", " ".join(launch.words))
        aimed_at = [launch.folder, *map(Path, named), *folders_named(launch)]
        folders = dict.fromkeys(folder.resolve() for folder in aimed_at)
        self._folders |= folders
        folders = folders if is_git(launch) else {self._project: None, **self._folders}
        for checkout in dict.fromkeys(map(find_checkout, folders)):
            self._bring(checkout, frozenset() if use.only_writes else mutations)
        clock.loop_skew -= _real_time() - started  # our work is not git being slow

    def before_reading(self, file: str) -> None:
        """Apply the mutations to a repository that is about to be read.

        Libraries such as GitPython and dulwich read `.git` without running git.
        """
        if self.executable and ".git" in Path(file).parts:
            self._bring(find_checkout(Path(file).resolve()), self._seen_by_caller())

    def _follow_pygit2(self, pygit2: ModuleType) -> None:
        """Patch pygit2, which opens its files in C, where no audit hook sees that."""

        def attribute(original: Any, repository: Any, name: str) -> Any:
            if not name.startswith("_") and vars(repository) and original(repository, "path"):
                self.before_reading(original(repository, "path"))
            return original(repository, name)

        wrap_method(pygit2.Repository, "__getattribute__", attribute)

    def _which(self, original: Any, cmd: Any, *args: Any, **kwargs: Any) -> Any:
        if cmd == "git" and "git-missing" in self._seen_by_caller():
            return None
        return original(cmd, *args, **kwargs)

    def _seen_by_caller(self) -> frozenset[str]:
        return self._in_force if reads.note("git") else frozenset()

    def _bring(self, checkout: Path | None, mutations: frozenset[str]) -> None:
        if checkout is None:
            return
        with self._working():
            wanted = Changes(Repository(self.executable, checkout), mutations)
            if (current := self._changes.get(checkout)) and current.names == wanted.names:
                return
            if current:
                self._changes.pop(checkout).undo()
            git_dir = wanted.repository.git_dir
            # A test may fake a `.git`, and a linked worktree's may lie anywhere.
            is_real = all((git_dir / name).exists() for name in ("HEAD", "objects", "refs"))
            if wanted.names and is_real and git_dir.resolve().is_relative_to(self._scratch):
                self._changes[checkout] = wanted
                wanted.apply()

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._lock, self._unwatched():
                yield
        except OSError as error:
            self.trouble = self.trouble or " ".join(str(error).split())
            raise


def _path_without_git(environment: dict[str, str]) -> str:
    return os.pathsep.join(
        folder
        for folder in os.get_exec_path(environment)
        if not any(os.path.isfile(os.path.join(folder, name)) for name in ("git.exe", "git.cmd"))
    )


git_state = GitState()


def git_mutation(name: str, when: str, **traits: Any) -> Mutation:
    return Mutation(
        name,
        when,
        apply=lambda: git_state.under(name),
        reads=frozenset({"git"}),
        needs_git=True,
        **traits,
    )
