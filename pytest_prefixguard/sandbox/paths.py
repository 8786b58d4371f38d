"""Where the user's paths lie in a child's scratch folder.

The copy mirrors the whole file system: `/home/ann/app` is `SCRATCH/copy/home/ann/app`. Whatever
was not copied is a link to the original, so a relative path that leaves the project still works.
"""

import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# Any such path may lead into the project through a link.
_ABSOLUTE_PATH = re.compile(r"(?<![^\s=:'\"<>])/[^\s/:;,'\"][^\s:;,'\"]*")
_PATH_WITH_DRIVE = re.compile(r"(?<![^\s=;'\"<>])[A-Za-z]:[\\/][^\s:;,'\"]*")


def is_under(path: str, folder: str) -> bool:
    if sys.platform == "win32":
        path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


@dataclass(frozen=True)
class Layout:
    scratch: str
    """The only folder to which the child may write."""
    project: str
    home: str

    @cached_property
    def copy(self) -> str:
        return os.path.join(self.scratch, "copy")

    @property
    def temporary(self) -> Path:
        return Path(self.scratch, "tmp")

    def in_copy(self, path: str) -> str:
        drive, rest = os.path.splitdrive(path)
        # A drive becomes one folder: `C:` is `C`, and `\\server\share` is `++server+share`.
        name = drive.upper()[0] if drive[1:] == ":" else drive.replace(os.sep, "+")
        return self.copy + (os.sep + name if drive else "") + rest

    def moved(self, path: str) -> str:
        """The copy's version of a path in the project. Other paths and linked ones stay."""
        real = os.path.realpath(path) if os.path.isabs(path) else ""
        if not is_under(real, self.project) or is_under(real, os.path.dirname(self.scratch)):
            return path
        copied = self.in_copy(real)
        return copied if is_under(os.path.realpath(copied), self.copy) else path

    def with_project_moved(self, text: str) -> str:
        """Point each mention of the project, as in an argument or a variable, at the copy."""
        any_path = _PATH_WITH_DRIVE if sys.platform == "win32" else _ABSOLUTE_PATH
        for mention in (_mention_of(self.project), any_path):
            text = mention.sub(lambda found: self.moved(found[0]), text)
        return text

    def with_home_moved(self, text: str) -> str:
        """Point a value that is a path in the home folder at the copy."""
        is_ours = is_under(text, os.path.dirname(self.scratch))
        is_moved = is_under(text, self.home) and os.path.dirname(self.home) != self.home
        return self.in_copy(text) if is_moved and not is_ours else text

    def as_original(self, text: str) -> str:
        """Turn the copy's paths back into the user's own, for messages and comparisons."""
        if sys.platform == "win32":
            drives = rf"{_spellings_of(self.copy)}([\\/]+)(?:([A-Z])\b|(\+\+[^\\/]+))"
            return re.sub(drives, lambda m: f"{m[2]}:" if m[2] else m[3].replace("+", m[1]), text)
        return text.replace(self.copy, "")


def _mention_of(folder: str) -> re.Pattern[str]:
    """Make a pattern for a path.

    A path may follow the slashes of a URL, as in `sqlite:////home/ann/app/dev.db`.
    """
    return re.compile(rf"(?<![\w.-]){_spellings_of(folder)}(?![\w.-])[^\s:;,'\"]*")


def _spellings_of(folder: str) -> str:
    """A pattern. Windows takes any case and either slash, and `repr` doubles a backslash."""
    if sys.platform == "win32":
        return "(?i:{})".format(r"(?:\\\\?|/)".join(map(re.escape, folder.split(os.sep))))
    return re.escape(folder)


current: Layout | None = None
"""The layout of this process, if it is a child or one of a child's subprocesses."""


def as_original(text: str) -> str:
    return current.as_original(text) if current else text
