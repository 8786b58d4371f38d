import re
import subprocess
import sys

import pytest

TWO_TESTS = """
    import time

    def test_stable(prefixguard):
        prefixguard.assert_stable(lambda: "Be brief.", skip={"pid": "one worker"})

    def test_clock(prefixguard):
        prefixguard.assert_stable(lambda: time.strftime("It is %H:%M"))
"""


def summary(run):
    return re.search(r"=+ prefixguard =+\n(.*?)\n=", run.output, re.DOTALL)[1].splitlines()


def test_unused_it_imports_and_prints_nothing(guarded):
    run = guarded("""
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("pytest_prefixguard.")}
            assert {name.partition(".")[2] for name in ours} <= {"plugin", "config", "option_table"}
            assert not {"libcst", "rich", "click", "time_machine", "orjson"} & set(sys.modules)
    """)
    run.assert_failed_only()
    assert "= prefixguard =" not in run.output


def test_the_package_does_not_import_pytest():
    code = "import sys; from pytest_prefixguard import Prefix, PrefixChanged; "
    subprocess.run([sys.executable, "-c", code + "assert 'pytest' not in sys.modules"], check=True)


def test_the_summary_is_the_same_under_xdist(guarded):
    plain = guarded(TWO_TESTS, "-v")
    assert summary(plain) == [
        "2 checks: 1 stable, 1 changed",
        "skipped pid: one worker (1 check)",
        "changed test_agent.py::test_clock: clock",
        "stable test_agent.py::test_stable: about 3 tokens; touched nothing: "
        "clock, git-dirty, git-commit, git-timeout, listing-order, mcp-order",
    ]
    spread = guarded(None, "-v", "-n", "2", plugins=["xdist", "randomly"])
    assert summary(spread) == summary(plain)


def test_selection_and_last_failed(guarded):
    assert list(guarded(TWO_TESTS, "-x", "-k", "clock").failures) == ["test_clock"]
    again = guarded(None, "--lf")
    assert list(again.failures) == ["test_clock"]
    assert again.mutations("test_clock") == ["clock"]


def test_children_leave_reports_debuggers_and_warnings_alone(guarded, pytester):
    pytester.makeini("[pytest]\naddopts = --cov=. --pdb --strict-markers\nfilterwarnings = error")
    run = guarded(TWO_TESTS, "-k", "stable", plugins=["pytest_cov", "time_machine"])
    run.assert_failed_only()
    assert [path.name for path in pytester.path.glob(".coverage*")] == [".coverage"]


def test_tests_that_children_must_run_with_care(guarded, pytester):
    run = guarded(
        """
        import os, pdb, pytest
        from hypothesis import given, settings, strategies as st

        @pytest.mark.no_cover
        def test_no_cover(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_breakpoints(prefixguard):
            if "pg-" in os.environ.get("TMPDIR", ""):
                breakpoint()
                pdb.set_trace()
            prefixguard.assert_stable(lambda: "Be brief.")

        class TestProperty:
            @pytest.fixture(autouse=True)
            def guard(self, prefixguard):
                self.observe = prefixguard.observe

            @settings(max_examples=3)
            @given(st.integers())
            def test_method(self, tenant):
                self.observe(f"You serve tenant {tenant}.")
        """,
        "--cov=.",
        plugins=["pytest_cov"],
    )
    run.assert_failed_only()


def test_namesakes_under_other_collectors_get_their_own_verdicts(guarded, pytester):
    pytester.makeconftest("""
        import pytest

        class Group(pytest.Module):
            def _getobj(self):
                return getattr(self.parent.obj, self.name)

        def pytest_pycollect_makeitem(collector, name):
            if name.startswith("describe_"):
                group = Group.from_parent(collector, path=collector.path)
                group.name = name
                return group
    """)
    run = guarded("""
        import time

        class describe_fixed:
            def test_it(prefixguard):
                prefixguard.assert_stable(lambda: "Be brief.", mutations=["clock"])

        class describe_timed:
            def test_it(prefixguard):
                prefixguard.assert_stable(time.ctime, mutations=["clock"])
    """)
    run.result.assert_outcomes(passed=1, failed=1)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="needs subtests")
def test_subtests_report_each_check_once(guarded, pytester):
    guarded("""
        def test_two(prefixguard, subtests):
            for text in "ab":
                with subtests.test():
                    prefixguard.assert_stable(lambda: text, mutations=["clock"])
    """).assert_failed_only()
    report = pytester.path.parent / f"{pytester.path.name}.xml"
    assert report.read_text().count("prefixguard.outcome") == 2


def test_children_write_no_bytecode_if_the_parent_does_not(guarded, pytester, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    pytester.makepyfile(TWO_TESTS)
    result = pytester.run(sys.executable, "-B", "-m", "pytest", "-p", "prefixguard")
    result.assert_outcomes(passed=1, failed=1)
    assert not (pytester.path / "__pycache__").exists()


def test_a_folder_with_brackets_and_the_debug_log(guarded, pytester):
    pytester.makepyfile(**{"[id]/test_route": TWO_TESTS})
    pytester.makepyfile(
        test_unguarded="import os; assert 'pg-' not in os.environ.get('TMPDIR', '') or os._exit(1)"
    )
    run = guarded(None, "--debug=debug.log")
    assert summary(run)[0] == "2 checks: 1 stable, 1 changed"
    assert "cache_dir=" not in (pytester.path / "debug.log").read_text()


def test_strict_settings_without_the_cache(guarded):
    guarded(TWO_TESTS, "--strict-config", "-p", "no:cacheprovider").assert_failed_only("test_clock")


def test_in_process(guarded, pytester):
    pytester.makepyfile(TWO_TESTS)
    pytester.runpytest_inprocess("-p", "prefixguard").assert_outcomes(passed=1, failed=1)


def test_an_id_exported_at_import_does_not_reach_the_children(guarded, pytester):
    pytester.makeconftest("import os, uuid; os.environ.setdefault('RUN', uuid.uuid4().hex)")
    run = guarded("""
        import os

        def test_run_id(prefixguard):
            prefixguard.assert_stable(lambda: f"Run {os.environ['RUN']}")
    """)
    assert run.mutations("test_run_id") == ["restart"]
    assert run.row("test_run_id", "origin").startswith("conftest.py:1 ")


@pytest.mark.parametrize(
    ("setting", "flag", "message"),
    [
        ('mutations = ["clok"]', "", "unknown mutation 'clok'; did you mean 'clock'?"),
        ("mutatoins = []", "", "unknown option 'mutatoins'"),
        ("", "--prefixguard-skip=pid", "'pid' needs a reason"),
        ("", "--prefixguard-restarts=many", "restarts: must be a whole number"),
        ("", "--prefixguard-mask=(", "is not a regular expression"),
        ("", "--prefixguard-allow=tools=x", "unknown cause 'tools'"),
    ],
)
def test_bad_settings_are_usage_errors(guarded, pytester, setting, flag, message):
    pytester.makepyprojecttoml(f"[tool.prefixguard]\n{setting}")
    run = guarded(TWO_TESTS, *flag.split())
    assert run.result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in run.output
    assert "Traceback" not in run.output


def test_marker_beats_flag_beats_file(guarded, pytester):
    pytester.makepyprojecttoml('[tool.prefixguard]\nmutations = ["clock"]\nforbid = "secret"')
    run = guarded(
        """
        import os, time, pytest

        def render():
            return f"{time.strftime('%H:%M')}\\n{os.getpid()}"

        def test_flag(prefixguard):
            prefixguard.assert_stable(render)

        @pytest.mark.prefixguard(mutations=["repeat"])
        def test_marker(prefixguard):
            prefixguard.assert_stable(render)

        def test_file(prefixguard):
            prefixguard.assert_stable(lambda: "a secret")
        """,
        "--prefixguard-mutations=pid",
    )
    run.assert_failed_only("test_flag", "test_file")
    assert run.mutations("test_flag") == ["pid"]
    assert "contains forbidden text (6 characters)" in run.failures["test_file"]


def test_it_survives_being_unloaded_and_imported_again():
    code = """if True:
        import gc, sys, pytest_prefixguard
        from unittest.mock import patch
        for _ in range(6):
            with patch.dict(sys.modules):
                import pytest_prefixguard.providers.responses
                assert sys.modules["pytest_prefixguard.providers.responses"].events_of("{") == []
            for name in ("prefix", "providers"):
                delattr(pytest_prefixguard, name)
            gc.collect()
    """
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
