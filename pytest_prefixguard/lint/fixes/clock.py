"""Round a clock to the day, where only the prompt sees it. Unsafe: the prompt says less."""

import re
from collections.abc import Iterator

import libcst as cst
from libcst import matchers as m

from pytest_prefixguard.lint.fixes.prompt_only import Follower, Form
from pytest_prefixguard.lint.fixes.trees import Edit, Tree, Trees
from pytest_prefixguard.lint.report.findings import Finding

_DAY = "%Y-%m-%d"
_NOW = tuple(f"datetime.datetime.{name}" for name in ("now", "utcnow", "today"))
_MIDNIGHT = cst.ensure_type(
    cst.parse_expression("_(hour=0, minute=0, second=0, microsecond=0)"), cst.Call
).args
_PLAIN_SPEC = m.FormattedStringExpression(conversion=None, format_spec=[m.FormattedStringText()])
_NO_SPEC = m.FormattedStringExpression(format_spec=None)
_WORDS_OR_FIELDS = re.compile(r"\w{4}|[{}]")


def edits(finding: Finding, trees: Trees) -> Iterator[Edit]:
    if not (tree := trees.of(finding.source.path)):
        return
    follower = Follower(trees, finding.sink)
    for node in tree.statement_at(finding.source):
        if isinstance(node, cst.Call) and tree.is_at(node, finding.source):
            name = tree.imported_as(node.func)
            if name == "time.strftime" and follower.ends_in_prompt(node, tree, Form.TEXT):
                yield from _day_format(node, tree)
            elif name in _NOW and follower.ends_in_prompt(node, tree, Form.DATETIME):
                yield from _rounded(node, tree)


def _rounded(now: cst.Call, tree: Tree) -> Iterator[Edit]:
    parent = tree.parents[now]
    method = parent.attr.value if isinstance(parent, cst.Attribute) else ""
    call = tree.parents[parent]
    if method == "strftime" and isinstance(call, cst.Call):
        yield from _day_format(call, tree)
    elif m.matches(parent, _PLAIN_SPEC):
        spec = [cst.FormattedStringText(_DAY)]
        yield Edit(tree, parent, lambda field: field.with_changes(format_spec=spec))
    elif m.matches(parent, _NO_SPEC) or (
        method == "isoformat" and m.matches(call, m.Call(args=[]))
    ):
        yield Edit(tree, now, lambda node: cst.Call(cst.Attribute(node, cst.Name("date"))))
    else:  # it stays a datetime, so whatever formats it still runs
        yield Edit(tree, now, lambda n: cst.Call(cst.Attribute(n, cst.Name("replace")), _MIDNIGHT))


def _day_format(call: cst.Call, tree: Tree) -> Iterator[Edit]:
    """A format with words of its own is left alone, because the prompt would lose them."""
    text = call.args[0].value if call.args else None
    if not isinstance(text, cst.SimpleString) or _WORDS_OR_FIELDS.search(text.raw_value):
        return
    if text.raw_value != _DAY:
        yield Edit(tree, text, lambda old: old.with_changes(value=text.quote + _DAY + text.quote))
