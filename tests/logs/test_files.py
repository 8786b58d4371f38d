import gzip
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def as_array(data, **style):
    return json.dumps(list(map(json.loads, data.splitlines())), **style).encode()


def without_sources(found):
    return re.sub(r"([^\s']*log\.jsonl|standard input)[][:\d]*", "", str(found))


SAVED = {
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "a BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "no last line end": bytes.rstrip,
    "an array": as_array,
    "an indented array": lambda data: b"\xef\xbb\xbf" + as_array(data, indent=2),
    "jq": lambda data: "\n".join(
        json.dumps(json.loads(line), indent=2) for line in data.splitlines()
    ).encode(),
    "gzip": gzip.compress,
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_log_as_people_save_it(report, log, body, save):
    path = log([body(0), body(1), body(2, "é")])
    clean = report("analyze", path)
    path.write_bytes(save(path.read_bytes()))
    assert without_sources(report("analyze", path)) == without_sources(clean)


def test_folders_and_standard_input(run, report, log, body, tmp_path):
    path = log([body(0), body(1, "x")])
    expected = without_sources(report("analyze", path))
    assert without_sources(report("analyze", tmp_path)) == expected
    ran = run("analyze", "-", "--output-format=json", input=path.read_bytes())
    assert without_sources(json.loads(ran.stdout)) == expected


def test_a_cut_off_last_line_is_skipped_and_named(run, log, body):
    path = log([body(0), body(1), body(2)])
    path.write_bytes(path.read_bytes()[:-50])
    ran = run("analyze", path, "--output-format=json")
    assert json.loads(ran.stdout)["summary"]["requests"] == 2
    assert "line 3" in ran.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"\x00\x01\x02", "neither JSON nor YAML"),
        (b'{"a": 1}\n', "no model request"),
        (b"a: &a [*a]", "recursion"),
        (
            b"- &n0 text\n" + b"".join(b"- &n%d [*n%d, *n%d]\n" % (n + 1, n, n) for n in range(40)),
            "aliases",
        ),
        ("{}".encode("utf-16"), "UTF-16"),
        (b'{"a": 1}\r{"a": 2}\r', "bare CR"),
        (b'{"recorder": "prefixguard", "version": 99}', "version 99"),
    ],
)
@pytest.mark.parametrize("command", ["analyze", "tools"])
def test_an_unreadable_file_exits_2(run, tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    ran = run(command, "log")
    assert ran.exit_code == 2
    assert "log" in ran.stderr
    assert cause in ran.stderr


NAMES = (
    "request response body messages model system tools content role type usage timestamp input "
    "interactions log entries custom_id attributes sessionId message contents parts input_tokens"
)
VALUES = st.recursive(
    st.none() | st.integers(-1, 9) | st.sampled_from(["user", "text", "assistant", "claude"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=4))
def test_no_record_gives_a_traceback(run, log, body, fields):
    path = log([body(0), fields, {**body(1), **fields}, {"request": body(2), **fields}])
    assert run("analyze", path).exit_code == run("tools", path).exit_code == 0


@pytest.mark.parametrize("odd", [float("nan"), float("inf"), "cut off \ud83d"])
def test_what_pythons_json_writes_is_read(report, log, body, odd):
    requests = [body(0), body(1, odd), body(2, "other")]
    found = report("analyze", log([{"request": each, "score": odd} for each in requests]))
    assert [row["cause"] for row in found["requests"][1:]] == ["system-changed"] * 2


def test_a_request_with_an_unreadable_time_still_counts(run, log, body):
    path = log([{"request": body(n), "timestamp": f"01/02/2026 9:0{n}"} for n in range(3)])
    ran = run("analyze", path, "--output-format=json")
    assert json.loads(ran.stdout)["summary"]["requests"] == 3
    assert ran.stderr.count("warning") == ran.stderr.count("01/02/2026 9:00") == 1
