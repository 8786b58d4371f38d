"""The acceptance suite: prompt builders in `cases/`, each run as a user would run it.

The expected verdicts are model-labelled, and stand beside each case:

    @holds                      passes
    @breaks("clock", ...)       fails, naming at least these mutations, or only these with
                                `exactly=True`; `cause=` is "system-changed" unless given
    @refused("words")           fails with these words, without being a changed prefix
    # blamed                    the line that the failure should name; outside the test it is
                                `# blamed: TEST` or `# blamed: MUTATION`
"""

import ast
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

FILES = sorted(Path(__file__).with_name("cases").glob("*_cases.py"))
SETTINGS = """
[tool.pytest.ini_options]
python_files = ["*_cases.py"]
markers = ["breaks", "holds", "refused"]
"""
MUTATION = re.compile(
    r"(?<![\w-])(repeat|clock|git-\w+|pid|listing-order|restart|midnight|timezone|cwd|other_tenant)"
)


@dataclass
class Case:
    verdict: str
    words: list[str]
    exactly: bool
    cause: str
    blamed: list[str]


def read_case(function, path, lines):
    marks = [ast.unparse(getattr(mark, "func", mark)) for mark in function.decorator_list]
    [(verdict, mark)] = [
        (name.rpartition(".")[2], mark)
        for name, mark in zip(marks, function.decorator_list, strict=True)
        if name.endswith(("breaks", "holds", "refused"))
    ]
    words = [argument.value for argument in getattr(mark, "args", [])]
    options = {option.arg: option.value.value for option in getattr(mark, "keywords", [])}
    elsewhere = tuple(f"# blamed: {name}" for name in (function.name, *words))
    blamed = [
        f"{path.name}:{number}"
        for number, line in enumerate(lines, 1)
        if line.endswith(elsewhere)
        or (line.endswith("# blamed") and function.lineno <= number <= function.end_lineno)
    ]
    cause = options.get("cause", "system-changed")
    return Case(verdict, words, options.get("exactly", False), cause, blamed)


def read_cases(files=FILES):
    cases = {}
    for path in files:
        source = path.read_text()
        for node in ast.parse(source).body:
            if getattr(node, "name", "").startswith("test_"):
                cases[f"{path.stem}::{node.name}"] = read_case(node, path, source.splitlines())
    return cases


def git(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, env=env, text=True)


def state_of(repository):
    """All that a run could harm. `git status` may refresh the index, so its entries are read."""
    files = {
        str(path.relative_to(repository)): path.read_bytes()
        for path in (repository / ".git").rglob("*")
        if path.is_file() and path.name != "index"
    }
    return files, git(repository, "ls-files", "--stage"), git(repository, "status", "--porcelain")


@pytest.fixture
def project(pytester, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "PYTEST_XDIST"))]:
        monkeypatch.delenv(name)
    folder = pytester.mkdir("project")
    for path in FILES:
        shutil.copy(path, folder)
    (folder / "pyproject.toml").write_text(SETTINGS)
    (folder / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n.hypothesis/\n")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Add the cases")
    monkeypatch.chdir(folder)
    return folder


def run(pytester, project, files, *arguments):
    """Each test's failure text, or None if it passed. The repository must come out untouched."""
    before = state_of(project)
    report = pytester.path / "report.xml"
    if files != FILES:
        arguments += tuple(path.name for path in files)
    pytester.runpytest_subprocess("-q", "--tb=short", f"--junitxml={report}", *arguments)
    assert state_of(project) == before
    results, names = [], set()
    for test in ElementTree.parse(report).iter("testcase"):
        assert test.find("error") is None, test.find("error").text
        name = f"{test.get('classname')}::{test.get('name').partition('[')[0]}"
        failure = test.find("failure")
        names.add(name)
        if test.find("skipped") is None:
            results.append((name, None if failure is None else failure.get("message")))
    assert names == set(read_cases(files))
    return results


def field(failure, name):
    """The entries with this heading in a failure's text, with the lines that continue them."""
    return " ".join(re.findall(rf"^{name}s? +(.*(?:\n {{4,}}.*)*)", failure, re.MULTILINE))


def complaint(case, failure):
    if case.verdict == "holds":
        return failure and f"false alarm:\n{failure}"
    if failure is None:
        return "false pass"
    if case.verdict == "refused":
        return None if case.words[0] in failure else f"{case.words[0]!r} is not in:\n{failure}"
    named = set(MUTATION.findall(field(failure, "mutation")))
    if not named or not named >= set(case.words) or (case.exactly and named != set(case.words)):
        return f"expected the mutations {case.words}:\n{failure}"
    return None if case.cause in failure else f"expected {case.cause}:\n{failure}"


def check(results):
    cases = read_cases()
    wrong = [
        f"{name}: {problem}"
        for name, failure in results
        if (problem := complaint(cases[name], failure))
    ]
    blamable = [(name, failure) for name, failure in results if failure and cases[name].blamed]
    misblamed = [
        f"{name}: expected {cases[name].blamed}, got {field(failure, 'origin')!r}"
        for name, failure in blamable
        if next(iter(re.findall(r"\w+\.py:\d+", field(failure, "origin"))), None)
        not in cases[name].blamed
    ]
    summary = (
        f"right verdicts: {len(results) - len(wrong)} of {len(results)}; "
        f"right lines: {len(blamable) - len(misblamed)} of {len(blamable)}"
    )
    print(summary, *misblamed, sep="\n")
    if wrong or len(misblamed) > 0.1 * len(blamable):
        pytest.fail("\n\n".join([summary, *wrong, *misblamed]), pytrace=False)


def test_there_are_enough_faults_and_look_alikes():
    verdicts = [case.verdict for case in read_cases().values()]
    assert verdicts.count("breaks") >= 30
    assert verdicts.count("holds") >= 30


# Each of a session's dozen processes would import the SDKs, so their cases get a session apart.
@pytest.mark.parametrize("with_sdks", [pytest.param(False, marks=pytest.mark.long), True])
@pytest.mark.posix
def test_plain_run(pytester, project, with_sdks):
    files = [path for path in FILES if (path.stem == "sdk_cases") == with_sdks]
    check(run(pytester, project, files, "-p", "no:randomly"))


@pytest.mark.long
@pytest.mark.posix
def test_under_xdist_in_random_order_in_another_time_zone_in_a_commit_hook(
    pytester, project, monkeypatch
):
    """None of these conditions hides another, and the plain run has none of them."""
    # UTC-2 is the zone whose midnight falls inside the clock mutation's first window.
    monkeypatch.setenv("TZ", "America/Noronha")
    monkeypatch.setenv("GIT_DIR", str(project / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git" / "index"))
    check(run(pytester, project, FILES, "-n", "2", "--randomly-seed=11"))
