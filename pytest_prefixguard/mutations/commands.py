"""Have a script of ours run in place of a command, however a child starts that command."""

import inspect
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_prefixguard.mutations.patching import wrap_function, wrap_method

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "cmd", "powershell", "pwsh"}
# A shell that reads a profile, which may set PATH anew, and then runs the text that follows.
_PROFILE_OPTIONS = r"(?=(?:-\S+ )*(?:--login|-[a-z]*[il][a-z]*) )(?:-\S+ )*-[a-z]*c[a-z]*(?: -\S+)*"
_INNER_SHELL = re.compile(rf"\b(?:ba|da|z|k)?sh {_PROFILE_OPTIONS} [\"']")
_POPEN = inspect.signature(subprocess.Popen.__init__)
_which = shutil.which


@dataclass
class Launch:
    """A process that is about to start. Its words and environment may be changed."""

    words: list[str]
    environment: dict[str, str]
    folder: Path
    shell: bool = False
    executable: str | None = None
    once_started: Callable[[subprocess.Popen[Any]], None] | None = None

    @property
    def program(self) -> str:
        return self.executable or (self.words[0] if self.words else "")

    @property
    def is_script(self) -> bool:
        return self.shell or Path(self.program).stem in _SHELLS


_preparers: list[Callable[[Launch], None]] = []


def install() -> None:
    wrap_method(subprocess.Popen, "__init__", _popen)
    wrap_function(os, "system", _system)


def before_each_launch(prepare: Callable[[Launch], None]) -> None:
    _preparers.append(prepare)


def _popen(original: Any, process: Any, *args: Any, **kwargs: Any) -> None:
    call = _POPEN.bind(process, *args, **kwargs)
    given = call.arguments
    command, executable = given["args"], given.get("executable")
    is_text = isinstance(command, str | bytes | os.PathLike)
    words = [command] if is_text else list(command)
    source = os.environ if given.get("env") is None else given["env"]
    environment = {os.fsdecode(key): os.fsdecode(value) for key, value in source.items()}
    launch = Launch(
        [os.fsdecode(word) for word in words],
        dict(environment),
        Path(os.fsdecode(given.get("cwd") or ".")),
        bool(given.get("shell")),
        os.fsdecode(executable) if executable else None,
    )
    for prepare in _preparers:
        prepare(launch)
    given["args"] = launch.words[0] if is_text and len(launch.words) == 1 else launch.words
    given["executable"] = launch.executable
    if launch.environment != environment:
        given["env"] = launch.environment
    original(*call.args, **call.kwargs)
    process.args = command if is_text else words
    if launch.once_started:
        launch.once_started(process)


def _system(original: Any, command: Any) -> Any:
    launch = Launch([os.fsdecode(command)], dict(os.environ), Path(), shell=True)
    for prepare in _preparers:
        prepare(launch)
    if launch.environment == os.environ or os.name == "nt":
        return original(launch.words[0])
    path = launch.environment["PATH"].replace("'", r"'\''")
    return original(f"export PATH='{path}'; {launch.words[0]}")


@dataclass(frozen=True)
class Shim:
    name: str
    real: str
    folder: Path
    """Holds the script. Its path needs no quotes in a shell."""
    users_own: tuple[Path, ...]
    """A command of the same name under these folders is a fake that the test made."""

    def put_on_path(self) -> None:
        os.environ["PATH"] = os.pathsep.join([str(self.folder), *os.get_exec_path()])

    def stands_for(self, program: str, environment: Mapping[str, str]) -> bool:
        """False also for a fake of the test's own, and where the test has hidden the command."""
        found = self._find(program, environment)
        if found is None:
            return False
        if found.parent == self.folder or found.samefile(self.real):
            return True
        return not any(map(found.is_relative_to, self.users_own))

    def interpose(self, launch: Launch) -> None:
        """Catch a whole path, a PATH of the test's own, and one that a shell's profile sets."""
        whole_path = rf"(?<![\w./-])/(?:[\w.@+-]+/)*{self.name}(?![\w./-])"
        launch.words = [re.sub(whole_path, self._respelled, word) for word in launch.words]
        environment = launch.environment
        if not self.stands_for(self.name, environment):
            return
        if (found := self._find(self.name, environment)) and found.parent != self.folder:
            folders = [str(self.folder), *os.get_exec_path(environment)]
            environment["PATH"] = os.pathsep.join(folders)
        if launch.is_script and os.name != "nt":
            again = f"PATH={self.folder}:$PATH; "
            words = [_INNER_SHELL.sub(lambda shell: shell[0] + again, w) for w in launch.words]
            text = next((n for n, word in enumerate(words) if n and not word.startswith("-")), 0)
            if text and re.fullmatch(f"{_PROFILE_OPTIONS} ", " ".join([*words[1:text], ""])):
                words[text] = again + words[text]
            launch.words = words

    def _find(self, program: str, environment: Mapping[str, str]) -> Path | None:
        if Path(program).name.lower() not in {self.name + end for end in ("", ".exe", ".cmd")}:
            return None
        found = _which(program, path=os.pathsep.join(os.get_exec_path(environment)))
        return Path(found).absolute() if found else None

    def _respelled(self, path: re.Match[str]) -> str:
        is_real = os.path.isfile(path[0]) and os.path.samefile(path[0], self.real)
        return str(self.folder / self.name) if is_real else path[0]
