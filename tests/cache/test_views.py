import pytest

from pytest_prefixguard.cache import head, stable_prefix
from pytest_prefixguard.providers import PromptError, to_request

MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "t", "input_schema": {}}
TOOL_TEXT = '{"name":"t","input_schema":{}}'


def part(text):
    """A trailing `*` stands for a cache breakpoint."""
    return {"type": "text", "text": text.rstrip("*"), **(MARK if text.endswith("*") else {})}


def turns(*specs):
    roles = {"u": "user", "a": "assistant", "s": "system", "t": "tool"}
    return [{"role": roles[spec[0]], "content": list(map(part, spec.split()))} for spec in specs]


def claude(system, *messages, **fields):
    system = list(map(part, system.split()))
    return {"model": "claude", "system": system, "messages": turns(*messages), **fields}


def gpt(**fields):
    marked = {**part("s1"), "prompt_cache_breakpoint": {"mode": "explicit"}}
    system = {"role": "system", "content": [marked, part("s2")]}
    return {"model": "gpt-5.6", "messages": [system, *turns("u1")], **fields}


@pytest.mark.parametrize(
    ("value", "stable", "in_head"),
    [
        (claude("s1 s2", "u1"), "s1 s2", "s1 s2"),
        (claude("s1", "u1", "a1", "u2 u3", "u4", "s2"), "s1 u1 a1", "s1"),
        (claude("s1", "u1", "a1", "u2", "a2"), "s1 u1 a1", "s1"),
        (claude("s1* s2", "u1", "a1", "u2"), "s1", "s1"),
        (claude("s1* s2", "u1", "a1", "u2*"), "s1 s2 u1 a1", "s1 s2"),
        (claude("s1* s2", "u1", "a1", "u2", **MARK), "s1 s2 u1 a1", "s1 s2"),
        (claude("s1", "u1*", "a1", "u2"), "s1 u1", "s1"),
        (claude("s1", "u1 u2*"), "s1", "s1"),
        (claude("s1", "u1* u2"), "s1 u1", "s1"),
        (claude("", "u1* u2"), "u1", ""),
        (claude("s1", "u1", tools=[TOOL | MARK]), TOOL_TEXT, TOOL_TEXT),
        ({"system": "s1", "tools": [TOOL | MARK]}, f"{TOOL_TEXT} s1", f"{TOOL_TEXT} s1"),
        ([part("s1*"), part("s2")], "s1 s2", "s1 s2"),
        (turns("s1", "u1"), "s1", "s1"),
        (turns("s1* s2", "u1"), "s1", "s1"),
        (turns("u1", "a1"), "u1 a1", ""),
        (turns("u1"), "u1", ""),
        ({"model": "gpt-5", "messages": turns("s1", "u1", "a1", "t1", "t2")}, "s1 u1 a1", "s1"),
        ({"model": "anthropic/claude", "messages": turns("s1* s2", "u1")}, "s1", "s1"),
        (gpt(), "s1 s2", "s1 s2"),
        (gpt(prompt_cache_options={"mode": "explicit"}), "s1", "s1"),
    ],
)
def test_what_counts(value, stable, in_head):
    request = to_request(value)
    assert stable_prefix(request).text.split() == stable.split()
    assert head(request).text.split() == in_head.split()


@pytest.mark.parametrize("view", [stable_prefix, head])
@pytest.mark.parametrize(
    ("system", "fields", "counts"),
    [
        ("s1", {"tool_choice": {"type": "any"}}, True),
        ("s1*", {"tool_choice": {"type": "any"}}, False),
        ("s1*", {"thinking": {"type": "adaptive"}}, True),
        ("s1*", {"model": "claude-2"}, True),
    ],
)
def test_parameters_count_where_they_can_lose_something(view, system, fields, counts):
    plain, changed = (view(to_request(claude(system, "u1", **extra))) for extra in ({}, fields))
    assert (plain != changed) == counts


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (claude("", "u1"), "before its newest user turn"),
        ({"model": "gpt-5", "input": "u1", "previous_response_id": "r"}, "on the server"),
    ],
)
def test_a_question_alone_is_no_prefix(value, words):
    request = to_request(value)
    assert head(request).is_empty
    with pytest.raises(PromptError, match=words):
        stable_prefix(request)
