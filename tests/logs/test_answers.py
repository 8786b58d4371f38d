"""What `analyze` says first, and the file that it writes."""

import stat

import pytest

from pytest_prefixguard.logs.changed_text import marked


def test_the_terminal_gives_one_example_for_many_equal_misses(run, log, body):
    log(body(n, f"tick {n}") for n in range(30))
    shown = run("analyze", "log.jsonl").stdout
    assert shown.startswith("Your code made 29 of 30 requests miss the cache.")
    assert shown.count("+ State: tick") == shown.count("Example: log.jsonl:") == 1
    assert "\nHit rate 0.0% weighted, 0.0% median\n" in shown
    assert "\n29 breaks, 29 collapses, $" in shown


def test_the_first_change_is_one_that_the_user_can_make(run, log, body, reply):
    records = [{"request": body(n), "response": reply(0, 2600)} for n in range(5)]
    path = log([*records, {"request": body(5, "dirty"), "response": reply(0, 2600)}])
    shown = run("analyze", path).stdout
    assert shown.startswith("The provider missed the cache on 4 of 6 requests.")
    assert "Change first: The system prompt changes (fix 2)." in shown


def test_returns_to_an_earlier_prompt_belong_to_the_fix_for_its_change(report, log, body):
    found = report("analyze", log(body(n, n // 2 % 2) for n in range(8)))
    assert [(fix["cause"], fix["requests"]) for fix in found["fixes"]] == [("system-changed", 3)]


def test_a_partial_sum_says_at_least(run, log, body):
    models = ("claude-sonnet-4-6", "claude-of-the-house")
    path = log(
        {"conversation_id": model, "request": body(n, n, model=model)}
        for model in models
        for n in range(2)
    )
    shown = run("analyze", path).stdout
    assert "Your code: at least $" in shown
    assert "No price: 2 requests (claude-of-the-house)" in shown


def test_a_log_without_bodies_or_cache_counts_is_not_called_healthy(run, report, log):
    usage = {"input_tokens": 5000, "output_tokens": 3}
    message = {"type": "message", "role": "assistant", "model": "claude-sonnet-4-6", "usage": usage}
    path = log(
        {"type": "assistant", "sessionId": "s", "message": message | {"id": f"m{n}", "content": []}}
        for n in range(3)
    )
    shown = run("analyze", path, "--html=report.html").stdout
    assert shown.startswith("This log cannot show whether the cache works.")
    assert "$0" not in shown
    assert report("analyze", path)["summary"]["wasted_usd"] is None


def test_skipped_records_are_counted_with_their_reason(run, report, log, body):
    path = log([body(0), body(1)])
    path.write_text(path.read_text() + "{damaged\n")
    (reason,) = report("analyze", path)["skipped"]
    assert f"Skipped 1 record: {reason}." in run("analyze", path).stdout


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("tree: clean.", "tree: dirty.", ["clean", "dirty"]),
        ("aa", "aaa", ["", "a"]),
        (
            "Hi Al, keep to the house rules and...",
            "Hi Zoe, keep to the house rules an...",
            ["Al", "Zoe"],
        ),
    ],
)
def test_only_the_changed_characters_are_marked(before, after, changed):
    sides = marked(before, after)
    assert [side.changed for side in sides] == changed
    assert list(map("".join, sides)) == [before, after]


@pytest.mark.posix
def test_only_its_owner_can_read_a_report(run, log, body, tmp_path):
    page = tmp_path / "report.html"
    for _ in range(2):
        assert run("analyze", log([body(0)]), "--html", page).exit_code == 0
        assert stat.S_IMODE(page.stat().st_mode) == 0o600
        page.chmod(0o644)


def test_the_page_never_replaces_the_log(run, log, body):
    path = log([body(0)])
    assert run("analyze", path, "--html", path).exit_code == 2
    assert path.read_text().startswith("{")
