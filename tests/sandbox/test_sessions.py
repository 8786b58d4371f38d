"""Children fit into a session without changing what it runs or reports."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

NOTES = """
    import os

    def note(text):
        with open(os.environ["OUTSIDE"] + "/notes", "a") as notes:
            notes.write(text + " ")
"""
SHARED_FIXTURE = """
    import uuid
    import pytest
    from model import ask

    pytestmark = pytest.mark.prefixguard

    @pytest.fixture(scope="session")
    def names():
        return []

    @pytest.mark.parametrize("name", "ab")
    def test_fills(names, name):
        names.append(name)
        ask(f"Known: {names}")

    @pytest.mark.xfail(strict=True)
    def test_known_fault(names):
        ask(f"Trace {uuid.uuid4()}")

    def test_volatile(names):
        ask(f"Trace {uuid.uuid4()}")

    def test_broken(names):
        assert False

    def test_last(names):
        ask()
"""
SLOW = """
    import os, time
    import pytest
    from notes import note

    @pytest.fixture(scope="session")
    def service():
        note("up")
        yield
        if os.getcwd() != os.environ["OUTSIDE"].replace("outside", "project"):
            time.sleep(float(os.environ["CLEAN_UP_SECONDS"]))
        note("down")

    def test_slow(prefixguard, service):
        prefixguard.assert_stable(lambda: "Be brief.")
"""


@pytest.mark.usefixtures("hits")
@pytest.mark.parametrize(
    ("options", "summary"),
    [
        ("", "2 failed, 3 passed, 1 xfailed"),
        ("-n 2", "2 failed, 3 passed, 1 xfailed"),
        ("-x", "2 failed, 2 passed, 1 xfailed"),
    ],
)
def test_reports_wait_for_a_session_fixture(machine, options, summary):
    run = machine.run(SHARED_FIXTURE, *options.split(), plugins=["xdist"])
    run.assert_failed_only("test_volatile", "test_broken")
    assert "PrefixChanged" in run.failures["test_volatile"]
    assert summary in run.output


@pytest.mark.usefixtures("hits")
def test_no_child_runs_a_test_without_requests_or_one_after_the_stop(machine):
    machine.write({"notes.py": NOTES})
    source = """
        from model import ask
        from notes import note

        def test_plain():
            note("plain")

        def test_asks():
            ask()

        def test_broken():
            assert False

        def test_later(prefixguard):
            note("later")
            prefixguard.assert_stable(lambda: "Be brief.")
    """
    run = machine.run(
        source, "-x", "--prefixguard-all", f"--prefixguard-writable={machine.outside}"
    )
    run.assert_failed_only("test_broken")
    assert (machine.outside / "notes").read_text() == "plain "


def test_a_slow_clean_up_finishes_and_progress_is_shown(machine, monkeypatch):
    monkeypatch.setenv("CLEAN_UP_SECONDS", "4")
    machine.write({"notes.py": NOTES})
    run = machine.run(SLOW, "--prefixguard-timeout=3", f"--prefixguard-writable={machine.outside}")
    run.assert_failed_only()
    notes = (machine.outside / "notes").read_text().split()
    assert notes == ["up", "down"] * (len(notes) // 2)
    assert "\nprefixguard, 2 s: " in run.output


@pytest.mark.skipif(os.name == "nt", reason="it has no pseudo-terminals")
def test_a_terminal_gets_one_line_of_progress_that_is_erased(machine, monkeypatch):
    monkeypatch.setenv("CLEAN_UP_SECONDS", "2.5")
    machine.write({"notes.py": "note = len", "test_agent.py": SLOW, "pytest.ini": ""})
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "pytest", "-p", "prefixguard"]
    output = b""
    with subprocess.Popen(command, cwd=machine.project, stdout=theirs) as process:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    assert process.returncode == 0, output
    assert b" prefixguard, 2 s: " in output
    assert b"  \b" in output
