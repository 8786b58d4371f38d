"""Edits of old messages that look alike, and need different advice."""

import pytest

from pytest_prefixguard.cache.changes import find_change
from pytest_prefixguard.providers import to_request

QUESTION = "Which ferry leaves first on a Sunday, and from which quay?"
TEXT = {"type": "text", "text": QUESTION}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://pics.invalid/1"}}
LATER_IMAGE = {"type": "image", "source": {"type": "url", "url": "https://pics.invalid/2"}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def advice(old, new):
    """For a history whose opening messages change from `old` to `new`."""
    rest = [assistant("The Aurora."), user([LATER_IMAGE]), assistant("At noon."), user("Thanks.")]
    body = {"model": "claude-sonnet-4-6", "system": "Hi.", "cache_control": {"type": "ephemeral"}}
    before = body | {"messages": [*old, *rest]}
    after = body | {"messages": [*new, *rest, assistant("Gladly."), user("Bye.")]}
    return find_change(to_request(before), to_request(after)).advice


@pytest.mark.parametrize(
    "clipped",
    [
        QUESTION[:20],
        f"{QUESTION[:20]}...",
        f"{QUESTION[:20]} [38 characters left out]",
        f"{QUESTION[:10]} … {QUESTION[-10:]}",
        "[removed]",
    ],
)
def test_a_clipped_first_message_is_a_rewrite(clipped):
    assert advice([user(QUESTION)], [user(clipped)]) == "history-rewrite"


@pytest.mark.parametrize(
    ("old", "new", "following"),
    [
        ("Open: 10", "Open: 1", []),
        ("Open: 3", "Open: 4", []),
        ("Open: wash, paint the hull", "Open: wash", [user(QUESTION)]),
    ],
)
def test_state_that_changes_or_shrinks_is_ahead_of_the_history(old, new, following):
    assert advice([user(old), *following], [user(new), *following]) == "state-ahead-of-history"


@pytest.mark.parametrize("parts", [[TEXT, IMAGE], [IMAGE, TEXT]])
def test_a_dropped_old_image_is_a_rewrite(parts):
    assert advice([user(parts)], [user([TEXT])]) == "history-rewrite"


def test_a_dropped_turn_is_a_window_though_it_held_an_image():
    kept = [user("And on Monday?")]
    assert advice([user([IMAGE, TEXT]), assistant("Let me see."), *kept], kept) == "sliding-window"
