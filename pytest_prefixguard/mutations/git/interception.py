"""Catch every git command that a child starts, directly or through a shell."""

import errno
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.commands import Launch, Shim, before_each_launch
from pytest_prefixguard.mutations.git import libraries, stalling
from pytest_prefixguard.mutations.git.repository import FIXED_DATES, Repository
from pytest_prefixguard.mutations.git.routing import Route, Router, find_checkout
from pytest_prefixguard.mutations.git.shim import publish_state, shim_folder, write_shims
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.patching import wrap_function

_RUNS_GIT = re.compile(
    r"""(?: ^ | [;&|(`{\n] | \b(?:then|do|if)\s    # where a command starts
          | \b(?:g?timeout|env|exec|command|nice|xargs)\s[^;&|]*? )
        \s* (?:\w+=\S*\s+)* (?<![\w.-]) ["']? (?:\S*[/\\])? git(?:\.exe)? ["']? (?:\s|$)""",
    re.VERBOSE,
)
_real_time = time.monotonic


class Interceptor:
    """Does nothing until it is installed, which only a child that has git does."""

    def __init__(self) -> None:
        self.router: Router | None = None
        self._state: frozenset[str] = frozenset()
        self._published: frozenset[str] = frozenset()
        self._own: set[Repository] = set()
        self._project = Path()
        self._project_head: str | None = None

    def install(self, root: Path, project: Path) -> None:
        git = shutil.which("git")
        if git is None:
            return
        self.router, self._project = Router(os.path.abspath(git), root), project
        self.router.begin()
        write_shims(self.router)
        os.environ.update(FIXED_DATES, GIT_ALLOW_PROTOCOL="file", GIT_DEFAULT_REF_FORMAT="files")
        shim = Shim("git", self.router.git, shim_folder(root), (root, project))
        shim.put_on_path()
        before_each_launch(partial(self._prepare, shim))
        wrap_function(shutil, "which", self._find)
        stalling.install(lambda: "git-timeout" in self._state)
        libraries.install(self._checkout_for_library)

    @contextmanager
    def under(self, mutation: str) -> Iterator[None]:
        before = self._state
        try:
            self._enter(before | {mutation})
            yield
        finally:
            self._enter(before)

    def adopt(self, repository: Repository) -> None:
        """Keep a test's repository in step even while no git command runs in it."""
        if self.router:
            self._own.add(repository)
            self.router.change(repository, self._state)

    def forget_repositories(self) -> None:
        self._own.clear()

    def heads(self) -> set[str]:
        """The commits at which the project and the test's own repositories stand."""
        if self.router is None:
            return set()
        if self._project_head is None:
            self._project_head = Repository(self.router.git, self._project).head()
        own = {repository.head() for repository in self._own if repository.git_dir.exists()}
        return {self._project_head, *own} - {""}

    def _enter(self, state: frozenset[str]) -> None:
        self._state = state
        for repository in list(self._own):
            self.adopt(repository)
        self._publish(state)

    def _publish(self, state: frozenset[str]) -> None:
        if self.router and state != self._published:
            publish_state(self.router.root, state)
            self._published = state

    def _state_for_caller(self) -> frozenset[str]:
        # Any process may run git, so each one counts as a read.
        state = self._state if reads.note("git") else frozenset()
        self._publish(state)
        return state

    def _find(self, original: Any, cmd: Any, *args: Any, **kwargs: Any) -> Any:
        if cmd == "git" and "git-missing" in self._state_for_caller():
            return None
        return original(cmd, *args, **kwargs)

    def _prepare(self, shim: Shim, launch: Launch) -> None:
        state, started = self._state_for_caller(), _real_time()
        if self._redirect(shim, launch, state) and "git-timeout" in state:
            launch.once_started = stalling.stall
        clock.loop_skew -= _real_time() - started  # our work is not git being slow

    def _redirect(self, shim: Shim, launch: Launch, state: frozenset[str]) -> bool:
        """Change the launch, and say whether it runs git."""
        words = launch.words
        if not launch.shell and shim.stands_for(launch.program, launch.environment):
            if "git-missing" in state:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), launch.program)
            route = self._route(words[1:], launch, state)
            launch.words, launch.environment = [shim.real, *route.args], route.environment
            launch.executable = None
            return True
        shim.interpose(launch)
        runs_git = any(map(_RUNS_GIT.search, words if launch.is_script else [shlex.join(words)]))
        if runs_git:
            self._route(["status"], launch, state)  # slow, so done before the caller's timeout runs
        return runs_git

    def _route(self, args: list[str], launch: Launch, state: frozenset[str]) -> Route:
        assert self.router
        route = self.router.route(args, launch.folder, launch.environment, state)
        if route.own:
            self._own.add(route.own)
        return route

    def _checkout_for_library(self, folder: Path, only_reads: bool) -> Path | None:
        assert self.router
        if (checkout := find_checkout(folder)) is None:
            return None
        state = self._state_for_caller() if only_reads else ()
        return self.router.repository_for(checkout, state).path


interceptor = Interceptor()


def git_mutation(name: str, when: str, **traits: Any) -> Mutation:
    return Mutation(
        name,
        when,
        apply=lambda: interceptor.under(name),
        reads=frozenset({"git", "git-files"}),
        needs_git=True,
        **traits,
    )
