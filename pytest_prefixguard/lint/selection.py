"""What a run reports on, and the wider project through which it follows flows."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import SettingsTree
from pytest_prefixguard.lint.syntax.discovery import Ignores, is_ignored, patterns

_PYPROJECT = "pyproject.toml"


class Selection:
    def __init__(
        self, paths: Sequence[Path], settings: SettingsTree, *, force_exclude: bool
    ) -> None:
        self._settings, self._from_hook = settings, force_exclude
        self._patterns = cache(patterns)
        self.paths = [p for p in paths if not (force_exclude and self._is_excluded(p))]
        self.files = {os.path.abspath(path) for path in self.paths if path.is_file()}
        self.folders = [os.path.abspath(path) for path in self.paths if path.is_dir()]
        # A change of settings may bring findings anywhere below them.
        changed = [os.path.dirname(f) for f in self.files if os.path.basename(f) == _PYPROJECT]
        folders = [*self.folders, *filter(settings.own, changed)]
        self._prefixes = tuple(os.path.join(folder, "") for folder in folders)

    def excludes(self, folder: str) -> Ignores:
        above = self._settings.above(folder)
        return tuple((str(s.root), self._patterns(tuple(s.exclude))) for s in above if s.exclude)

    def _is_excluded(self, path: Path) -> bool:
        name = os.path.abspath(path)
        excludes = self.excludes(os.path.dirname(name))
        return is_ignored(name + "/" * path.is_dir(), excludes)

    @property
    def surroundings(self) -> list[Path]:
        """The project of each named file, and the repository of each package that shares one."""
        found = set(map(_project_of, {Path(name).parent for name in self.files}))
        found |= {top for folder in self.folders if (top := _monorepo_of(Path(folder)))}
        return sorted(found)

    def is_script(self, name: str) -> bool:
        """Whether a named file without `.py` is Python. A hook also names each `Makefile`."""
        suffix = os.path.splitext(name)[1]
        if suffix or not self._from_hook:
            return suffix in ("", ".pyw")
        with open(name, "rb") as stream:
            return bool(re.match(rb"#!.*\b(python|pypy|uv\b)", stream.readline(200)))

    def has(self, name: str) -> bool:
        name = os.path.abspath(name)
        return name in self.files or name.startswith(self._prefixes)

    def add_users_of(self, templates: Iterable[str], project: Project) -> None:
        """A named template that a search has read stands for the code that fills it in.

        A flow's steps do not show every file that shaped it, such as one that includes another.
        """
        texts = {name: project.resources.text(name) for name in templates if self.files}
        pending = sorted(self.files & texts.keys())
        for template in pending:
            base = os.path.basename(template)
            including = [name for name, text in texts.items() if base in text]
            included = [name for name in texts if os.path.basename(name) in texts[template]]
            pending += [name for name in including if name not in pending]
            loading = [file for file in project.files if file.has(base)]
            modules = {
                f.path.parent.name if f.path.stem == "__init__" else f.path.stem for f in loading
            }
            importing = [f for f in project.files if any(_imports(f.data, m) for m in modules)]
            self.files |= {template, *included, *(file.name for file in (*loading, *importing))}


def _imports(code: bytes, module: str) -> bool:
    name = os.fsencode(module)
    return name in code and bool(
        re.search(rb"(?m)^\s*(from|import)\b.*\b%b\b" % re.escape(name), code)
    )


def _repository_of(folder: Path) -> Path | None:
    """A repository in the home folder holds dotfiles, and is no project."""
    home = Path(os.path.expanduser("~"))
    above = (folder, *folder.parents)
    return next((each for each in above if each != home and (each / ".git").exists()), None)


def _monorepo_of(folder: Path) -> Path | None:
    """The repository, if `folder` is in one of its packages and not in an environment."""
    if not (top := _repository_of(folder)):
        return None
    parts = folder.relative_to(top).parts
    if any(part.startswith(".") or part == "site-packages" for part in parts):
        return None
    between = (folder, *folder.parents)[: len(parts)]
    return top if any((each / _PYPROJECT).exists() for each in between) else None


def _project_of(folder: Path) -> Path:
    if repository := _repository_of(folder):
        return repository
    home, here = Path(os.path.expanduser("~")), Path.cwd()
    packages = [p for p in (folder, *folder.parents) if p != home and (p / _PYPROJECT).exists()]
    if packages:
        return here if here in packages else packages[0]
    if folder.is_relative_to(here) and not home.is_relative_to(here):
        return here
    while (folder.parent / "__init__.py").exists() and folder != folder.parent:
        folder = folder.parent
    return folder
