"""Starting an analysis, which a run that is answered from the cache never pays for."""

from bisect import bisect_left
from importlib import import_module
from itertools import accumulate

from pytest_prefixguard.lint.cache import Analysis
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings

_INDEXED_IN_AN_IMPORT = 8 << 20  # bytes


def analyse(project: Project, settings: Settings) -> Analysis:
    _index_while_importing(project)
    from pytest_prefixguard.lint import analysis

    return analysis.analyse(project, settings)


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
