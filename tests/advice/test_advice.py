"""Each piece of advice is given to an agent that needs it, and that agent passes once mended."""

import importlib
import inspect
import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.prefix.advice import ADVICE, WHAT_PASSES
from pytest_prefixguard.prefix.mended_code import MENDED_CODE

HERE = Path(__file__).parent
MODULES = ("agent", "head_cases", "history_cases")
ONLY_IN_LOGS = {"expired", "below-minimum", "endpoint"}
ONLY_WARNINGS = {"lookback-overrun", "shape-flip"}
NOTHING_TO_MEND = {"below-minimum", "endpoint"}
SESSION = """
    import head_cases, history_cases, pytest
    from agent import CASES

    @pytest.mark.parametrize("name", CASES)
    def test_case(prefixguard, name, tmp_path, monkeypatch):
        monkeypatch.setenv("AGENT_HOME", str(tmp_path))
        case = CASES[name]
        usual = {"turns": 4, "call": ["wind"]} if case.check == "assert_append_only" else {}
        getattr(prefixguard, case.check)(case.subject, **usual | case.options)
"""


@pytest.fixture
def cases(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    yield next(iter([importlib.import_module(name) for name in MODULES])).CASES
    for name in MODULES:
        del sys.modules[name]


def advice_in(text):
    words = "".join("".join(line.removeprefix("E").split()) for line in text.splitlines())
    return {key for key, advice in ADVICE.items() if "".join(advice.split()) in words}


def source_of(subject):
    parts = subject.__mro__[:-1] if inspect.isclass(subject) else [subject]
    return {line.strip() for part in parts for line in inspect.getsource(part).splitlines()}


def test_each_entry_has_a_broken_agent_and_a_mended_one(cases):
    for is_broken in (True, False):
        covered = {case.advice for case in cases.values() if case.is_broken == is_broken}
        assert covered == set(ADVICE) - ONLY_IN_LOGS


def test_the_code_that_is_shown_is_that_of_a_mended_agent(cases):
    assert set(MENDED_CODE) == set(ADVICE) - NOTHING_TO_MEND
    assert all(2 <= len(lines) <= 5 for lines in MENDED_CODE.values())
    shown = {
        case.advice
        for case in cases.values()
        if not case.is_broken
        and {line.strip() for line in MENDED_CODE[case.advice]} <= source_of(case.subject)
    }
    assert shown == set(ADVICE) - ONLY_IN_LOGS


def test_a_mended_agent_needs_no_option_but_one_that_the_advice_names(cases):
    about_the_scene = {"turns", "call", "values", "inputs", "max_input_tokens", "extra_mutations"}
    for case in cases.values():
        options = set(case.options) - about_the_scene
        assert all(f"{option}=" in WHAT_PASSES[case.advice] for option in options)


def test_broken_agents_get_their_advice_and_mended_ones_pass(cases, guarded, git, pytester):
    for name in MODULES:
        shutil.copy(HERE / f"{name}.py", pytester.path)
    pytester.makefile(".txt", **{f"timetables/{port}": port for port in ("hull", "cork", "brest")})
    pytester.makepyfile(test_agent=SESSION)
    git("add", "-A")
    git("commit", "-qm", "Add the agents")
    run = guarded("", "-v")
    wrong = []
    for name, case in cases.items():
        test = f"test_case[{name}]"
        failure = run.failures[test] or ""
        warnings = [
            line for line in run.output.splitlines() if line.startswith("warning ") and test in line
        ]
        said = "\n".join([failure, *warnings])
        must_fail = case.is_broken and case.advice not in ONLY_WARNINGS
        expected = {case.advice} if case.is_broken else set()
        shows_code = all(line in failure for line in MENDED_CODE[case.advice])
        if advice_in(said) != expected or bool(failure) != must_fail or shows_code != must_fail:
            wrong.append(f"{name} should get {expected or 'no advice'}:\n{said}")
    for module in MODULES:
        for number, line in enumerate((HERE / f"{module}.py").read_text().splitlines(), 1):
            if name := line.partition("# blamed: ")[2]:
                failure = run.failures[f"test_case[{name}]"]
                if f"{module}.py:{number} in " not in failure:
                    wrong.append(f"{name} should blame line {number}:\n{failure}")
    assert not wrong, "\n\n".join(wrong)
    for name in ("EvictsInBlocks", "EvictsBehindALongPrompt", "ClearsInBatches", "KeepsAnImage"):
        summary = run.output.partition(f"[{name}] (estimated input costs)")[2]
        assert "accepted, eviction" in summary.partition("prefixes of")[0], f"{name} never evicts"


def analyzed(tmp_path, *, pause=1, words=2000, read=None, mend=""):
    """What `analyze` says of two requests, the second of which extends the first."""
    lines = []
    for number, roles in enumerate([["user"], ["user", "assistant", "user"]]):
        request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "system": "Be brief. " * words}
        request["messages"] = [{"role": role, "content": "Hello."} for role in roles]
        request["cache_control"] = {"type": "ephemeral"}
        exec(mend, {"request": request})
        entry = {"timestamp": 1_800_000_000 + number * pause, "request": request}
        if read is not None:
            usage = {"input_tokens": 5000, "output_tokens": 1, "cache_read_input_tokens": read}
            entry["response"] = {"usage": usage}
        lines.append(json.dumps(entry))
    (log := tmp_path / "log.jsonl").write_text("\n".join(lines))
    ran = CliRunner().invoke(main, ["analyze", str(log), "--output-format=json"])
    assert ran.exit_code == 0, ran.output
    return advice_in(ran.stdout)


def test_the_advice_that_only_a_log_can_give(tmp_path):
    assert analyzed(tmp_path, pause=900) == {"expired"}
    assert analyzed(tmp_path, pause=900, mend="\n".join(MENDED_CODE["expired"])) == set()
    assert analyzed(tmp_path, words=5) == {"below-minimum"}
    assert analyzed(tmp_path, read=0) == {"endpoint"}
