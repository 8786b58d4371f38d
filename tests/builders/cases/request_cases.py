"""Which parts of a request count, in each API's spelling."""

import itertools
import json
import random
import uuid
from datetime import datetime

import pytest

breaks, holds, refused = pytest.mark.breaks, pytest.mark.holds, pytest.mark.refused

MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "You book rooms."


def now():
    # Every case that prints the time reads it here.
    return datetime.now().strftime("%H:%M")  # blamed: clock


def text(words, **extra):
    return {"type": "text", "text": words, **extra}


def user(content="Is a room free?"):
    return {"role": "user", "content": content}


def assistant(content="Which night?"):
    return {"role": "assistant", "content": content}


def tool(description="Book a room.", **extra):
    return {"name": "book", "description": description, "input_schema": {"type": "object"}, **extra}


def claude(**fields):
    body = {"model": "claude-sonnet-4-6", "max_tokens": 50, "system": RULES, "messages": [user()]}
    return body | fields


def gpt(system=RULES, turns=None, **fields):
    messages = [{"role": "system", "content": system}, *(turns or [user()])]
    return {"model": "gpt-5.5", "messages": messages, **fields}


def gemini(system=RULES, question="Is a room free?"):
    contents = [{"role": "user", "parts": [{"text": question}]}]
    return {"systemInstruction": {"parts": [{"text": system}]}, "contents": contents}


def converse(*system):
    return {"modelId": "claude", "system": list(system), "messages": [user([{"text": "Hello"}])]}


@breaks("clock")
def test_system_block_before_the_breakpoint(prefixguard):
    prefixguard.assert_stable(lambda: claude(system=[text(now()), text(RULES, **MARK)]))


@breaks("clock")
def test_last_system_block_with_a_breakpoint_in_the_messages(prefixguard):
    def render():
        system = [text(RULES, **MARK), text(now())]
        return claude(system=system, messages=[user([text("Hello", **MARK)])])

    prefixguard.assert_stable(render)


@breaks("clock")
def test_last_system_block_with_a_top_level_breakpoint(prefixguard):
    prefixguard.assert_stable(lambda: claude(system=[text(RULES, **MARK), text(now())], **MARK))


@breaks("clock")
def test_system_behind_marked_tools_without_messages(prefixguard):
    prefixguard.assert_stable(lambda: {"tools": [tool(**MARK)], "system": now()})


@breaks("clock", cause="tools-changed")
def test_tool_description(prefixguard):
    prefixguard.assert_stable(lambda: claude(tools=[tool(f"Rooms free at {now()}.")]))


@breaks("clock", cause="history-rewritten")
def test_old_message_stamped_anew(prefixguard):
    prefixguard.assert_stable(lambda: claude(messages=[user(now()), assistant(), user()]))


@breaks("repeat", cause="history-rewritten")
def test_call_ids_minted_on_replay(prefixguard):
    def render():
        call_id = uuid.uuid4().hex  # blamed
        call = {"type": "tool_use", "id": call_id, "name": "book", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": "Booked."}
        return claude(messages=[user(), assistant([call]), user([result]), assistant(), user()])

    prefixguard.assert_stable(render)


@breaks("clock")
def test_chat_system_message(prefixguard):
    prefixguard.assert_stable(lambda: gpt(system=now()))


@breaks("clock")
def test_bare_list_of_messages(prefixguard):
    prefixguard.assert_stable(lambda: gpt(system=now())["messages"])


@breaks("clock")
def test_responses_instructions(prefixguard):
    body = {"model": "gpt-5.5", "input": "Hello", "previous_response_id": "resp_1"}
    prefixguard.assert_stable(lambda: {**body, "instructions": now()})


@breaks("clock")
def test_gemini_system_instruction(prefixguard):
    prefixguard.assert_stable(lambda: gemini(system=now()))


@breaks("clock")
def test_converse_system_before_the_cache_point(prefixguard):
    prefixguard.assert_stable(
        lambda: converse({"text": now()}, {"cachePoint": {"type": "default"}})
    )


@breaks("repeat", cause="params-changed")
def test_new_cache_key_for_each_request(prefixguard):
    prefixguard.assert_stable(lambda: gpt(prompt_cache_key=uuid.uuid4().hex))  # blamed


@breaks("repeat", cause="model-changed")
def test_models_in_rotation(prefixguard):
    models = itertools.cycle(["claude-sonnet-4-6", "claude-opus-4-6"])
    prefixguard.assert_stable(lambda: claude(model=next(models)))


@breaks("clock")
def test_allowed_tools_hide_no_change_in_system(prefixguard):
    prefixguard.assert_stable(
        lambda: claude(tools=[tool(now())], system=now()), allow={"tools-changed": "known"}
    )


@refused("None")
def test_render_that_returns_nothing(prefixguard):
    prefixguard.assert_stable(lambda: None)


@refused("empty")
def test_empty_prompt(prefixguard):
    prefixguard.assert_stable(lambda: "")


@refused("no prefix")
def test_request_with_only_a_question(prefixguard):
    prefixguard.assert_stable(lambda: claude(system=None))


@refused("contains forbidden text")
def test_forbidden_text(prefixguard):
    prefixguard.assert_stable(lambda: "Room 12 is free.", forbid=r"Room \d+")


@holds
def test_time_in_the_newest_user_turn(prefixguard):
    prefixguard.assert_stable(lambda: claude(messages=[user(), assistant(), user(now())]))


@holds
def test_time_in_a_marked_newest_turn(prefixguard):
    prefixguard.assert_stable(lambda: claude(messages=[user([text(now(), **MARK)])]))


@holds
def test_time_in_the_newest_turn_before_a_prefill(prefixguard):
    prefixguard.assert_stable(lambda: claude(messages=[user(now()), assistant("{")]))


@holds
def test_time_in_the_newest_tool_result(prefixguard):
    call = {"id": "call_1", "type": "function", "function": {"name": "now", "arguments": "{}"}}

    def render():
        result = {"role": "tool", "tool_call_id": "call_1", "content": now()}
        return gpt(turns=[user(), {"role": "assistant", "tool_calls": [call]}, result])

    prefixguard.assert_stable(render)


@holds
def test_time_after_the_last_breakpoint(prefixguard):
    prefixguard.assert_stable(lambda: claude(system=[text(RULES, **MARK), text(now())]))


@holds
def test_throwaway_message_after_the_last_breakpoint(prefixguard):
    prefixguard.assert_stable(lambda: claude(messages=[user([text("Hi", **MARK)]), user(now())]))


@holds
def test_converse_system_after_the_cache_point(prefixguard):
    point = {"cachePoint": {"type": "default"}}
    prefixguard.assert_stable(lambda: converse({"text": RULES}, point, {"text": now()}))


@holds
def test_time_in_the_newest_turn_of_a_bare_list(prefixguard):
    prefixguard.assert_stable(lambda: gpt(turns=[user(now())])["messages"])


@holds
def test_time_in_geminis_newest_turn(prefixguard):
    prefixguard.assert_stable(lambda: gemini(question=now()))


@holds
def test_ids_in_metadata_and_headers(prefixguard):
    def render():
        trace = uuid.uuid4().hex
        return claude(metadata={"user_id": trace}, extra_headers={"x-trace": trace})

    prefixguard.assert_stable(render)


@holds
def test_sampling_limits_and_streaming(prefixguard):
    sizes = itertools.count(1)

    def render():
        size = next(sizes)
        return claude(max_tokens=size, temperature=random.random(), stream=size % 2 == 0)

    prefixguard.assert_stable(render)


@holds
def test_string_or_one_text_block(prefixguard):
    spellings = itertools.cycle([RULES, [text(RULES)], [text(RULES, **MARK)]])
    prefixguard.assert_stable(lambda: claude(system=next(spellings)))


@holds
def test_order_and_spacing_of_the_envelope(prefixguard):
    styles = itertools.cycle([{}, {"sort_keys": True, "indent": 2}])
    prefixguard.assert_stable(lambda: json.dumps(claude(tools=[tool()]), **next(styles)).encode())


@holds
def test_breakpoint_that_moves_forward(prefixguard):
    marks = itertools.cycle([({}, MARK), (MARK, MARK)])

    def render():
        old, new = next(marks)
        return claude(messages=[user([text("Hi", **old)]), assistant(), user([text("Ok", **new)])])

    prefixguard.assert_stable(render)


@holds
def test_deferred_tools(prefixguard):
    prefixguard.assert_stable(lambda: claude(tools=[tool(), tool(now(), defer_loading=True)]))


@holds
def test_history_held_by_the_server(prefixguard):
    body = {"model": "gpt-5.5", "instructions": RULES, "input": "Hello"}
    prefixguard.assert_stable(lambda: {**body, "previous_response_id": uuid.uuid4().hex})


@holds
def test_allowed_change_of_tools(prefixguard):
    allow = {"tools-changed": "the catalogue is live"}
    prefixguard.assert_stable(lambda: claude(tools=[tool(now())]), allow=allow)


@holds
def test_returned_prefix(prefixguard):
    prefix = prefixguard.assert_stable(lambda: RULES)
    assert prefix.text == RULES
    assert prefix.tokens > 0
    assert prefix.digest == prefixguard.assert_stable(lambda: [text(RULES)]).digest
