import dataclasses
import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pytest_prefixguard.prefix import Block, Difference, Prefix, Section, first_difference

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
documents = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, "", "a", "a\nb"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "__c", "d'\"]"]), inner, max_size=3)
    ),
    max_leaves=6,
)


def system(text, index=0):
    return Block(Section.SYSTEM, f"system[{index}]", text)


def tool(definition):
    return Block(Section.TOOLS, "tools[0] (search)", json.dumps(definition), True)


def message(text, role="user", **fields):
    return Block(Section.MESSAGES, "messages[0]", text, role=role, **fields)


def differ(a, b, **options):
    return first_difference(Prefix(tuple(a)), Prefix(tuple(b)), **options)


def test_text_difference_in_full():
    first, tail = system("x" * 40), message("y" * 400)
    found = differ(
        [first, system("Café\nNow: 09:00\nBye", 1), tail],
        [first, system("Café\nNow: 10:00\nBye", 1), tail],
    )
    assert found == Difference(
        cause="system-changed",
        block="system[1]",
        kind="changed",
        line=2,
        column=5,
        offset=11,
        before="Now: 09:00",
        after="Now: 10:00",
        json_path=None,
    )
    assert Difference(**json.loads(json.dumps(dataclasses.asdict(found)))) == found


@quick
@given(st.text("ab\né", max_size=6), st.text("ab\né", max_size=6))
def test_shown_lines_differ_where_the_texts_do(a, b):
    assume(a != b)
    found = differ([system(a)], [system(b)])
    assert a.encode()[: found.offset] == b.encode()[: found.offset]
    assert found.before[: found.column] == found.after[: found.column]
    assert found.before[found.column :][:1] != found.after[found.column :][:1]


@quick
@given(documents, documents)
def test_every_json_change_is_shown(a, b):
    assume(json.dumps(a) != json.dumps(b))
    found = differ([tool({"schema": a})], [tool({"schema": b})])
    assert found.before != found.after


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ({"a": "x\n1", "b": 1}, {"a": "x\n2", "b": 2}, ("$.a", "changed", "1", "2")),
        ({"b": [1], "a": 1}, {"b": [1, 2], "a": 2}, ("$.b[1]", "added", "", "2")),
        ({"a b": 1, "c": 1}, {"c": 1}, ('$["a b"]', "removed", "1", "")),
        ({"e": ["x", "y"]}, {"e": ["y", "x"]}, ("$.e[0]", "changed", "x", "y")),
        ({"n": "1"}, {"n": 1}, ("$.n", "changed", '"1"', "1")),
        (
            {"p": {"x": 1, "y": 1}},
            {"p": {"y": 1, "x": 1}},
            ("$.p", "key-order", '["x","y"]', '["y","x"]'),
        ),
    ],
)
def test_json_path_is_the_first_in_the_document(a, b, expected):
    found = differ([tool(a)], [tool(b)])
    assert (found.json_path, found.kind, found.before, found.after) == expected


def test_a_missing_tool_is_not_a_changed_system():
    with_tool, without = [tool({}), system("s")], [system("s")]
    assert (differ(with_tool, without).cause, differ(with_tool, without).kind) == (
        "tools-changed",
        "removed",
    )
    assert differ(without, with_tool, extends=True).kind == "added"


def test_a_new_parameter_is_named():
    effort, key = (Block(Section.TOOL_PARAMS, name, "v") for name in ("effort", "key"))
    added, removed = differ([effort], [key, effort]), differ([key, effort], [effort])
    assert (added.cause, added.block, added.kind) == ("params-changed", "key", "added")
    assert (removed.block, removed.kind) == ("key", "removed")


def test_swapped_blocks_are_reordered():
    a, b = tool({"name": "a"}), tool({"name": "b"})
    assert differ([a, b], [b, a]).kind == "reordered"


def test_roles_and_message_boundaries_count():
    assert differ([message("a")], [message("a", "assistant")]).kind == "role"
    assert differ([message("a")], [message("a", continues_message=True)]).kind == "boundary"


def test_only_appending_extends():
    short, long = [message("a")], [message("a"), message("b")]
    assert differ(short, long, extends=True) is None
    assert differ(short, long).kind == "added"
    assert differ(long, short, extends=True).cause == "history-rewritten"
