import os
import signal
import socket
import subprocess
import sys
import time

import pytest


def test_a_crash_or_a_hang_fails_only_its_test(guarded):
    run = guarded(
        """
        import os, threading

        IN_CHILD = "pg-" in os.environ.get("TMPDIR", "")

        def test_crashes(prefixguard):
            prefixguard.assert_stable(lambda: os._exit(3) if IN_CHILD else "Be brief.")

        def test_hangs(prefixguard):
            prefixguard.assert_stable(lambda: threading.Event().wait() if IN_CHILD else "Hello.")

        def test_fails_before_the_check(prefixguard):
            assert not IN_CHILD, "only at home"
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_after_them(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.")
        """,
        "--prefixguard-timeout=4",
    )
    run.assert_failed_only("test_crashes", "test_hangs", "test_fails_before_the_check")
    assert "crashed with exit code 3" in run.failures["test_crashes"]
    assert "hung: it timed out after 4 s" in run.failures["test_hangs"]
    assert "AssertionError: only at home" in run.failures["test_fails_before_the_check"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_leaves_nothing_behind(guarded, pytester):
    fifo, temporary = pytester.path / "started", pytester.mkdir("temporary")
    os.mkfifo(fifo)
    pytester.makepyfile(f"""
        import subprocess, threading

        def test_slow(prefixguard):
            with open({str(fifo)!r}, "w") as started:
                started.write(subprocess.getoutput("echo $PPID"))
            threading.Event().wait()
    """)
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "-p", "prefixguard", "--prefixguard-writable=started"],
        env={**os.environ, "TMPDIR": str(temporary)},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        child = int(fifo.read_text())
        parent.send_signal(signal.SIGINT)
    assert parent.returncode == pytest.ExitCode.INTERRUPTED
    assert list(temporary.iterdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_parent_leaves_nothing_behind(guarded, pytester, name):
    fifo, temporary = pytester.path / "started", pytester.mkdir("temporary")
    os.mkfifo(fifo)
    (pytester.path / "torn-down").touch()
    pytester.makepyfile(f"""
        import pathlib, pytest, subprocess, threading

        @pytest.fixture
        def server():
            with open({str(fifo)!r}, "w") as started:
                subprocess.Popen("trap '' INT; echo; sleep 600", shell=True, stdout=started)
            yield
            pathlib.Path({str(pytester.path)!r}, "torn-down").write_text("yes")

        def test_slow(prefixguard, server):
            print(file=open({str(fifo)!r}, "w"), end="now\\n", flush=True)
            threading.Event().wait()
    """)
    command = [sys.executable, "-m", "pytest", "-p", "prefixguard"]
    command += ["--prefixguard-writable=started", "--prefixguard-writable=torn-down"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=environment) as parent, fifo.open() as started:
        awaited = {"\n", "now\n"}  # the server has set its trap, and the test has begun
        while awaited:
            awaited.discard(started.readline())
        parent.send_signal(getattr(signal, name))
        started.read()  # ends when the server does
    assert (pytester.path / "torn-down").read_text() == "yes"
    for _ in range(600):
        if list(temporary.iterdir()):
            time.sleep(0.1)
    assert list(temporary.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_killed_child_is_noticed_though_its_fork_lives(guarded):
    run = guarded("""
        import os, signal, threading

        def test_killed(prefixguard):
            if "pg-" in os.environ.get("TMPDIR", ""):
                if os.fork() == 0:
                    threading.Event().wait()
                signal.raise_signal(signal.SIGKILL)
            prefixguard.assert_stable(lambda: "Be brief.")
    """)
    assert "crashed with signal 9" in run.failures["test_killed"]


def test_a_child_that_cannot_start_fails_only_guarded_tests(guarded, pytester):
    pytester.makeconftest("""
        import errno, pathlib

        def pytest_collection_finish():
            mkdir = pathlib.Path.mkdir
            def full(path, *args, **kwargs):
                if path.parent.name.startswith("pg-"):
                    raise OSError(errno.ENOSPC, "No space left on device")
                mkdir(path, *args, **kwargs)
            pathlib.Path.mkdir = full
    """)
    run = guarded("""
        def test_guarded(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_plain():
            pass
    """)
    run.assert_failed_only("test_guarded")
    assert (
        "could not be copied for mutated runs: [Errno 28] No space" in run.failures["test_guarded"]
    )


def test_each_process_can_bind_the_same_port_and_keep_it(guarded):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    guarded(f"""
        import atexit, pytest, socket, time

        @pytest.fixture(scope="session")
        def server():
            atexit.register(lambda _: time.sleep(0.2), socket.create_server(("127.0.0.1", {port})))

        def test_port(prefixguard, server):
            prefixguard.assert_stable(lambda: "Be brief.")
    """).assert_failed_only()


def test_each_fault_is_named_for_its_own_mutation(guarded):
    run = guarded("""
        import os, random, subprocess, time, uuid
        from datetime import date, datetime, timedelta, timezone
        from freezegun import freeze_time
        import pytest, time_machine

        STARTED = datetime.now()

        def menu():
            return ", ".join({"egg", "soy", "nut", "fish", "milk"})

        def test_three_faults(prefixguard):
            prefixguard.assert_stable(lambda: f"{time.ctime()} {os.getpid()}\\n{menu()}")

        def test_skipped_clock_hides_no_other_fault(prefixguard):
            prefixguard.assert_stable(
                lambda: f"{datetime.now()} {os.getpid()}", skip={"clock": "wanted"}
            )

        def test_skipped_clock_also_at_import(prefixguard):
            prefixguard.assert_stable(
                lambda: f"{STARTED} {datetime.now()}", skip={"clock": "wanted"}
            )

        def test_coin(prefixguard):
            def render():
                uuid.uuid4()
                tone = random.choice(["warm", "dry"])
                uuid.uuid4()
                return f"Be {tone}."
            prefixguard.assert_stable(render)

        def test_greeting(prefixguard):
            def render():
                now = datetime.now()
                return f"{now:%A}. Good {'morning' if now.hour < 12 else 'afternoon'}."
            prefixguard.assert_stable(render)

        @freeze_time("2025-03-01 23:30")
        def test_frozen_date(prefixguard):
            assert datetime.now().hour == 23
            prefixguard.assert_stable(lambda: f"{date.today()}")

        @freeze_time("2025-03-01 09:00")
        def test_frozen_snapshot(prefixguard):
            system = f"{datetime.now():%H:%M}"
            prefixguard.assert_stable(lambda: system)

        def test_dates_that_turn_over_in_either_window(prefixguard):
            zones = [timezone(timedelta(hours=hours)) for hours in (-2, -10)]
            render = lambda: " ".join(f"{datetime.now(zone):%F}" for zone in zones)
            prefixguard.assert_stable(render, mutations=["clock", "pid"])

        def test_date_command(prefixguard):
            prefixguard.assert_stable(lambda: subprocess.getoutput("date +%F"))
            prefixguard.assert_stable(lambda: subprocess.getoutput("date +%H:%M"))

        @time_machine.travel(0, tick=False)
        def test_travelled(prefixguard):
            prefixguard.assert_stable(time.ctime)
    """)
    expected = {
        "test_three_faults": ["clock", "pid", "restart"],
        "test_skipped_clock_hides_no_other_fault": ["pid"],
        "test_coin": ["repeat"],
        "test_greeting": ["clock"],
        "test_frozen_snapshot": ["restart"],
        "test_date_command": ["clock"],
        "test_travelled": ["clock"],
    }
    run.assert_failed_only(*expected)
    assert {test: run.mutations(test) for test in expected} == expected
    assert "date +%H:%M" in run.row("test_date_command", "origin")
    assert "random.choice" in run.row("test_coin", "origin")
    assert "test_agent.py:9 in menu: " in run.failures["test_three_faults"]


def test_without_bytecode_a_child_rewrites_the_tests_but_no_plugin(guarded, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    run = guarded("""
        import os, xdist.remote

        def test_loaders(prefixguard):
            if "pg-" in os.environ.get("TMPDIR", ""):
                assert type(xdist.remote.__loader__).__name__ == "SourceFileLoader"
                assert type(__loader__).__name__ == "AssertionRewritingHook"
            prefixguard.assert_stable(lambda: "Be brief.")
    """)
    run.assert_failed_only()
