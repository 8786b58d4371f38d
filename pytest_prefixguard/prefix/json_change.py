"""The first change between two JSON documents. Importing deepdiff is slow, so import this late."""

from typing import Any, NamedTuple

import orjson
from deepdiff import DeepDiff
from deepdiff.helper import notpresent
from deepdiff.operator import BaseOperator

from pytest_prefixguard.prefix.json_text import dump

_KEY_ORDER = "key-order"
_KINDS = {_KEY_ORDER: _KEY_ORDER, "added": "added", "removed": "removed"}


class JsonChange(NamedTuple):
    path: str
    kind: str
    before: str
    after: str


class _KeyOrder(BaseOperator):
    """deepdiff takes dicts as unordered; a rendered schema is not."""

    def match(self, level: Any) -> bool:
        a, b = level.t1, level.t2
        if not (isinstance(a, dict) and isinstance(b, dict)):
            return False
        return a.keys() == b.keys() and list(a) != list(b)

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        diff_instance.custom_report_result(_KEY_ORDER, level)
        return True


def first_json_change(before: str, after: str) -> JsonChange | None:
    """None where the two differ only in how a number is spelled."""
    document = orjson.loads(before)
    tree = DeepDiff(
        document,
        orjson.loads(after),
        view="tree",
        custom_operators=[_KeyOrder()],
        zip_ordered_iterables=True,
        threshold_to_diff_deeper=0,
        ignore_private_variables=False,
    )
    changes = [
        (level.path(output_format="list"), report, level)
        for report, levels in tree.items()
        for level in levels
    ]
    if not changes:
        return None
    steps, report, level = min(changes, key=lambda change: _position(document, change[0]))
    kind = _KINDS.get(report.rpartition("_")[2], "changed")
    old, new = (list(level.t1), list(level.t2)) if kind == _KEY_ORDER else (level.t1, level.t2)
    if not (isinstance(old, str) and isinstance(new, str)):
        old, new = ("" if value is notpresent else dump(value) for value in (old, new))
    return JsonChange("$" + "".join(map(_spell, steps)), kind, old, new)


def _position(document: Any, steps: list[Any]) -> list[int]:
    """Sorts paths in document order; what was added comes after its siblings."""
    position = []
    for step in steps:
        places = list(document) if isinstance(document, dict) else range(len(document))
        if step not in places:
            position.append(len(places))
            break
        position.append(places.index(step))
        document = document[step]
    return position


def _spell(step: str | int) -> str:
    return f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{dump(step)}]"
