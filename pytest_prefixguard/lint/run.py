"""One run of the linter: paths in, findings out."""

from bisect import bisect_left
from collections.abc import Sequence
from importlib import import_module
from itertools import accumulate
from pathlib import Path

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.lint.cache import Analysis, cached
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.report.suppressions import suppress
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.syntax.discovery import discover, patterns

_INDEXED_IN_AN_IMPORT = 8 << 20  # bytes


def read_project(paths: Sequence[Path], settings: Settings, around: Sequence[Path] = ()) -> Project:
    """`around` has folders that were not asked for, in which a closed one is no error."""
    names = discover(paths, settings.exclude, settings.root, around)
    scripts = {str(path.absolute()) for path in paths if not path.suffix}
    python = {name for name in names if name.endswith(".py") or name in scripts}
    contents = {name: _read(name) for name in names if name in python}
    return Project(contents, [name for name in names if name not in python])


def _read(name: str) -> bytes:
    try:
        with open(name, "rb", buffering=0) as stream:
            return stream.read()
    except OSError as error:
        raise ConfigError(f"{name}: {error.strerror}") from None


def _index_while_importing(project: Project) -> None:
    """libcst is slow to import, so meanwhile the other core takes the larger part of the words."""
    from pytest_prefixguard.lint.syntax.vocabulary import Index, Vocabulary, index
    from pytest_prefixguard.lint.workers import side_by_side

    files = project.files
    ends = list(accumulate(len(file.data) for file in files))
    cut = bisect_left(ends, (project.size - _INDEXED_IN_AN_IMPORT) / 2)

    def first_part() -> Index:
        import_module("pytest_prefixguard.lint.analysis")
        return index(files, range(cut))

    def second_part() -> Index:
        return index(files, range(cut, len(files)))

    parts = side_by_side([first_part, second_part], project.size)
    project.words.vocabulary = Vocabulary(files, parts)


def lint(project: Project, settings: Settings, *, use_cache: bool = False) -> list[Finding]:
    def analyse() -> Analysis:
        _index_while_importing(project)
        from pytest_prefixguard.lint import analysis

        return analysis.analyse(project, settings)

    found = cached(project, settings, analyse) if use_cache else analyse().findings
    findings = suppress(found, project.files, settings.codes)
    ignores = [(patterns([pattern]), codes) for pattern, codes in settings.per_file_ignores.items()]

    def is_wanted(finding: Finding) -> bool:
        paths = [Path(end.path) for end in (finding.source, finding.sink)]
        inside = [p.relative_to(settings.root) for p in paths if p.is_relative_to(settings.root)]
        return finding.code in settings.codes and not any(
            finding.code in codes and any(map(spec.match_file, inside)) for spec, codes in ignores
        )

    return sorted(filter(is_wanted, findings))
