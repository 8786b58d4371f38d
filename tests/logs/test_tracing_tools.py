"""One conversation with a tool call, as each tracing tool and each export has it."""

import json

import pytest

MODEL = "claude-sonnet-4-6"
MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "look", "description": "Look it up.", "input_schema": {"type": "object"}}
CALL = {"type": "tool_use", "id": "t", "name": "look", "input": {"q": "x"}}
RESULT = {"type": "tool_result", "tool_use_id": "t", "content": "Found."}
HISTORY = [
    {"role": "user", "content": "Where is it?"},
    {"role": "assistant", "content": [CALL]},
    {"role": "user", "content": [RESULT]},
    {"role": "assistant", "content": "Here."},
    {"role": "user", "content": "Thanks."},
]


class Call:
    """The second reads the first. The third has another system prompt."""

    def __init__(self, n):
        self.id, self.read, self.written = f"id{n}", 2500 * (n == 1), 2500 * (n != 1)
        self.start, self.end = f"2027-01-04T10:0{n}:00Z", f"2027-01-04T10:0{n}:09Z"
        self.system, self.history = f"{n // 2} " + "Keep to the rules. " * 520, HISTORY[: 2 * n + 1]
        self.messages = [{"role": "system", "content": self.system}, *self.history]
        self.body = {"model": MODEL, "system": self.system, "messages": self.history}
        self.body |= {"tools": [TOOL], **MARK}
        self.usage = {
            "input_tokens": 10,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written,
        }
        self.times = {"start_time": self.start, "end_time": self.end}
        details = {"cache_read": self.read, "cache_creation": self.written}
        self.langchain_usage = {"input_tokens": 2510, "input_token_details": details}


def span(call, attributes, name="", parent=None):
    context = {"trace_id": call.id, "span_id": call.id + name}
    return {"context": context, "parent_id": parent, **call.times, "attributes": attributes}


def openinference_sdk(call):
    values = {"input.value": call.body, "output.value": {"id": call.id, "usage": call.usage}}
    values = {key: json.dumps(value) for key, value in values.items()}
    return [span(call, {"openinference.span.kind": "LLM", **values})]


def phoenix_data_frame(call):
    messages = [
        {"message.role": m["role"], "message.content": str(m["content"])} for m in call.messages
    ]
    columns = {
        "model_name": MODEL,
        "input_messages": messages,
        "token_count.prompt": 2510.0,
        "token_count.prompt_details.cache_read": float(call.read),
    }
    columns = {f"attributes.llm.{key}": value for key, value in columns.items()}
    return [{"context.span_id": call.id, "span_kind": "LLM", **call.times, **columns}]


def nested_spans(call):
    outer = {
        "gen_ai.request.model": MODEL,
        "gen_ai.usage.input_tokens": 2510,
        "gen_ai.input.messages": [
            {"role": m["role"], "parts": [m["content"]]} for m in call.messages
        ],
    }
    inner = {
        "gen_ai.request.model": MODEL,
        "gen_ai.usage.input_tokens": 2510,
        "gen_ai.usage.cache_read.input_tokens": call.read,
    }
    refused = {"gen_ai.request.model": MODEL, "error.type": "429"}
    return [span(call, refused, "a", call.id), span(call, inner, "b", call.id), span(call, outer)]


def two_instruments(call):
    other = {"gen_ai.request.model": MODEL, "gen_ai.response.id": call.id}
    return [span(call, other | {"gen_ai.usage.input_tokens": 2510}, "a"), *openinference_sdk(call)]


def langfuse_api(call):
    usage = {"input": 10, "input_cache_read": call.read, "input_cache_creation": call.written}
    generation = {
        "id": call.id,
        "type": "GENERATION",
        "startTime": call.start,
        "model": MODEL,
        "input": [*call.messages, {"role": "tool", "content": TOOL}],
        "usageDetails": usage | {"output": 5, "total": 2515},
    }
    return [{"data": [generation, generation | {"id": "s", "type": "SPAN"}], "meta": {}}]


def langfuse_trace_download(call):
    generation = {
        "type": "GENERATION",
        **call.times,
        "provided_model_name": MODEL,
        "input": json.dumps(call.body),
        "usage_details": call.usage,
    }
    return [{"trace": {"id": call.id}, "observations": [generation]}]


def langsmith_wrapper(call):
    details = {"cache_read": 2500} if call.read else {"ephemeral_5m_input_tokens": 2500}
    run = {
        "id": call.id,
        "run_type": "llm",
        **call.times,
        "events": [],
        "session_id": "the project",
        "inputs": {"model": MODEL, "messages": call.messages, "tools": [TOOL], **MARK},
        "outputs": {"usage_metadata": {"input_tokens": 2510, "input_token_details": details}},
    }
    return [{"run_type": "chain", **call.times, "inputs": {"input": "Hi"}, "child_runs": [run]}]


def langsmith_langchain(call):
    kinds = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
    messages = [
        {"lc": 1, "id": [kinds[m["role"]]], "kwargs": {"content": m["content"], "id": call.id}}
        for m in call.messages
    ]
    answer = {"message": {"kwargs": {"usage_metadata": call.langchain_usage}}}
    run = {
        "run_type": "llm",
        **call.times,
        "extra": {"invocation_params": {"model": MODEL, "tools": [TOOL]}},
        "inputs": {"messages": [messages]},
        "outputs": {"generations": [[answer]]},
    }
    return [{"runs": [run], "cursors": {}}]


def agents_sdk(call):
    usage = {"input_tokens": 2510, "input_tokens_details": {"cached_tokens": call.read}}
    data = {"type": "generation", "model": MODEL, "input": call.messages, "usage": usage}
    each = {"object": "trace.span", "started_at": call.start}
    turn = {"type": "custom", "name": "turn", "data": {"usage": usage}}
    return [{"object": "trace"}, each | {"span_data": data}, each | {"span_data": turn}]


def litellm_spend(call):
    usage = {"prompt_tokens": 2510, "cache_read_input_tokens": call.read}
    row = {
        "request_id": call.id,
        "session_id": call.id,
        "call_type": "anthropic_messages",
        "startTime": call.start,
        "model": MODEL,
        "metadata": json.dumps({"usage_object": usage}),
        "proxy_server_request": json.dumps(call.body | {"model": "alias"}),
    }
    return [row, row | {"cache_hit": "True"}, row | {"call_type": "aembedding"}]


def invocation(call):
    body = {"anthropic_version": "bedrock-2023-05-31", **call.body}
    record = {"timestamp": call.start, "modelId": MODEL, "operation": "InvokeModel"}
    record |= {
        "input": {"inputBodyJson": body},
        "output": {"outputBodyJson": {"usage": call.usage}},
    }
    return json.dumps(record)


def cloudwatch_events(call):
    return [{"events": [{"timestamp": 1, "message": invocation(call), "ingestionTime": 1}]}]


def logs_insights(call):
    row = [{"field": "@ptr", "value": "x"}, {"field": "@message", "value": invocation(call)}]
    return [{"results": [row], "status": "Complete"}]


def logs_insights_console(call):
    return [{"@timestamp": call.start, "@message": json.loads(invocation(call))}]


def s3_export(call):
    return [f"{call.end} {invocation(call)}"]


WRITERS = [
    *(openinference_sdk, phoenix_data_frame, nested_spans, two_instruments, langfuse_api),
    *(langfuse_trace_download, langsmith_wrapper, langsmith_langchain, agents_sdk, litellm_spend),
    *(cloudwatch_events, logs_insights, logs_insights_console, s3_export),
]


@pytest.mark.parametrize("write", WRITERS)
def test_each_tool(run, report, tmp_path, write):
    records = [record for n in (2, 0, 1) for record in write(Call(n))]
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records)
    (tmp_path / "log").write_text(text)
    found = report("analyze", "log")["requests"]
    assert [(r["input_tokens"], r["cache_read_tokens"], r["cause"]) for r in found] == [
        (2510, 0, "first-request"),
        (2510, 2500, None),
        (2510, 0, "system-changed"),
    ]
    assert run("analyze", "log", "--fail-on-break").exit_code == 1


@pytest.mark.parametrize("write", [openinference_sdk, langfuse_api, langsmith_langchain])
def test_tools_and_their_calls_are_found(report, log, write):
    (tool,) = report("tools", log([r for n in range(3) for r in write(Call(n))]))["tools"]
    assert (tool["name"], tool["calls"]) == ("look", 1)


def test_calls_inside_one_span_stay_apart(report, log):
    calls = [Call(0), Call(1)]
    inner = [openinference_sdk(call)[0] | {"parent_id": "all"} for call in calls]
    for each in inner:
        each["context"]["trace_id"] = "t"
    total = {"gen_ai.request.model": MODEL, "gen_ai.usage.input_tokens": 5020}
    outer = {"traceId": "t", "spanId": "all", "attributes": total}
    outer |= {"start_time": "2027-01-04T09:59:59Z", "end_time": calls[1].end}
    found = report("analyze", log([*inner, outer]))["requests"]
    assert [row["input_tokens"] for row in found] == [2510, 2510]


def test_usage_alone_shows_a_collapse_within_a_group_of_traces(report, log):
    records = []
    for call in map(Call, range(3)):
        usage = {"input_tokens": 2510, "input_tokens_details": {"cached_tokens": call.read}}
        data = {"type": "response", "response_id": call.id, "usage": usage}
        records.append({"object": "trace", "id": call.id, "group_id": "chat"})
        records.append(
            {
                "object": "trace.span",
                "trace_id": call.id,
                "started_at": call.start,
                "span_data": data,
            }
        )
    assert report("analyze", log(records))["summary"]["collapses"] == 1


def test_spans_of_two_models_without_content_are_no_switch_of_model(report, log):
    counts = {"gen_ai.usage.input_tokens": 9000, "gen_ai.usage.cache_read.input_tokens": 0}
    spans = [span(Call(0), counts | {"gen_ai.request.model": m}, m) for m in (MODEL, "gpt-5.4")]
    assert report("analyze", log(spans))["summary"]["breaks"] == 0
