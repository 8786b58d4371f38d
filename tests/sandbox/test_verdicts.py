"""What a test really sent is judged, by whichever route it went, or else it is no pass."""

import sys

import pytest

REQUESTS = """
    import os, subprocess, sys, uuid
    import pytest
    from model import ask, body, post

    pytestmark = pytest.mark.prefixguard

    def test_behind_a_reply():
        assert ask("Route this.") == "real"
        ask(f"Trace {uuid.uuid4()}")

    def test_unreached():
        ask("Route this.")
        if os.getcwd() == os.environ["OUTSIDE"].replace("outside", "project"):
            ask("Only the own run sends this.")

    @pytest.mark.parametrize("script", ["steady.py", "dated.py"])
    def test_subprocess(script):
        subprocess.run([sys.executable, script], check=True)

    def test_unreadable():
        ask()
        post({"model": "llama3", "messages": body()["messages"]}, "/api/chat")

    @pytest.mark.prefixguard(forbid=[r"key-\\w+"])
    def test_forbidden():
        ask("Use " + "-".join(["key", "hunter" + "2000"]))
"""
SETS = """
    import collections
    import pytest

    AT_IMPORT = list({"read", "write"})
    RENDERS = {
        "literal": lambda: " ".join({"read", "write"}),
        "listed": lambda: " ".join(list(set(["read", "write"]))),
        "imported": lambda: " ".join(AT_IMPORT),
        "library": lambda: " ".join(collections.Counter({"read", "write"})),
        "keys": lambda: " ".join(dict.fromkeys({"read", "write"})),
        "popped": lambda: set(["read", "write"]).pop(),
        "numbers": lambda: " ".join(map(str, {1, 2, 3})),
        "sorted": lambda: " ".join(sorted({"read", "write"})),
    }

    @pytest.mark.parametrize("name", RENDERS)
    def test_set(prefixguard, name):
        prefixguard.assert_stable(RENDERS[name])
"""


def test_every_request_is_judged_and_sent_once(machine, hits):
    dated = "import datetime, model\nmodel.ask(f'It is {datetime.datetime.now():%H:%M}')"
    machine.write({"steady.py": "import model\nmodel.ask()", "dated.py": dated})
    run = machine.run(REQUESTS)
    changed = ["test_behind_a_reply", "test_subprocess[dated.py]"]
    unchecked = ["test_unreached", "test_unreadable"]
    run.assert_failed_only(*changed, *unchecked, "test_forbidden")
    for tests, error in ((changed, "PrefixChanged"), (unchecked, "PrefixUnchecked")):
        assert all(error in run.failures[test] for test in tests), run.output
    assert "dated.py:2" in run.failures["test_subprocess[dated.py]"]
    assert "Only the own run" in run.failures["test_unreached"]
    assert "hunter2000" not in run.output + run.failures["test_forbidden"]
    assert hits == {"/v1/messages": 8, "/api/chat": 1}


@pytest.mark.usefixtures("hits")
def test_sets_of_two_show_their_order(machine):
    volatile = ["literal", "listed", "imported", "library", "keys", "popped"]
    run = machine.run(SETS)
    run.assert_failed_only(*(f"test_set[{name}]" for name in volatile))
    assert "AT_IMPORT =" in run.row("test_set[imported]", "origin")
    assert '"literal":' in run.row("test_set[literal]", "origin")


@pytest.mark.xfail(sys.version_info >= (3, 13), reason="`*` reads a set's table without iterating")
def test_an_unpacked_set_shows_its_order(machine):
    run = machine.run("""
        def test_set(prefixguard):
            names = {"a", "b"}
            prefixguard.assert_stable(lambda: " ".join([*names]))
    """)
    run.assert_failed_only("test_set")
