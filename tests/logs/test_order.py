"""Time order across files, large documents, and the count of what was not read."""

import gzip
import json
import random

import pytest

from pytest_prefixguard.cli import _logs
from pytest_prefixguard.logs import json_stream, pieces, timeline


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    """So that a small log takes the paths of a large one."""
    monkeypatch.setattr(json_stream, "LARGE", 3000)
    monkeypatch.setattr(pieces, "LARGE", 3000)
    monkeypatch.setattr(timeline, "_RUN_BYTES", 30_000)
    monkeypatch.setattr(timeline, "_MOST_PACKED_BYTES", 1)
    monkeypatch.setattr(timeline, "_MOST_OPEN_FILES", 2)


@pytest.fixture
def rows(body):
    return [{"timestamp": 1.8e9 + n, "request": body(n, "é" * (n > 5))} for n in range(12)]


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def mixed(rows):
    return random.Random(0).sample(rows, len(rows))


def har(rows, **style):
    entries = [
        {
            "request": {"url": "/v1/messages", "postData": {"text": json.dumps(row["request"])}},
            "startedDateTime": row["timestamp"],
        }
        for row in mixed(rows)
    ]
    return json.dumps({"log": {"pages": [], "entries": entries, "comment": ""}}, **style).encode()


LAYOUTS = {
    "newest first": lambda rows: {"a.log": lines(rows[::-1])},
    "rotated": lambda rows: {
        "a.log": lines(rows[8:]),
        "a.log.1": lines(rows[4:8]),
        "a.log.2.gz": gzip.compress(lines(rows[:4])),
    },
    "workers": lambda rows: {f"{n}.jsonl": lines(rows[n::3]) for n in range(3)},
    "shuffled and gzipped": lambda rows: {"a.jsonl.gz": gzip.compress(lines(mixed(rows)))},
    "time last": lambda rows: {"a.log": lines(dict(sorted(r.items())) for r in mixed(rows))},
    "an array": lambda rows: {"a.json": json.dumps(mixed(rows), ensure_ascii=False).encode()},
    "HAR on one line": lambda rows: {"a.har": har(rows)},
    "HAR, indented": lambda rows: {"a.har.gz": gzip.compress(har(rows, indent=2))},
}


def causes(found):
    return [row["cause"] for row in found["requests"]]


EXPECTED = ["first-request", *[None] * 5, "system-changed", *[None] * 5]


@pytest.mark.parametrize("long_lines", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_judged_in_time_order(
    report, tmp_path, monkeypatch, rows, layout, long_lines
):
    monkeypatch.setattr(pieces, "LARGE", 3000 if long_lines else 1 << 20)
    for name, data in layout(rows).items():
        (tmp_path / name).write_bytes(data)
    found = report("analyze", ".")
    assert (causes(found), found["summary"]["skipped"]) == (EXPECTED, 0)


def test_standard_input_in_any_order(run, rows):
    ran = run("analyze", "-", "--output-format=json", input=lines(mixed(rows)))
    assert causes(json.loads(ran.stdout)) == EXPECTED


def test_equal_times_in_a_log_with_the_newest_first(report, log, rows):
    coarse = [row | {"timestamp": 1.8e9 + n // 4} for n, row in enumerate(rows)]
    assert causes(report("analyze", log(coarse[::-1]))) == EXPECTED


def test_a_record_without_a_time_keeps_its_place(report, log, rows):
    for row in rows[::3]:
        del row["timestamp"]
    assert causes(report("analyze", log(rows))) == EXPECTED


def test_a_time_inside_the_request_is_not_the_records(report, log, rows):
    rows = [{"request": r["request"], "tags": {"timestamp": -n}} for n, r in enumerate(rows)]
    assert causes(report("analyze", log(rows))) == EXPECTED


def test_a_request_names_its_line_or_its_index(report, log, tmp_path, rows):
    (tmp_path / "a.json").write_text(json.dumps([rows[3], rows[0]]))
    log([rows[2], rows[1]], "b.jsonl")
    found = [row["source"] for row in report("analyze", "a.json", "b.jsonl")["requests"]]
    assert found == ["a.json[1]", "b.jsonl:2", "b.jsonl:1", "a.json[0]"]


def test_a_damaged_document_names_its_line(run, tmp_path, rows):
    text = json.dumps(rows, indent=1).splitlines()
    text[300] = "?" + text[300]
    (tmp_path / "a.json").write_text("\n".join(text))
    ran = run("analyze", "a.json")
    assert (ran.exit_code, "line 301" in ran.stderr) == (2, True)


CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.mark.parametrize(
    ("other", "exit_code"),
    [
        ({"level": "info", "message": "started"}, 0),
        ({"url": "/v1/embeddings", "request": {"model": "m", "input": "Hi"}}, 0),
        ({"model": "text-embedding-3-small", "input": "Hi"}, 0),
        ({"url": "/v1/messages/count_tokens", "request": CHAT}, 0),
        ({"name": "GET /", "attributes": {"http.route": "/"}}, 0),
        ({"url": "/api/chat", "request": CHAT}, 2),
        ({"url": "/v1/chat/completions", "request": '{"model": "m", "mess'}, 2),
        ({"timestamp": 1, "message": f"INFO {json.dumps(CHAT)}"}, 2),
        ({"event": {"payload": CHAT}}, 2),
        ('{"timestamp": 1800000001, "request": {"mod', 2),
    ],
)
def test_what_is_not_read_is_counted(run, report, tmp_path, rows, other, exit_code):
    line = other if isinstance(other, str) else json.dumps(other)
    (tmp_path / "log").write_bytes(lines(rows[:2]) + line.encode() + b"\n" + lines(rows[2:4]))
    summary = report("analyze", "log")["summary"]
    assert (summary["requests"], summary["skipped"]) == (4, 1)
    assert run("analyze", "log", "--fail-on-break").exit_code == exit_code


def test_a_log_whose_start_was_cut_away(report, tmp_path, rows):
    (tmp_path / "log").write_bytes(lines(rows[:3])[-len(lines(rows[1:3])) - 40 :])
    summary = report("analyze", "log")["summary"]
    assert (summary["requests"], summary["skipped"]) == (2, 1)


def test_only_a_long_run_shows_progress(run, log, rows, monkeypatch):
    assert run("tools", log(rows)).stderr == ""
    monkeypatch.setattr(_logs, "_SECONDS_BETWEEN_LINES", 0)
    assert "Reading the log: 50%" in run("tools", log(rows)).stderr
