"""Have a script of ours run in place of a command, however a child starts that command."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_prefixguard.capture.launches import Launch

# A shell that reads a profile, which may set PATH anew, and then runs the text that follows.
_PROFILE_OPTIONS = r"(?=(?:-\S+ )*(?:--login|-[a-z]*[il][a-z]*) )(?:-\S+ )*-[a-z]*c[a-z]*(?: -\S+)*"
_INNER_SHELL = re.compile(rf"\b(?:ba|da|z|k)?sh {_PROFILE_OPTIONS} [\"']")
_which = shutil.which


@dataclass(frozen=True)
class Shim:
    name: str
    real: str
    folder: Path
    """Holds the script. Its path needs no quotes in a shell."""
    users_own: tuple[Path, ...]
    """A command of the same name under these folders is a fake that the test made."""

    def write(self, script: str) -> None:
        self.folder.mkdir(exist_ok=True)
        (self.folder / self.name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}"))
        (self.folder / self.name).chmod(0o700)

    def put_on_path(self) -> None:
        os.environ["PATH"] = os.pathsep.join([str(self.folder), *os.get_exec_path()])

    def stands_for(self, program: str, environment: Mapping[str, str]) -> bool:
        """Whether the script replaces this command.

        It does not if the test has faked or hidden it.
        """
        found = self._find(program, environment)
        if found is None:
            return False
        if found.parent == self.folder or found.samefile(self.real):
            return True
        return not any(map(found.is_relative_to, self.users_own))

    def interpose(self, launch: Launch) -> None:
        """Make a launch use the script, even with a full path, its own PATH or a profile."""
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
