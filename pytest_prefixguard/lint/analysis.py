"""One analysis of a project: each sink, followed back to its sources."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from pytest_prefixguard.lint.cache import Analysis, Earlier
from pytest_prefixguard.lint.index.project import Project
from pytest_prefixguard.lint.routes import one_for_each_prompt
from pytest_prefixguard.lint.search import start_flow
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.share import Outcome, Share
from pytest_prefixguard.lint.workers import deeply, side_by_side

# The two halves of the work. Each has a memo of its own, so one core and two give one result.
_SHARES = (
    frozenset({"prompt", "fills", "key"}),
    frozenset({"tools", "listed", "description", "history"}),
)

_T = TypeVar("_T")


def analyse(project: Project, settings: Settings, earlier: Earlier | None, store: bool) -> Analysis:
    if earlier:
        flow = start_flow(project, settings)
        searches = [
            partial(Share(flow, kinds).search_again, stored, earlier.edits)
            for kinds, stored in zip(_SHARES, earlier.shares, strict=True)
        ]
        if len(outcomes := [*filter(None, _each(searches, project))]) == len(_SHARES):
            return _joined(outcomes)
        project = project.afresh({})
    flow = start_flow(project, settings)
    project.words.vocabulary(project.files)  # built once, before the fork
    shares = [Share(flow, kinds) for kinds in _SHARES]
    return _joined(_each([partial(share.search_all, store=store) for share in shares], project))


def _each(works: Sequence[Callable[[], _T]], project: Project) -> list[_T]:
    return side_by_side([partial(deeply, work) for work in works], project.size)


def _joined(outcomes: Sequence[Outcome]) -> Analysis:
    routes = [route for outcome in outcomes for route in outcome.routes]
    faults = sorted({fault.finding for outcome in outcomes for fault in outcome.faults})
    templates = sorted({path for outcome in outcomes for path in outcome.templates})
    shares = [outcome.stored for outcome in outcomes]
    return Analysis([*one_for_each_prompt(routes), *faults], templates, shares)
