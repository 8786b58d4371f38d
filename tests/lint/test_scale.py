"""Shapes that make a naive analysis take for ever, or stop short."""

import pytest

from pytest_prefixguard.lint import workers

HEAD = "import time\nNOW = time.time()\n"
BUILDER = "def build_system_prompt():\n    return {}\n"


def doubling(depth):
    calls = "".join(f"def f{n}(x): return f{n + 1}(x) + f{n + 1}(x)\n" for n in range(depth))
    return f"{calls}def f{depth}(x): return x\n" + BUILDER.format("f0(NOW)")


def tangle(size):
    def body(n):
        return " + ".join(f"f{(n + step) % size}(x)" for step in (1, 2, 3))

    functions = "".join(f"def f{n}(x): return {body(n)}\n" for n in range(size - 1))
    return f"{functions}def f{size - 1}(x): return f0(x) + x\n" + BUILDER.format("f0(NOW)")


def passed_down(depth):
    calls = "".join(f"def f{n}(x): f{n + 1}(x)\n" for n in range(depth))
    return f"{calls}def f{depth}(x): client.messages.create(system=x)\nf0(NOW)\n"


SHAPES = {
    "400 terms": BUILDER.format("str(NOW)" + " + 'a'" * 400),
    "400 joined strings": BUILDER.format("(" + "'a' " * 400 + "f'{NOW}')"),
    "chained methods": BUILDER.format("str(NOW)" + ".format().strip()" * 100),
    "nested calls": BUILDER.format("sorted(" * 60 + "[NOW]" + ")" * 60),
    "nested conditions": BUILDER.format("'a' if x else " * 150 + "NOW"),
    "2000 additions": "text = NOW\n" + "text += 'a'\n" * 2000 + "Agent(instructions=text)\n",
    "doubling text": "text = NOW\n" + "text = text + text\n" * 80 + "Agent(instructions=text)\n",
    "branches": "t = NOW\n" + "if a:\n    t = t + t\n" * 80 + "Agent(instructions=t)\n",
    "doubling calls": doubling(60),
    "mutual recursion": tangle(40),
    "a long way down": passed_down(40),
    "a growing path": "def f(x): return f(x.a) or f([x]) or f({'k': x}) or x\n"
    + BUILDER.format("f(NOW)"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_source_is_found(project, shape):
    assert project.write({"a.py": HEAD + SHAPES[shape]}).sources() == [("PG001", "a.py", 2)]


def test_two_processes_find_what_one_does(project, monkeypatch):
    tools = "client.messages.create(tools=[{'description': NOW}], system=x y)\n"
    project.write({"a.py": HEAD + BUILDER.format("NOW") + tools.replace(" y", ""), "b.py": tools})
    alone = project.findings("--no-cache")
    monkeypatch.setattr(workers, "_BYTES_FOR_A_PROCESS", 1)
    assert project.findings("--no-cache") == alone
    assert [finding["code"] for finding in alone] == ["PG001", "PG001", "PG999"]


def test_code_past_a_limit_is_refused_by_name(project):
    chain = "import time\nSYSTEM_PROMPT = str(time.time())" + ".strip()" * 5000
    project.write({"chain.py": chain, "large.py": b"SYSTEM_PROMPT = x\n" + b"#" * (17 << 20)})
    chained, large = (finding["message"] for finding in project.findings())
    assert "more than 500 calls" in chained
    assert "over 16 MB" in large
