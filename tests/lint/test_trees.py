"""Both parsers give the same trees, so findings do not depend on the version of Python."""

import argparse
import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_prefixguard.lint.syntax import from_ast, from_libcst, nodes, trees
from pytest_prefixguard.lint.syntax.outline import SourceFile

RARE = r'''
x = "a" f"{b!r:>{width}} {{c}}\n" r"\d" f"plain", b"\xff", f"", ..., 1j, 0x1F, 1.5
y = f"""é
  {first(é)} {second(
      1)} {f'{third()}'}
{last():%H}""" f"é{beside()}"
f(a, key=1, *rest, **more)[1:2, ::3][(a, b)][*c]
a @= ~b ** -c << 1
del a[0], b
async def f(a, /, b: int = 1, *c, d=2, **e) -> None:
    async with a as (b, *c), d: yield from e
    async for a in {**b, c: d}: await (yield)
try: assert a is not b < c, d
except* E as error: raise a from b
@decorator(lambda a, b=1: {c for c in a if c for d in b})
class A(B, *more, metaclass=M): pass
match a:
    case [b] if (c := d()): pass
'''
PLACED_ALIKE = (nodes.Call, nodes.Attribute, nodes.Subscript, nodes.BaseString, nodes.Set)


def parsed(code):
    syntax, file = trees.Syntax(), SourceFile("a.py", code.encode())
    found = [(s, tree) for s in file.module.descendants() if (tree := syntax.tree(s))]
    assert not file.faults
    texts = [
        syntax.text(statement, node)
        for statement, tree in found
        for node in trees.walk(tree)
        if isinstance(node, PLACED_ALIKE)
    ]
    return [tree for _, tree in found], texts


@pytest.mark.parametrize("module", [None, argparse, dataclasses])
def test_both_parsers_agree(monkeypatch, module):
    code = Path(module.__file__).read_text(encoding="utf-8") if module else RARE
    ours, our_texts = parsed(code)
    monkeypatch.setattr(from_ast, "parse", from_libcst.parse)
    theirs, their_texts = parsed(code)
    assert our_texts == their_texts
    assert [a.deep_equals(b) for a, b in zip(ours, theirs, strict=True)] == [True] * len(ours)


def test_libcst_is_not_imported_for_code_that_this_python_parses(project):
    project.write({"a.py": "import time\nclient.messages.create(system=f'{time.time()}')\n"})
    command = [sys.executable, "-c", "from pytest_prefixguard.cli import main; main(['lint'])"]
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert "PG001" in result.stdout
    assert "libcst" not in result.stderr
