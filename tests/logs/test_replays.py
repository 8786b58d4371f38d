"""Replays are held against the same traffic, sent again with their advice followed."""

import pytest

MARK, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def text(name, tokens, mark=None):
    words = " ".join(f"{name}{n:05}" for n in range(tokens))[: 4 * tokens]
    return {"type": "text", "text": words} | ({"cache_control": mark} if mark else {})


def record(time, system, turns, mark, model="claude-sonnet-4-6"):
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
    body = {"model": model, "max_tokens": 9, "system": system, "messages": messages}
    return {"timestamp": 1_793_000_000 + time, "request": body | {"cache_control": mark}}


def chat(times, mark=MARK, name="a", **more):
    turns = [[text(f"{name}{n}x", 300)] for n in range(2 * len(times))]
    return [
        record(time, [text(name, 8000)], turns[: 2 * n + 1], mark, **more)
        for n, time in enumerate(times)
    ]


def questions(gap, mark=None):
    """One-shot requests about one document."""
    turns = ([[text("d", 6000, mark), text(f"q{n}x", 2000)]] for n in range(12))
    return [record(gap * n, [text("s", 50)], each, None) for n, each in enumerate(turns)]


def reported(records, counts):
    names = "cache_read_input_tokens", "cache_creation_input_tokens", "input_tokens"
    return [
        each | {"response": {"usage": dict(zip(names, own, strict=True))}}
        for each, own in zip(records, counts, strict=True)
    ]


@pytest.fixture
def analyze(report, log):
    return lambda records: report("analyze", log(records))


SLOW, QUICK = range(0, 4200, 420), range(0, 200, 20)


@pytest.mark.parametrize(
    ("replay", "sent", "mended"),
    [
        ("1h", chat(SLOW), chat(SLOW, HOUR)),
        ("1h", questions(600, MARK), questions(600, HOUR)),
        ("breakpoints", chat(QUICK, None), chat(QUICK)),
        ("breakpoints", questions(10), questions(10, MARK)),
        ("breakpoints+1h", chat(SLOW, None), chat(SLOW, HOUR)),
        ("breakpoints+1h", questions(600), questions(600, HOUR)),
    ],
)
def test_a_replay_saves_what_following_it_saves(analyze, replay, sent, mended):
    before, after = analyze(sent), analyze(mended)
    (fix,) = before["fixes"]
    saved = before["summary"]["input_usd"] - after["summary"]["input_usd"]
    assert (fix["replay"], fix["wasted_usd"]) == (replay, pytest.approx(saved, rel=0.01))
    assert ("1h" in fix["advice"]) == ("1h" in replay)
    assert after["fixes"] == []


def test_an_hour_is_not_advised_where_it_costs_more(analyze):
    """One early pause, and then many turns whose writes would all be dearer."""
    times = [0, *range(400, 1400, 20)]
    found, hourly = analyze(chat(times)), analyze(chat(times, HOUR))
    assert hourly["summary"]["input_usd"] > found["summary"]["input_usd"]
    assert [(fix["cause"], fix["replay"]) for fix in found["fixes"]] == [("expired", None)]
    assert "ttl 1h" not in str(found)


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "deepseek-v4-pro"])
def test_an_hour_is_not_advised_for_longer_pauses(analyze, model):
    found = analyze(chat([0, 5000, 10_000], model=model))
    assert [(fix["cause"], fix["replay"]) for fix in found["fixes"]] == [("expired", None)]
    assert "ttl 1h" not in str(found)


def test_each_agent_is_judged_by_itself(analyze):
    (alone,) = analyze(chat(SLOW))["fixes"]
    (beside,) = analyze(chat(SLOW) + chat(range(5000, 6000, 20), name="b"))["fixes"]
    assert beside["wasted_usd"] == alone["wasted_usd"]


def test_reported_reads_beat_the_rules(analyze):
    """A gateway sets the breakpoints that the log lacks."""
    counts = [(0, 8300, 0), (8300, 600, 0), (8900, 600, 0)]
    assert analyze(reported(chat([0, 20, 40], None), counts))["fixes"] == []
    assert analyze(reported(chat([0, 400, 800]), counts))["fixes"] == []


def test_a_providers_miss_is_no_saving(analyze):
    found = analyze(reported(chat([0, 20, 40]), [(0, 8300, 0), (0, 8900, 0), (0, 9500, 0)]))
    assert [(fix["cause"], fix["replay"]) for fix in found["fixes"]] == [("endpoint", None)]


def test_a_transcript_without_bodies_is_replayed_from_its_counts(analyze, reply):
    message = reply(0, 50_000, 0) | {"model": "claude-sonnet-4-6"}
    records = [
        {"type": "assistant", "sessionId": "s", "timestamp": f"2026-11-03T12:{n}0:00Z"}
        | {"message": message | {"id": f"m{n}"}}
        for n in range(4)
    ]
    (fix,) = analyze(records)["fixes"]
    saved = 50_000 * (4 * 3.75 - 6 - 3 * 0.3) / 1e6
    assert (fix["replay"], fix["requests"], fix["wasted_usd"]) == ("1h", 3, pytest.approx(saved))


def test_an_unpriced_saving_is_unknown(analyze):
    (fix,) = analyze(chat(SLOW, model="house-claude"))["fixes"]
    assert (fix["replay"], fix["wasted_usd"]) == ("1h", None)
