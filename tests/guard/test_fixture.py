def test_the_failure_text(guarded):
    run = guarded("""
        from datetime import datetime

        def build():
            return f"Be brief.\\nNow: {datetime.utcnow():%H:%M}"

        def test_prompt(prefixguard):
            prefixguard.assert_stable(build)
    """)
    run.result.stdout.fnmatch_lines(
        [
            "test_agent.py:7: in test_prompt",
            "    prefixguard.assert_stable(build)",
            "E   *PrefixChanged: system[[]0] changes when the clock moves (system-changed)",
            "E   ",
            "E   mutation  clock (the other 8 passed)",
            "E   origin    test_agent.py:4 in build: return *",
            "E   block     system[[]0], line 2, byte offset 16",
            "E               - Now: 01:07",
            "E               + Now: 02:20",
            "E                       ^^^^",
            "E   lost      about 5 of 5 repeated tokens (100%, estimated), each time*",
        ],
        consecutive=True,
    )
    assert "newest user message" in run.row("test_prompt", "fix")
    assert run.row("test_prompt", "rerun") == "pytest test_agent.py::test_prompt"


def test_the_shapes_that_tests_take(guarded):
    run = guarded(
        """
        import asyncio, os, time, unittest, uuid
        import pytest
        from pytest_prefixguard import PrefixChanged

        AT_IMPORT = uuid.uuid4()

        def test_fixtures(prefixguard, tmp_path, monkeypatch):
            monkeypatch.setenv("SHOP", "Ferries")
            prefix = prefixguard.assert_stable(lambda: f"{os.environ['SHOP']} in {tmp_path}")
            assert prefix.text == f"Ferries in {tmp_path}"

        def test_expected_failures(prefixguard):
            with pytest.raises(PrefixChanged, match="pid"):
                prefixguard.assert_stable(lambda: f"{os.getpid()}")
            with pytest.raises(AssertionError, match="restart"):
                prefixguard.assert_stable(lambda: f"{AT_IMPORT}")
            with pytest.raises(PrefixChanged, match="clock"):
                prefixguard.assert_stable(time.ctime)
            prefixguard.assert_stable(lambda: "Be brief.")

        @pytest.mark.parametrize("shop", {("a",), ("b",), ("c",)})
        def test_ids_in_hash_order(prefixguard, shop):
            prefixguard.assert_stable(lambda: f"Shop {shop}")

        @pytest.mark.parametrize("id", [uuid.uuid4().hex])
        def test_ids_that_vary(prefixguard, id):
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_asked_for_late(request):
            request.getfixturevalue("prefixguard").assert_stable(time.ctime)

        async def later(text):
            await asyncio.sleep(0.001)
            return text

        def test_async_render(prefixguard):
            prefixguard.assert_stable(lambda: later(time.ctime()))

        class TestAsync:
            @pytest.mark.asyncio
            async def test_awaited(self, prefixguard):
                await prefixguard.assert_stable_async(lambda: later("Be brief."))

            @pytest.mark.asyncio
            @pytest.mark.prefixguard
            async def test_observed(self, prefixguard):
                assert not hasattr(self, "seen")
                self.seen = prefixguard.observe(await later("Be brief."))

        class Case(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def guard(self, prefixguard):
                self.guard = prefixguard

            def test_unittest_stable(self):
                self.guard.observe("Be brief.")

            def test_unittest_clock(self):
                self.guard.observe(time.ctime())

        @pytest.mark.prefixguard
        def test_skipped():
            pytest.skip("not today")

        @pytest.mark.xfail(raises=PrefixChanged, strict=True)
        def test_xfail(prefixguard):
            prefixguard.assert_stable(time.ctime)
        """,
        plugins=["asyncio"],
    )
    failing = ("test_asked_for_late", "test_async_render", "test_unittest_clock")
    run.assert_failed_only(*failing)
    assert [run.mutations(test) for test in failing] == [["clock"]] * 3


def test_what_cannot_be_checked_says_why(guarded):
    run = guarded("""
        import contextlib, subprocess, pytest

        def test_returns_nothing(prefixguard):
            prefixguard.assert_stable(lambda: None)

        def test_not_callable(prefixguard):
            prefixguard.assert_stable("Be brief.")

        def test_unknown_option(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.", masks=["x"])

        def test_no_mutations(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.", mutations=[])

        def test_missing_mutation(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.", extra_mutations=["nowhere:tenant"])

        @pytest.mark.prefixguard(mutations=["git-drity"])
        def test_unknown_mutation():
            pass

        @pytest.mark.prefixguard
        def test_sends_nothing():
            pass

        def test_raises(prefixguard):
            def render():
                subprocess.run(["git", "status"], timeout=1, capture_output=True)
                return "Be brief."
            prefixguard.assert_stable(render)
    """)
    reasons = {
        "test_returns_nothing": "is a `return` missing?",
        "test_not_callable": "needs a function to call",
        "test_unknown_option": "unknown option 'masks'; did you mean 'mask'?",
        "test_no_mutations": "no mutation is left",
        "test_missing_mutation": "the mutation tenant failed: ModuleNotFoundError",
        "test_unknown_mutation": "did you mean 'git-dirty'?",
        "test_sends_nothing": "PrefixUnchecked: no prefix to check: the test sent no model request",
        "test_raises": "under git-timeout: TimeoutExpired",
    }
    run.assert_failed_only(*reasons)
    for test, reason in reasons.items():
        assert reason in run.failures[test]
        assert "pytest_prefixguard/" not in run.failures[test]


def test_a_machine_without_git(guarded, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    run = guarded("""
        def test_default(prefixguard):
            prefixguard.assert_stable(lambda: "Be brief.")

        def test_workspace(prefixguard):
            prefixguard.workspace

        def test_without(prefixguard):
            skip = dict.fromkeys(["git-dirty", "git-commit", "git-timeout"], "no git here")
            prefixguard.assert_stable(lambda: "Be brief.", skip=skip)
    """)
    run.assert_failed_only("test_default", "test_workspace")
    assert "git was not found" in run.failures["test_default"]
    assert "needs git" in run.failures["test_workspace"]
