"""The syntax of the latest Pythons is followed, whichever Python runs the linter."""

import sys

import pytest

from pytest_prefixguard.lint.syntax import from_ast

compiles = pytest.mark.skipif(sys.version_info < (3, 15), reason="a fix must compile here")

CLOCK = "from time import time\n"
SEND = "    client.messages.create(model='m', messages=[], system={})\n"

# The code ahead of a function, its first statements, its system prompt, and what is found.
CASES = {
    "lazy import": ("lazy import time\n", "", "f'{time.time()}'", ["PG001"]),
    "lazy import as": ("lazy import os, time as t\n", "", "f'{t.time()}'", ["PG001"]),
    "lazy from": ("lazy from uuid import uuid4 as new\n", "", "f'{new()}'", ["PG002"]),
    "lazy import of our own": ("lazy import parts\n", "", "parts.stamp()", ["PG001"]),
    "lazy from of our own": ("lazy  from parts import (stamp)\n", "", "stamp()", ["PG001"]),
    "lazy from, stable": ("lazy from parts import fixed\n", "", "fixed()", []),
    "a variable called lazy": (CLOCK, "lazy = str(time())", "lazy", ["PG001"]),
    "list": (CLOCK, "rows = [[str(time())]]", "' '.join([*r for r in rows])", ["PG001"]),
    "generator": (CLOCK, "rows = [[str(time())]]", "' '.join(*r for r in rows)", ["PG001"]),
    "set": ("", "rows = [['a', 'b']]", "' '.join({*r for r in rows})", ["PG101"]),
    "sorted set": ("", "rows = [{'a', 'b'}]", "' '.join(sorted({*r for r in rows}))", []),
    "list of sets": ("", "rows = [{'a', 'b'}]", "' '.join([*r for r in rows])", ["PG101"]),
    "sorted list": ("", "rows = [{'a', 'b'}]", "' '.join(sorted([*r for r in rows]))", []),
    "dict": (CLOCK, "rows = [{'now': time()}]", "str({**r for r in rows})", ["PG001"]),
    "stable dict": ("", "rows = [{'a': 1}]", "str({**r for r in rows})", []),
    "t-string": (CLOCK, "text = t'Now: {time()!r}'", "render(text)", ["PG001"]),
    "raw t-string": (CLOCK, 'text = rt"{d["a"]} {time()}"', "render(text)", ["PG001"]),
    "except": (
        CLOCK,
        "try: text = load()\n    except KeyError, OSError:\n        text = str(time())",
        "text",
        ["PG001"],
    ),
    "except*": (
        CLOCK,
        "try: text = load()\n    except* KeyError, OSError: text = str(time())",
        "text",
        ["PG001"],
    ),
}
PARTS = """\
lazy import time
def stamp(): return str(time.time())
def fixed(): return "You help."
"""


@pytest.fixture(params=["this Python first", "libcst alone"])
def parser(request, monkeypatch):
    if request.param == "libcst alone":
        monkeypatch.setattr(from_ast, "parse", lambda source: None)


def write(project, ahead, statements, prompt):
    code = f"{ahead}def ask(client):\n    {statements}\n{SEND.format(prompt)}"
    project.write({"agent.py": code, "parts.py": PARTS})


@pytest.mark.usefixtures("parser")
@pytest.mark.parametrize("name", CASES)
def test_a_flow_through_new_syntax(project, name):
    *code, codes = CASES[name]
    write(project, *code)
    assert [finding["code"] for finding in project.findings()] == codes


@compiles
def test_no_fix_relies_on_a_builtin_that_a_lazy_import_hides(project):
    write(project, "lazy from parts import sorted\n", "names = {'a', 'b'}", "' '.join(names)")
    project.run("--fix")
    assert "sorted(" not in (project.root / "agent.py").read_text()


@compiles
def test_a_fix_keeps_the_new_syntax_around_it(project):
    ahead = "lazy import os\nALL = [*row for row in ROWS], t'{os}'\n"
    write(project, ahead, "names = {'a', 'b'}", "' '.join(names)")
    project.run("--fix")
    fixed = (project.root / "agent.py").read_text()
    assert fixed.startswith(ahead)
    assert "sorted(" in fixed
