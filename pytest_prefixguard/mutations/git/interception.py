"""Catch every git command that a child starts, directly or through a shell."""

import errno
import inspect
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.clock import clock
from pytest_prefixguard.mutations.git import stalling
from pytest_prefixguard.mutations.git.repository import FIXED_DATES, Repository
from pytest_prefixguard.mutations.git.routing import Router
from pytest_prefixguard.mutations.git.shim import publish_state, shim_folder, write_shims
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.patching import wrap_function, wrap_method

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "cmd", "powershell", "pwsh"}
_RUNS_GIT = re.compile(
    r"""(?: ^ | [;&|(`{\n] | \b(?:then|do|if)\s    # where a command starts
          | \b(?:g?timeout|env|exec|command|nice|xargs)\s[^;&|]*? )
        \s* (?:\w+=\S*\s+)* (?<![\w.-]) ["']? (?:\S*[/\\])? git(?:\.exe)? ["']? (?:\s|$)""",
    re.VERBOSE,
)
_POPEN = inspect.signature(subprocess.Popen.__init__)
_which = shutil.which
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
        git = _which("git")
        if git is None:
            return
        self.router, self._project = Router(os.path.abspath(git), root), project
        write_shims(self.router)
        os.environ.update(FIXED_DATES, GIT_ALLOW_PROTOCOL="file", GIT_DEFAULT_REF_FORMAT="files")
        os.environ["PATH"] = os.pathsep.join([str(shim_folder(root)), *os.get_exec_path()])
        wrap_method(subprocess.Popen, "__init__", self._popen)
        wrap_function(os, "system", self._system)
        wrap_function(shutil, "which", self._find)
        stalling.install()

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

    def _system(self, original: Any, command: Any) -> Any:
        self._state_for_caller()
        return original(self._through_shim(os.fsdecode(command)))

    def _popen(self, original: Any, process: Any, *args: Any, **kwargs: Any) -> None:
        call = _POPEN.bind(process, *args, **kwargs)
        given = call.arguments
        is_text = isinstance(given["args"], str | bytes | os.PathLike)
        words = [os.fsdecode(word) for word in ([given["args"]] if is_text else given["args"])]
        state, started = self._state_for_caller(), _real_time()
        runs_git = self._redirect(given, words, state)
        if is_text and len(given["args"]) == 1:
            given["args"] = given["args"][0]
        clock.loop_skew -= _real_time() - started  # our work is not git being slow
        original(*call.args, **call.kwargs)
        process.args = words[0] if is_text else words
        if runs_git and "git-timeout" in state:
            stalling.stall(process)

    def _redirect(self, given: dict[str, Any], words: list[str], state: frozenset[str]) -> bool:
        """Rewrite Popen's arguments in place, and say whether the command runs git."""
        assert self.router
        source = os.environ if given.get("env") is None else given["env"]
        environment = {os.fsdecode(key): os.fsdecode(value) for key, value in source.items()}
        folder = Path(os.fsdecode(given.get("cwd") or "."))
        program = os.fsdecode(given.get("executable") or (words[0] if words else ""))
        if not given.get("shell") and self._is_real_git(program, environment):
            if "git-missing" in state:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
            route = self.router.route(words[1:], folder, environment, state)
            if route.own:
                self._own.add(route.own)
            given.update(
                args=[self.router.git, *route.args], env=route.environment, executable=None
            )
            return True
        given["args"] = [self._through_shim(word) for word in words]
        if given.get("env") is not None:
            given["env"] = environment | self._path_with_shim(environment)
        is_script = given.get("shell") or Path(program).stem in _SHELLS
        runs_git = any(map(_RUNS_GIT.search, words if is_script else [shlex.join(words)]))
        if runs_git:
            # The slow part, done before the caller's timeout starts to run.
            route = self.router.route(["status"], folder, environment, state)
            if route.own:
                self._own.add(route.own)
        return runs_git

    def _is_real_git(self, program: str, environment: dict[str, str]) -> bool:
        """False also for a fake git of the test's own, and where the test has hidden git."""
        assert self.router
        if Path(program).name.lower() not in {"git", "git.exe", "git.cmd"}:
            return False
        found = _which(program, path=os.pathsep.join(os.get_exec_path(environment)))
        if found is None:
            return False
        path = Path(found).absolute()
        if path.parent == shim_folder(self.router.root) or path.samefile(self.router.git):
            return True
        return not any(map(path.is_relative_to, (self.router.root, self._project)))

    def _through_shim(self, command: str) -> str:
        """Catch a shell command that names git by its whole path."""
        assert self.router
        shim = str(shim_folder(self.router.root) / "git")
        return re.sub(
            rf"(?<![\w./-]){re.escape(self.router.git)}(?![\w./-])", lambda _: shim, command
        )

    def _path_with_shim(self, environment: dict[str, str]) -> dict[str, str]:
        assert self.router
        folders, shims = os.get_exec_path(environment), str(shim_folder(self.router.root))
        if shims in folders or not self._is_real_git("git", environment):
            return {}
        return {"PATH": os.pathsep.join([shims, *folders])}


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
