"""Mending findings in the source. Each edit wraps or replaces one expression."""

from collections.abc import Callable, Sequence
from pathlib import Path

import libcst as cst

from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.fixes import clock, order
from pytest_prefixguard.lint.fixes.trees import Change, Tree, Trees
from pytest_prefixguard.lint.index.project import Project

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
            for tree, node, change in fixers[finding.code](finding, trees):
                if may_change(tree.name):
                    edits.setdefault(tree, {})[node] = change
        if not edits:
            break
        changed |= {tree.name: tree.edited(changes) for tree, changes in edits.items()}
        project = project.afresh(changed)
    return {Path(name): data for name, data in sorted(changed.items())}
