"""Mending findings in the source. Each edit wraps or replaces one expression."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import libcst as cst

from pytest_prefixguard.lint.fixes import clock, order
from pytest_prefixguard.lint.fixes.trees import Change, Tree, Trees
from pytest_prefixguard.lint.report.findings import Finding
from pytest_prefixguard.lint.resolve.project import Project

_SAFE = {"PG101": order.edits, "PG102": order.edits}
_UNSAFE = {"PG001": clock.edits}
_MOST_ROUNDS = 10


def fixed(
    project: Project,
    lint: Callable[[Project], Sequence[Finding]],
    may_change: Callable[[str], bool],
    *,
    unsafe: bool,
) -> dict[Path, bytes]:
    """The new contents of the files that change. Mending one path may uncover the next."""
    fixers, changed = _SAFE | (_UNSAFE if unsafe else {}), dict[str, bytes]()
    for _ in range(_MOST_ROUNDS):
        trees, edits = Trees(project), dict[Tree, dict[cst.CSTNode, Change]]()
        for finding in (finding for finding in lint(project) if finding.code in fixers):
            with suppress(RecursionError):  # code that is nested too deeply is left as it is
                for tree, node, change in fixers[finding.code](finding, trees):
                    if may_change(tree.name):
                        edits.setdefault(tree, {})[node] = change
        texts = {tree.name: _edited(tree, changes) for tree, changes in edits.items()}
        valid = {name: text for name, text in texts.items() if text}
        if not valid:
            break
        changed |= valid
        project = project.afresh(changed)
    return {Path(name): data for name, data in sorted(changed.items())}


def _edited(tree: Tree, changes: Mapping[cst.CSTNode, Change]) -> bytes | None:
    """The file with these changes, or None if that would not compile."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        text = tree.edited(changes)
        compile(text, tree.name, "exec", dont_inherit=True)
        return text
    return None
