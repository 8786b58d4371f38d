"""The same two calls, with a changed system prompt, in each format."""

import base64
import gzip
import json
import random
from pathlib import Path

import httpx
import pytest
import yaml

from pytest_prefixguard import record

URL = "https://models.invalid/v1/messages?key=secret"


def lines(records):
    return "\n".join(map(json.dumps, records))


def vcr(calls):
    return yaml.safe_dump(
        {
            "interactions": [
                {
                    "request": {"uri": URL, "method": "POST", "body": json.dumps(sent)},
                    "response": {
                        "status": {"code": 200},
                        "body": {"string": gzip.compress(json.dumps(got).encode())},
                    },
                }
                for sent, got in calls
            ]
        }
    )


def ruby_vcr(calls):
    return yaml.safe_dump(
        {
            "http_interactions": [
                {
                    "request": {"uri": URL, "method": "post", "body": {"string": json.dumps(sent)}},
                    "response": {"status": {"code": 200}, "body": {"string": json.dumps(got)}},
                }
                for sent, got in calls
            ]
        }
    )


def httpmock(calls):
    return yaml.safe_dump_all(
        {
            "when": {"path": "/v1/messages", "method": "POST", "body": json.dumps(sent)},
            "then": {
                "status": 200,
                "body": f"data: {json.dumps({'type': 'message_start', 'message': got})}\n\n",
            },
        }
        for sent, got in calls
    )


def har(calls):
    entries = [
        {
            "startedDateTime": "2026-01-01T00:00:00Z",
            "request": {"url": URL, "method": "POST", "postData": {"text": json.dumps(sent)}},
            "response": {
                "status": 200,
                "content": {
                    "encoding": "base64",
                    "text": base64.b64encode(json.dumps(got).encode()).decode(),
                },
            },
        }
        for sent, got in calls
    ]
    return json.dumps({"log": {"entries": entries}}, indent=1)


def litellm(calls):
    usage = {"prompt_tokens": 3005, "prompt_tokens_details": {"cached_tokens": 7}}
    return lines(
        {
            "call_type": "acompletion",
            "startTime": 1.7e9,
            "model": sent["model"],
            "messages": [{"role": "system", "content": sent["system"]}, *sent["messages"]],
            "metadata": {"usage_object": usage},
        }
        for sent, _ in calls
    )


def bedrock(calls):
    return lines(
        {
            "modelId": sent.pop("model"),
            "operation": "InvokeModel",
            "input": {"inputBodyJson": sent},
            "output": {"outputBodyJson": got},
        }
        for sent, got in calls
    )


def batch(calls):
    requests = [{"custom_id": n, "params": sent} for n, (sent, _) in enumerate(calls)]
    results = [{"custom_id": n, "result": {"message": got}} for n, (_, got) in enumerate(calls)]
    return lines(requests + results[::-1])


def opentelemetry(calls):
    def span(sent):
        messages = [
            {"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]}
            for m in sent["messages"]
        ]
        fields = {
            "request.model": sent["model"],
            "system_instructions": json.dumps([{"type": "text", "content": sent["system"]}]),
            "input.messages": json.dumps(messages),
            "usage.input_tokens": "3005",
            "usage.cache_read.input_tokens": "7",
        }
        return {
            "attributes": [
                {"key": f"gen_ai.{k}", "value": {"stringValue": v}} for k, v in fields.items()
            ]
        }

    return json.dumps(
        {"resourceSpans": [{"scopeSpans": [{"spans": [span(sent) for sent, _ in calls]}]}]}
    )


WRITERS = [vcr, ruby_vcr, httpmock, har, litellm, bedrock, batch, opentelemetry]


@pytest.mark.parametrize("write", WRITERS)
def test_each_format(report, tmp_path, body, reply, write):
    (tmp_path / "log").write_text(write([(body(n, n), reply(7, 2993)) for n in range(2)]))
    found = report("analyze", "log")
    rows = [(r["input_tokens"], r["cache_read_tokens"], r["cause"]) for r in found["requests"]]
    assert rows == [(3005, 7, "first-request"), (3005, 7, "system-changed")]
    assert "secret" not in json.dumps(found)


def test_a_transcript_counts_each_response_once_and_says_what_it_lacks(report, log, reply):
    rows = [
        {"type": "assistant", "sessionId": "s", "message": {**reply(read, 100), "id": name}}
        for name, read in [("a", 0), ("a", 0), ("b", 100), ("b", 100)]
    ]
    found = report("analyze", log([{"type": "summary"}, *rows]))
    assert (found["summary"]["requests"], found["summary"]["cache_read_tokens"]) == (2, 100)
    assert any("no request body" in note for note in found["notes"])


def test_a_yaml_tag_runs_nothing(run, tmp_path):
    (tmp_path / "log.yaml").write_text("a: !!python/object/apply:os.mkdir [made]")
    assert run("analyze", "log.yaml").exit_code == 2
    assert not (tmp_path / "made").exists()


ODD_VALUES = [None, True, -1, 1e300, 10**30, "", "x", "nan", [], [[]], [None], {}, {"a": {}}]


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def trace(calls):
    with record("trace", content=True):
        for sent, got in calls:
            transport = httpx.MockTransport(lambda _, got=got: httpx.Response(200, json=got))
            httpx.Client(transport=transport).post(URL, json=sent)
    return Path("trace").read_text()


@pytest.mark.parametrize("write", [*WRITERS, trace])
def test_a_value_of_the_wrong_kind_gives_no_traceback(run, tmp_path, body, reply, write):
    chance = random.Random(0)
    text = write([(body(n, n), reply(7, 2993)) for n in range(2)])
    for _ in range(20):
        is_lines = text.startswith('{"')
        records = [*(map(json.loads, text.splitlines()) if is_lines else yaml.safe_load_all(text))]
        holder, key = chance.choice(list(places(records)))
        holder[key] = chance.choice(ODD_VALUES)
        (tmp_path / "log").write_text(lines(records) if is_lines else yaml.safe_dump_all(records))
        for command in ("analyze", "tools"):
            assert run(command, "log", "--output-format=json").exit_code in (0, 2)
