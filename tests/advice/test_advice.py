"""The broken code on each fault's page gets that fault's advice, and the mended code passes.

After a change to a page or to the wording of failures, `RENEW_DOCS=1 pytest tests/advice` rewrites
the stored outputs and the copies in `docs/`.
"""

import ast
import os
import re
import runpy
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard import manual
from pytest_prefixguard.cli import main
from pytest_prefixguard.manual.faults import FAULTS
from pytest_prefixguard.prefix.advice import ADVICE, WHAT_PASSES
from pytest_prefixguard.prefix.mended_code import MENDED_CODE

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
OUTPUTS = Path(manual.__file__).with_name("fault_texts") / "outputs.toml"
RENEW = bool(os.environ.get("RENEW_DOCS"))
ONLY_IN_LOGS = {"expired", "below-minimum", "endpoint"}
ONLY_WARNINGS = {"lookback-overrun", "shape-flip"}
NOTHING_TO_MEND = {"below-minimum", "endpoint"}
IN_TESTS = {name: fault for name, fault in FAULTS.items() if name not in ONLY_IN_LOGS}
BLAMED = {
    "row-order": "rows = database.execute",
    "tool-set-change": "ALL_TOOLS if self.turn < 3",
    "replay-ids": "https://photos.example",
    "fork-differs": '"tools": []',
    "marker-missing": 'asked[-1]["content"]',
}
VARIANTS = {
    "test_evicts_behind_a_long_prompt": set(),
    "test_clears_as_much_as_it_states": set(),
    "test_sends_its_state_last": set(),
    "test_single_calls_with_a_breakpoint": set(),
    "test_single_calls_without_a_breakpoint": {"no-marker"},
}


def advice_in(text):
    words = "".join("".join(line.removeprefix("E").split()) for line in text.splitlines())
    return {key for key, advice in ADVICE.items() if "".join(advice.split()) in words}


def save_example_files(folder):
    page = manual.read_text("example-agent.md")
    for name, code in re.findall(r"(?ms)^## (\S+)$.*?^```python\n(.*?)^```", page):
        (folder / name).write_text(code)


def name_of(fault, state):
    return f"test_{fault.replace('-', '_')}_{state}"


def as_on_the_page(said, test):
    """What a reader of the page sees, up to the advice, which the page gives in its own section."""
    if rows := re.findall(r"(?m)^E(.*)$", said):
        said = textwrap.dedent("\n".join(rows)).removeprefix("pytest_prefixguard.")
        said = re.split(r"(?m)^fix ", said)[0]
    else:
        said = textwrap.fill(said.replace(test, "test_ferry"), 100, break_on_hyphens=False)
    return re.sub(r"(?m) +$", "", said.replace(test, "test_ferry")).strip()


def without_chance(output):
    """Leave out the differing text, which may be a time or an id, and every figure but a line's."""
    output = re.sub(r"(?m)^ {12}[-+ ] .*\n?", "", output.strip())
    return re.sub(r"(?<!\.py:)(?<!\d)\d[\d,.]*", "0", output)


def assert_pages_show(outputs):
    stale = {
        name: output
        for name, output in outputs.items()
        if without_chance(output) != without_chance(FAULTS[name].output)
    }
    if not RENEW:
        assert stale == {name: FAULTS[name].output for name in stale}, __doc__
        return
    FAULTS.update({name: FAULTS[name]._replace(output=output) for name, output in stale.items()})
    entries = (f"{name} = '''\n{fault.output.strip()}\n'''\n" for name, fault in FAULTS.items())
    OUTPUTS.write_text("\n".join(["# Written by `RENEW_DOCS=1 pytest tests/advice`.\n", *entries]))
    write_copies()


def copies():
    pages = {f"faults/{name}.md": fault.page for name, fault in FAULTS.items()}
    pages["faults/example-agent.md"] = manual.read_text("example-agent.md")
    return pages | {"unchecked.md": manual.read_text("unchecked.md")}


def write_copies():
    for path, page in copies().items():
        (DOCS / path).write_text(page, encoding="utf-8")


def test_each_piece_of_advice_has_a_page_with_broken_and_mended_code():
    assert set(FAULTS) == set(ADVICE)
    assert {name for name, fault in FAULTS.items() if not fault.mended} == NOTHING_TO_MEND
    assert {name for name, fault in FAULTS.items() if not fault.check} == ONLY_IN_LOGS


def test_each_fault_is_listed_under_the_cause_that_it_gets():
    for name in FAULTS.keys() - ONLY_WARNINGS:
        assert f"({FAULTS[name].cause}" in FAULTS[name].output, name


def test_the_docs_hold_the_same_pages():
    if RENEW:
        write_copies()
    paths = [*(DOCS / "faults").iterdir(), DOCS / "unchecked.md"]
    written = {p.relative_to(DOCS).as_posix(): p.read_text(encoding="utf-8") for p in paths}
    index = written.pop("faults/README.md")
    assert written == copies(), __doc__
    assert [n for n, f in FAULTS.items() if f"[`{n}`]({n}.md) | {f.summary}" not in index] == []


def test_the_code_that_a_failure_shows_is_that_of_the_mended_example():
    assert set(MENDED_CODE) == set(ADVICE) - NOTHING_TO_MEND
    for name, lines in MENDED_CODE.items():
        assert 2 <= len(lines) <= 5
        assert set(map(str.strip, lines)) <= set(
            map(str.strip, FAULTS[name].mended_file.split("\n"))
        )


def test_a_mended_agent_needs_no_option_but_one_that_the_advice_names():
    about_the_example = {"turns", "call", "inputs", "max_input_tokens", "extra_mutations"}
    for name, fault in IN_TESTS.items():
        call = ast.parse(fault.mended_check or fault.check, mode="eval").body
        options = {keyword.arg for keyword in call.keywords} - about_the_example
        assert all(f"{option}=" in WHAT_PASSES[name] for option in options)
    assert "clear_at_least=" in WHAT_PASSES["history-rewrite"]
    assert "max_lost_tokens=" in WHAT_PASSES["state-ahead-of-history"]


def test_broken_agents_get_their_advice_and_mended_ones_pass(guarded, git, pytester):
    save_example_files(pytester.path)
    expected = dict(VARIANTS)
    for name, fault in IN_TESTS.items():
        for state, code in (("broken", fault.broken_file), ("mended", fault.mended_file)):
            test = name_of(name, state)
            (pytester.path / f"{test}.py").write_text(code.replace("test_ferry", test))
            expected[test] = {name} if state == "broken" else set()
    pytester.makepyfile(test_variants=(HERE / "variants.py").read_text())
    pytester.makefile(".txt", **{f"timetables/{port}": port for port in ("hull", "cork", "brest")})
    git("add", "-A")
    git("commit", "-qm", "Add the agents")
    run = guarded("", "-v")

    warnings = [line for line in run.output.splitlines() if line.startswith("warning ")]
    wrong, said = [], {}
    for test, advice in expected.items():
        failure = run.failures[test] or ""
        said[test] = "\n".join([failure, *(line for line in warnings if test in line)]).strip()
        shows_code = all(line in failure for name in advice for line in MENDED_CODE[name])
        must_fail = bool(advice - ONLY_WARNINGS)
        if (
            advice_in(said[test]) != advice
            or bool(failure) != must_fail
            or (must_fail and not shows_code)
            or any(f"prefixguard explain {name}" not in said[test] for name in advice)
        ):
            wrong.append(f"{test} should get {advice or 'no advice'}:\n{said[test]}")
    assert not wrong, "\n\n".join(wrong)
    for name, code in BLAMED.items():
        assert code in run.row(name_of(name, "broken"), "origin")
    evicting = [
        name_of(name, "mended") for name in ("sliding-window", "history-rewrite", "first-image")
    ]
    for test in (*evicting, "test_evicts_behind_a_long_prompt"):
        summary = run.output.partition(f"{test} (estimated input costs)")[2]
        assert "accepted, eviction" in summary.partition("prefixes of")[0], f"{test} never evicts"
    tests = {name: name_of(name, "broken") for name in IN_TESTS}
    assert_pages_show({name: as_on_the_page(said[test], test) for name, test in tests.items()})


@pytest.mark.parametrize("name", sorted(ONLY_IN_LOGS))
def test_the_advice_that_only_a_log_can_give(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    save_example_files(tmp_path)

    def analyzed(code, *flags):
        (tmp_path / "example.py").write_text(code)
        runpy.run_path("example.py")
        del sys.modules["example_log"]
        ran = CliRunner().invoke(main, ["analyze", "log.jsonl", *flags])
        assert ran.exit_code == 0, ran.output
        return ran.stdout

    fault = FAULTS[name]
    assert f"({name}): " in analyzed(fault.broken_file)
    advice = "ttl 1h; the saving is from a replay" if name == "expired" else ADVICE[name]
    assert advice in analyzed(fault.broken_file, "--output-format=json")
    if fault.mended:
        assert "What to change" not in analyzed(fault.mended_file)
    assert_pages_show({name: analyzed(fault.broken_file)})
