"""After an edit, the searches that are kept give what a run without the cache gives."""

import os
import random
import re
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_prefixguard.lint import search, share, workers
from pytest_prefixguard.lint.flow import calls, engine
from pytest_prefixguard.lint.run import lint, read_project
from pytest_prefixguard.lint.settings import load_settings

EDITS_OF_A_CASE = 6


def edited(text, chance):
    rows = text.split("\n")
    at, other = chance.randrange(len(rows)), chance.randrange(len(rows))
    indent, word = re.match(" *", rows[at])[0], chance.choice(re.findall(r"\w+", text) or ["x"])
    blocks = re.split(r"(?m)^(?=\S)", text)
    chance.shuffle(blocks)
    return chance.choice(
        [
            "\n".join([*rows[:at], *rows[at + 1 :]]),
            "\n".join([*rows[:at], rows[other], *rows[at:]]),
            "\n".join([*rows[:at], f"{indent}# a note", "", *rows[at:]]),
            "\n".join([*rows[:at], f"{indent}{word} = time.time()", *rows[at:]]),
            "\n".join([*rows[:at], rows[at].replace(word, "other"), *rows[at + 1 :]]),
            "".join(blocks),
        ]
    )


def test_warm_equals_cold_before_and_after_each_edit(project, case, request):
    chance, settings = random.Random(request.node.name), load_settings(project.root)

    def findings(*, use_cache):
        return lint(read_project([Path()], settings), settings, use_cache=use_cache)

    project.write(case)
    first = findings(use_cache=True)
    for _ in range(EDITS_OF_A_CASE):
        name = chance.choice(list(case))
        project.write({name: edited(case[name], chance).encode()})
        assert findings(use_cache=True) == findings(use_cache=False)
        project.write(case)
        assert findings(use_cache=True) == first
    files = dict(case)
    for _ in range(EDITS_OF_A_CASE):  # one upon another
        name = chance.choice(list(case))
        files[name] = edited(files[name], chance)
        project.write({name: files[name].encode()})
        assert findings(use_cache=True) == findings(use_cache=False)


AGENT = {
    "agent.py": """
        from parts import Parts, greeting, NOTES

        def build_system_prompt(parts: Parts):
            return greeting() + parts.mood + parts.render() + str(NOTES)

        def send(system):
            client.messages.create(system=system)
    """,
    "parts.py": """
        import os
        NOTES = []

        def unrelated():
            return 1

        def greeting():
            return f"Hello from {os.getpid()}"

        class Parts:
            mood = ""
            def render(self):
                return ""
    """,
    "far.py": "import time\n",
}


@pytest.mark.parametrize("file", ["far.py", "new.py"])
@pytest.mark.parametrize(
    "code",
    [
        "from agent import send\nsend(time.time())",
        "from agent import send as post\npost(time.time())",
        "from parts import NOTES\nNOTES.append(time.time())",
        "from parts import Parts\nParts(mood=time.time())",
        "from parts import Parts\ndef f(p: Parts):\n    p.mood = time.time()",
        "from parts import Parts\nclass P(Parts):\n    def render(self): return time.time()",
        "SYSTEM_PROMPT = time.time()",
    ],
)
def test_code_that_joins_a_flow_from_a_file_that_no_search_had_read(project, file, code):
    before = project.write(AGENT).sources()
    assert before == [("PG003", "parts.py", 9)]
    found = project.write({file: f"import time\n{code}\n"}).sources()
    assert found == [("PG001", file, code.count("\n") + 2), *before]
    (project.root / file).unlink()
    assert project.sources() == before


@pytest.mark.parametrize("worth_two_processes", [0, 1 << 30])
def test_an_edit_beside_a_flow_moves_its_finding_and_follows_nothing(
    project, monkeypatch, worth_two_processes
):
    monkeypatch.setattr(workers, "_WORTH_TWO_PROCESSES", worth_two_processes)
    assert project.write(AGENT).sources() == [("PG003", "parts.py", 9)]
    monkeypatch.delattr(search, "reaching")
    longer = AGENT["parts.py"].replace("return 1", "one = 1\n            return one")
    assert project.write({"parts.py": longer}).sources() == [("PG003", "parts.py", 10)]


@pytest.mark.parametrize(
    "code",
    [
        "from agent import send\nsend('fixed')",
        "from parts import Parts\nParts(mood='calm')",
        "from parts import Parts\ndef f(p: Parts):\n    p.mood = 'calm'",
    ],
)
def test_a_harmless_value_that_joins_a_flow_leaves_its_search_standing(project, monkeypatch, code):
    before = project.write(AGENT).findings()
    monkeypatch.delattr(search, "reaching")
    assert project.write({"far.py": code}).findings() == before


def test_an_edit_to_a_builder_does_not_read_its_helpers_again(project, monkeypatch):
    project.write(AGENT).findings()
    monkeypatch.delattr(calls, "_summarise")
    agent = "import time\n" + dedent(AGENT["agent.py"]).replace("NOTES)", "NOTES) + time.ctime()")
    warm = project.write({"agent.py": agent}).findings()
    assert [finding["code"] for finding in warm] == ["PG001", "PG003"]


def test_a_call_becomes_a_write_once_its_function_is_defined(project):
    agent = """
        from far import fill

        def build_system_prompt():
            parts = []
            fill(parts)
            parts += ["end"]
            return " ".join(parts)
    """
    assert project.write({"agent.py": agent, "far.py": ""}).sources() == []
    project.write({"far.py": "import time\ndef fill(parts): parts.append(time.ctime())"})
    assert project.sources() == [("PG001", "far.py", 2)]


def test_a_template_from_a_yaml_file_is_known_after_an_edit_to_its_builder(project):
    agent = """
        import time, yaml
        TEXT = yaml.safe_load(open("a.yaml"))["text"]
        SYSTEM_PROMPT = TEXT.format(name=NAME, unused=time.ctime())
    """
    texts = "text: I am {name}\nother: It is {unused}"
    assert project.write({"agent.py": agent, "a.yaml": texts}).sources() == []
    assert project.write({"agent.py": agent.replace("NAME", "OTHER")}).sources() == []


def test_a_class_that_gains_and_loses_a_base(project):
    agent = """
        import time, typing
        class Clock:
            def stamp(self): return time.ctime()
        class Other:
            def render(self): return time.ctime()
        class Parts(BASE):
            def render(self): ...
        def build_system_prompt(parts: Parts):
            return parts.stamp() + parts.render()
    """
    for base, lines in [("Foreign", []), ("Clock", [4]), ("typing.Protocol", [4, 6]), ("", [])]:
        project.write({"agent.py": agent.replace("BASE", base)})
        assert project.sources() == [("PG001", "agent.py", line) for line in lines]


UNREADABLE = {
    "a statement": "def old():\n    return `1`\n",
    "a bracket": "def old():\n    return (\n",
    "an encoding": b"def old():\n    return '\xff'\n",
}


@pytest.mark.parametrize("fault", UNREADABLE)
def test_unreadable_code_stands_and_is_mended_without_a_full_run(project, monkeypatch, fault):
    agent = "from old import old\nimport time\nSYSTEM_PROMPT = old()\n"
    project.write({"agent.py": agent, "old.py": UNREADABLE[fault]})
    (unreadable,) = project.sources()
    assert unreadable[:2] == ("PG999", "old.py")
    monkeypatch.delattr(share.Share, "search_all")
    project.write({"agent.py": agent.replace("old()", "old() + time.ctime()")})
    assert project.sources() == [("PG001", "agent.py", 3), unreadable]
    assert project.write({"old.py": "def old(): pass"}).sources() == [("PG001", "agent.py", 3)]


@pytest.mark.parametrize("fault", UNREADABLE)
def test_unreadable_code_is_reported_until_its_last_reader_goes(project, fault):
    agent = "from old import old\nSYSTEM_PROMPT = old()\n"
    project.write({"a.py": agent, "b.py": agent, "old.py": UNREADABLE[fault]})
    (unreadable,) = project.sources()
    assert project.write({"a.py": ""}).sources() == [unreadable]
    assert project.write({"b.py": ""}).sources() == []


def test_a_search_that_grows_past_its_limit_by_small_edits(project, monkeypatch):
    monkeypatch.setattr(engine, "QUESTIONS_FOR_A_SINK", 30)
    project.write({"a.py": "from m0 import row\nSYSTEM_PROMPT = row['text']"})
    found = []
    for n in range(25):
        project.write({f"m{n}.py": "import time\nrow = {'text': time.ctime()}"})
        found.append(project.sources())
        assert found[-1] == project.sources("--no-cache")
        project.write({f"m{n}.py": f"from m{n + 1} import row"})
    assert found[0]
    assert not found[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_no_unicode(project):
    folder = os.fsdecode(b"\xff")
    project.write({f"{folder}/agent.py": "import clock\nSYSTEM_PROMPT = clock.now()"})
    for line in (2, 3):
        clock = "import time" + "\n" * (line - 1) + "def now(): return time.ctime()"
        project.write({f"{folder}/clock.py": clock})
        assert [found[2] for found in project.sources()] == [line]
