"""Round a clock to the day. Unsafe: the prompt says less, and other code may need the time."""

from collections.abc import Iterator

import libcst as cst
from libcst import matchers as m

from pytest_prefixguard.lint.findings import Finding
from pytest_prefixguard.lint.fixes.trees import Edit, Tree, Trees

_DAY = "%Y-%m-%d"
_NOW = tuple(f"datetime.datetime.{name}" for name in ("now", "utcnow", "today"))
_MIDNIGHT = cst.ensure_type(
    cst.parse_expression("_(hour=0, minute=0, second=0, microsecond=0)"), cst.Call
).args


def edits(finding: Finding, trees: Trees) -> Iterator[Edit]:
    tree = trees.of(finding.source.path)
    for node in tree.statement_at(finding.source) if tree else ():
        if tree and isinstance(node, cst.Call) and tree.is_at(node, finding.source):
            name = tree.imported_as(node.func)
            if name == "time.strftime":
                yield from _day_format(node, tree)
            elif name in _NOW:
                yield from _rounded(node, tree)


def _rounded(now: cst.Call, tree: Tree) -> Iterator[Edit]:
    parent = tree.parents[now]
    method = parent.attr.value if isinstance(parent, cst.Attribute) else ""
    call = tree.parents[parent]
    is_printed = isinstance(parent, cst.FormattedStringExpression)
    if method == "strftime" and isinstance(call, cst.Call):
        yield from _day_format(call, tree)
    elif is_printed and getattr(parent, "format_spec", None):
        spec = [cst.FormattedStringText(_DAY)]
        yield Edit(tree, parent, lambda field: field.with_changes(format_spec=spec))
    elif is_printed or (method == "isoformat" and m.matches(call, m.Call(args=[]))):
        yield Edit(tree, now, lambda node: cst.Call(cst.Attribute(node, cst.Name("date"))))
    elif not isinstance(parent, cst.BinaryOperation) and "microsecond=0" not in tree.code(call):
        # It stays a datetime, so whatever uses it still runs.
        yield Edit(tree, now, lambda n: cst.Call(cst.Attribute(n, cst.Name("replace")), _MIDNIGHT))


def _day_format(call: cst.Call, tree: Tree) -> Iterator[Edit]:
    text = call.args[0].value if call.args else None
    if isinstance(text, cst.SimpleString) and text.raw_value != _DAY:
        yield Edit(tree, text, lambda _: cst.SimpleString(f"{text.quote}{_DAY}{text.quote}"))
