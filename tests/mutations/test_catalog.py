from pathlib import Path

import pytest

from pytest_prefixguard.mutations.catalog import BUILT_IN


def test_every_mutation_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "mutations.md").read_text()
    assert [name for name in BUILT_IN if f"| `{name}` |" not in page] == []


@pytest.mark.posix
def test_opt_in_and_own_mutations(guarded, git):
    run = guarded("""
        import contextlib, datetime, os, shutil, sqlite3, subprocess, time
        from unittest import mock
        import pytest

        def rows():
            with contextlib.closing(sqlite3.connect(":memory:")) as database:
                database.executescript("create table t (n); insert into t values (1), (2)")
                return str(database.execute("select n from t").fetchall())

        RENDERS = {
            "row-order": rows,
            "midnight": lambda: f"{datetime.date.today()}",
            "timezone": lambda: time.strftime("%z"),
            "cwd": lambda: os.getcwd(),
            "git-branch": lambda: subprocess.getoutput("git branch --show-current"),
            "git-missing": lambda: f"Has git: {bool(shutil.which('git'))}",
        }

        @pytest.mark.parametrize("name", RENDERS)
        def test_default(prefixguard, name):
            prefixguard.assert_stable(RENDERS[name])

        @pytest.mark.parametrize("name", RENDERS)
        def test_opted(prefixguard, name):
            prefixguard.assert_stable(RENDERS[name], mutations=[name])

        @contextlib.contextmanager
        def tenant():
            with mock.patch.dict(os.environ, TENANT="other"):
                yield

        FORMS = [tenant, tenant(), "test_agent:tenant", mock.patch.dict(os.environ, TENANT="x")]

        @pytest.mark.parametrize("form", range(4))
        def test_own(prefixguard, form):
            render = lambda: os.getenv("TENANT", "first")
            prefixguard.assert_stable(render, extra_mutations=[FORMS[form]])
    """)
    expected = {f"test_opted[{n}]": [n] for n, mutation in BUILT_IN.items() if not mutation.default}
    expected |= {f"test_own[{form}]": ["tenant"] for form in range(3)}
    expected["test_own[3]"] = ["patch_dict"]
    run.assert_failed_only(*expected)
    assert {test: run.mutations(test) for test in expected} == expected
