"""The linter's entry point: it takes paths and settings, and returns a report."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint.cache import Analysis, cached
from pytest_prefixguard.lint.reading import Contents, read
from pytest_prefixguard.lint.report.example_code import with_examples_shown
from pytest_prefixguard.lint.report.findings import Finding, Report
from pytest_prefixguard.lint.report.suppressions import suppress
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.selection import Selection
from pytest_prefixguard.lint.settings import Settings, SettingsTree
from pytest_prefixguard.lint.syntax import notebook
from pytest_prefixguard.lint.syntax.discovery import patterns
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.lint.syntax.vocabulary import Vocabulary, index
from pytest_prefixguard.system.paths import relative


class Change(NamedTuple):
    path: Path
    before: bytes
    after: bytes


def lint(
    paths: Sequence[Path],
    settings: SettingsTree | None = None,
    *,
    use_cache: bool = False,
    force_exclude: bool = False,
) -> Report:
    """The findings whose flows touch `paths`. By default, settings come from `pyproject.toml`."""
    settings = settings or SettingsTree(paths[0])
    selection, contents = _open(paths, settings, force_exclude)
    return _report(contents, selection, settings, use_cache)


def fixes(
    paths: Sequence[Path],
    settings: SettingsTree,
    *,
    unsafe: bool = False,
    use_cache: bool = False,
    force_exclude: bool = False,
) -> list[Change]:
    """The edits that mend shown findings in `paths`. Notebooks are never edited."""
    from pytest_prefixguard.lint.fixes import fixed

    selection, contents = _open(paths, settings, force_exclude)
    named = {file.name for file in contents.project.files if selection.has(file.name)}
    editable = {name for name in named if not name.endswith(notebook.SUFFIX)}

    def findings_in(project: Project) -> list[Finding]:
        return _report(contents._replace(project=project), selection, settings, use_cache).findings

    changed = fixed(contents.project, findings_in, editable.__contains__, unsafe=unsafe)
    files = contents.project.by_name
    return [Change(path, files[str(path)].data, data) for path, data in changed.items()]


def apply(changes: Sequence[Change]) -> None:
    for path, before, _ in changes:
        if path.read_bytes() != before:
            raise ConfigError(f"{path} changed while it was being fixed; nothing was written")
    for path, _, after in changes:
        write_atomically(path, after)


def _open(
    paths: Sequence[Path], settings: SettingsTree, force_exclude: bool
) -> tuple[Selection, Contents]:
    selection = Selection(paths, settings, force_exclude=force_exclude)
    contents = read(selection)
    names = [*contents.project.by_name, *(finding.source.path for finding in contents.damaged)]
    has_code = any(map(selection.has, names) if selection.folders else names)
    # A hook hands over whatever was staged, which may be a README in a project without code yet.
    if selection.paths and not has_code and (selection.folders or not force_exclude):
        raise ConfigError(f"no Python files in {', '.join(map(str, selection.paths))}")
    return selection, contents


def _report(
    contents: Contents, selection: Selection, settings: SettingsTree, use_cache: bool
) -> Report:
    project = contents.project
    found, cut_short = dict.fromkeys(contents.damaged), set[Place]()
    for analysis in _analyses(project, settings, use_cache):
        found |= dict.fromkeys(analysis.findings)
        cut_short.update(analysis.cut_short)
        selection.add_users_of(analysis.templates, project)

    def is_selected(code: str, file: str) -> bool:
        return code in settings.of(file).codes

    def covers(code: str, files: Sequence[str]) -> bool:
        files = list(map(os.path.abspath, files))
        if not all(map(os.path.exists, files)):
            return True
        is_read = all(f in project.by_name or f in project.resources.paths for f in files)
        return (
            is_read and any(is_selected(code, f) for f in files) and any(map(selection.has, files))
        )

    shown, hidden = list[Finding](), list[Finding]()
    for finding in sorted(
        suppress(with_examples_shown(list(found), selection.paths), project.files, is_selected)
    ):
        touches = any(selection.has(place.path) for place in finding.places)
        if touches and _is_wanted(finding, settings):
            asked = {"high", *(settings.of(file).confidence for file in _ends(finding))}
            (shown if finding.confidence in asked else hidden).append(finding)
    # A search that was cut short may have been on its way to any file.
    return Report(shown, hidden, sorted(cut_short), contents.unread, covers)


def _analyses(project: Project, settings: SettingsTree, use_cache: bool) -> Iterator[Analysis]:
    """One for each set of models in the project, with the flows that start or end under it."""
    one_in_each_folder = {os.path.dirname(name): name for name in project.by_name}
    by_root = {each.root: each for each in map(settings.of, one_in_each_folder.values())}
    keys = {root: each.model_key for root, each in by_root.items()}
    by_key = {keys[root]: each for root, each in by_root.items()}
    for key, own in by_key.items():
        analyse = partial(_analyse, project.afresh({}) if len(by_key) > 1 else project, own)
        analysis = cached(project, own, analyse) if use_cache else analyse()
        findings = [
            finding
            for finding in analysis.findings
            if any(keys.get(settings.of(file).root, key) == key for file in _ends(finding))
        ]
        yield analysis._replace(findings=findings)


def _analyse(project: Project, settings: Settings) -> Analysis:
    """Run the analysis. It is slow to import, and not needed if the cache has the answer."""
    from pytest_prefixguard.lint import workers

    files = project.files
    parts = workers.share(partial(index, files), len(files), project.size, _import_the_analysis)
    project.words.vocabulary = Vocabulary(files, parts)
    from pytest_prefixguard.lint.analysis import analyse

    return analyse(project, settings)


def _import_the_analysis() -> None:
    import_module("pytest_prefixguard.lint.analysis")
    list(RULES.values())


def _is_wanted(finding: Finding, settings: SettingsTree) -> bool:
    """A rule that is on at either end counts, unless either end's file is exempt from it."""
    is_on = False
    for file in _ends(finding):
        own = settings.of(file)
        is_on |= finding.code in own.codes
        for pattern, codes in own.per_file_ignores.items():
            if finding.code in codes and _spec(pattern).match_file(relative(file, own.root)):
                return False
    return is_on


def _ends(finding: Finding) -> tuple[str, str]:
    return finding.source.path, finding.sink.path


_spec = cache(lambda pattern: patterns([pattern]))
