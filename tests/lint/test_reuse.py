"""After an edit, the searches that are kept give what a run without the cache gives."""

import random
import re
from pathlib import Path

import pytest

from pytest_prefixguard.lint import search, workers
from pytest_prefixguard.lint.run import lint, read_project
from pytest_prefixguard.lint.settings import load_settings

EDITS_OF_A_CASE = 6


def edited(text, chance):
    rows = text.split("\n")
    at, other = chance.randrange(len(rows)), chance.randrange(len(rows))
    indent, word = re.match(" *", rows[at])[0], chance.choice(re.findall(r"\w+", text))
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
