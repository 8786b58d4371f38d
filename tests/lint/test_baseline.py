import json
from pathlib import Path

import pytest

OLD = """\
import time

def build_system_prompt():
    parts = ["Hi"]
    parts.append(str(time.time()))
    return " ".join(parts)
"""
BASELINE = ("--baseline", "known.json")


@pytest.fixture
def adopted(project):
    assert project.write({"a.py": OLD}).run("--write-baseline", "known.json").exit_code == 0
    return project


def test_a_known_finding_stays_known_when_lines_move_or_are_reworded(adopted):
    moved = "# A comment.\n\n" + OLD.replace("str(time.time())", "f'At {time.time( )}'")
    assert adopted.write({"a.py": moved}).findings(*BASELINE) == []


def test_a_look_alike_is_new(adopted):
    twice = OLD.replace("    parts = [", "    first = str(time.time())\n    pass\n    parts = [")
    twice = twice.replace('["Hi"]', '["Hi", first]')
    adopted.write({"a.py": twice, "b.py": OLD})
    assert [path for _, path, _ in adopted.sources(*BASELINE)] == ["a.py", "b.py"]


def test_the_new_one_of_two_look_alikes_is_reported(adopted):
    earlier = "():\n    early = str(time.time())\n    print()\n"
    adopted.write({"a.py": OLD.replace("():\n", earlier).replace("(parts)\n", "(parts) + early\n")})
    assert adopted.sources(*BASELINE) == [("PG001", "a.py", 4)]


def test_an_entry_that_no_longer_matches_is_reported_only_by_a_run_that_could_see_it(adopted):
    adopted.write({"a.py": "", "b.py": ""})
    assert "PG001 in a.py (build_system_prompt) no longer" in adopted.run(*BASELINE).stderr
    assert adopted.run(*BASELINE, "b.py").stderr == ""
    assert adopted.run(*BASELINE, "--select=PG002").stderr == ""


def test_writing_for_one_file_keeps_the_other_entries(adopted):
    adopted.write({"b.py": OLD}).run("--write-baseline", "known.json", "b.py")
    assert adopted.findings(*BASELINE) == []


def test_it_holds_from_any_folder(adopted, monkeypatch):
    monkeypatch.chdir(adopted.root.parent)
    assert adopted.findings("--baseline", "project/known.json", "project") == []


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< HEAD", "damaged"),
        ('{"version": 1, "findings": [3]}', "damaged"),
        ('{"version": 2}', "version 2"),
    ],
)
def test_an_unusable_baseline_exits_2_and_is_left_alone(adopted, flag, text, cause):
    ran = adopted.write({"known.json": text}).run(flag, "known.json")
    assert (ran.exit_code, (adopted.root / "known.json").read_text()) == (2, text)
    assert cause in ran.stderr


def test_a_baseline_as_windows_saves_it(adopted):
    text = (adopted.root / "known.json").read_text()
    assert json.loads(text)["version"] == 1
    adopted.write({"known.json": text.replace("\n", "\r\n").encode("utf-8-sig")})
    assert adopted.findings(*BASELINE) == []


def test_fail_on_error_lets_warnings_through(project):
    project.write({"a.py": "import time\nAgent(instructions=f'{time.time()}')\n", "b.py": OLD})
    codes = [
        project.run(*args).exit_code
        for args in (["a.py"], ["a.py", "--fail-on=error"], ["--fail-on=error"])
    ]
    assert codes == [1, 0, 1]


def test_single_files_report_the_flows_that_touch_them(project):
    project.write(
        {
            "pyproject.toml": "[tool.prefixguard]\nexclude = ['vendor/']",
            "app/clock.py": "import time\ndef now():\n    return time.time()\n",
            "app/middle.py": "from app.clock import now\ndef line():\n    return f'At {now()}'\n",
            "app/prompt.py": "from app.middle import line\nAgent(instructions=line())\n",
            "app/other.py": "",
            "vendor/old.py": OLD,
        }
    )
    for name in ("clock", "middle", "prompt"):
        assert project.sources(f"app/{name}.py") == [("PG001", "app/clock.py", 3)]
    assert (
        project.sources("app/other.py") == project.sources("vendor/old.py", "--force-exclude") == []
    )


# The last release wrote released_baseline.json for this: its sink is `title`, its retrieval PG006.
RELEASED = """\
import time

def build_system_prompt(store, question):
    found = store.search_memories(question)
    return f"It is {time.time()}. You know {found}."

def title(client):
    return client.messages.create(system=build_system_prompt(None, ""), messages=[])

def chat(client, store, history, question):
    history.append({"role": "user", "content": question})
    return client.messages.create(system=build_system_prompt(store, question), messages=history)
"""


def test_a_released_baseline_excuses_the_same_sources(project):
    known = Path(__file__).with_name("released_baseline.json").read_bytes()
    project.write({"agent.py": RELEASED, "known.json": known})
    assert {code for code, *_ in project.sources()} == {"PG001", "PG007"}
    assert project.run(*BASELINE, "--confidence=low").output == "No findings.\n"


@pytest.mark.parametrize("line", ['found}."', "messages=[])", "messages=history)"])
def test_a_suppression_holds_at_any_sink_of_a_merged_finding(project, line):
    code = RELEASED.replace(line, f"{line}  # prefixguard: ignore[PG001, PG006]")
    assert project.write({"agent.py": code}).findings("--select=PG001") == []


def test_a_suppression_of_retrieval_by_its_former_code(project):
    code = RELEASED.replace(
        "memories(question)", "memories(question)  # prefixguard: ignore[PG006]"
    )
    assert [code for code, *_ in project.write({"agent.py": code}).sources()] == ["PG001"]


def test_a_second_prompt_for_a_known_source_is_new(project):
    code = "import time\ndef now(): return time.ctime()\n"
    send = "def {0}(h): client.messages.create(system=f'{0} {{now()}} Be brief.', messages=h)\n"
    project.write({"a.py": code + send.format("one")}).run("--write-baseline=known.json")
    project.write({"a.py": code + send.format("two") + send.format("one")})
    assert [finding["sink"]["line"] for finding in project.findings(*BASELINE)] == [3]
