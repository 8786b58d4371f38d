import inspect
import textwrap

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libcst.metadata import MetadataWrapper, PositionProvider

from pytest_prefixguard.lint.syntax.outline import Scope, SourceFile

SEEDED = settings(max_examples=200, derandomize=True, deadline=None, database=None)

SIMPLE = [
    "x = 1",
    "x = 1; y = 2;",
    "return_ = '''\ndef fake():\n  pass\n'''",
    'x = "# no comment ( ;"  # a comment ) "',
    "x = (1,\n2,\n        [3, # ]\n4])",
    "x = 1 + \\\n2",
    "x = f\"{a[\"it's\"]} {b:'>4} {{ {', '.join(c)}\"",
    'x = rf"\\{a}\\"" + r"\\\\" + t"{"("}"',
    "match = case[1:2]",
    "match(x)",
    "é = lambda a=1, *b: {a: b}",
    "x: dict[str, int] = {'a': 1}",
    "type X[T] = list[T]",
]
HEADERS = [
    "if (x := y[1:2]):",
    "if lambda: 1:",
    "while x:",
    "for a, b in {1: 2}.items():",
    "async with a as b, c as d:",
    "def f():",
    "def f(a, /, b: int = 1, *c, d={1: 2}, e=lambda x, y=2: x, **g) -> dict[str, int]:",
    "async def f[T: (int, str)](\n  a,  # ),\n  *, b='):',\n):",
    "@decorate(\n1)\n\0class A(B, metaclass=C):",
    "class A:",
]
INDENTS = ["    ", "  ", "\t"]

blocks = st.recursive(
    st.lists(st.sampled_from([*SIMPLE, "", "# note"]), max_size=3).map(lambda s: [*s, "pass"]),
    lambda bodies: st.lists(
        st.one_of(
            st.sampled_from(SIMPLE),
            st.tuples(st.sampled_from(HEADERS), bodies),
            st.tuples(st.sampled_from(HEADERS), st.sampled_from(["x = y[1:]", "a; b"])),
        ),
        min_size=1,
        max_size=3,
    ),
    max_leaves=12,
)


def render(block, step, margin=""):
    for item in block:
        header, body = (item, None) if isinstance(item, str) else item
        inline = f" {body}" if isinstance(body, str) else ""
        yield margin + header.replace("\0", margin) + inline + "\n"
        if isinstance(body, list):
            yield from render(body, step, margin + step)


class Reference(cst.CSTVisitor):
    """Each statement's line, nesting and parameters, as libcst sees them."""

    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self):
        self.rows, self.depth = [], 0

    def on_visit(self, node):
        counted = cst.BaseSmallStatement | cst.BaseCompoundStatement | cst.Decorator | cst.Else
        if isinstance(node, counted | cst.ExceptHandler | cst.Finally):
            line = self.get_metadata(PositionProvider, node).start.line
            names = []
            if isinstance(node, cst.FunctionDef):
                params = node.params
                every = [*params.posonly_params, *params.params, params.star_arg]
                every += [*params.kwonly_params, params.star_kwarg]
                names = [(p.name.value, bool(p.default)) for p in every if isinstance(p, cst.Param)]
            self.rows.append((line, self.depth, names))
        self.depth += isinstance(node, cst.BaseSuite)
        return True

    def on_leave(self, node):
        self.depth -= isinstance(node, cst.BaseSuite)


def outline(block, depth=0):
    for statement in block.body:
        parameters = statement.parameters.values() if isinstance(statement, Scope) else []
        line = statement.file.place(statement.start).line
        yield line, depth, [(p.name, bool(p.default)) for p in parameters]
        yield from outline(statement, depth + 1)


def assert_agree(text):
    reference = Reference()
    MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True).visit(reference)
    assert sorted(outline(SourceFile("a.py", text.encode()).module)) == sorted(reference.rows)


@SEEDED
@given(blocks, st.sampled_from(INDENTS))
def test_the_outline_agrees_with_libcst(block, step):
    assert_agree("".join(render(block, step)))


@pytest.mark.parametrize("module", [textwrap, inspect])
def test_the_outline_agrees_with_libcst_on_real_code(module):
    assert_agree(inspect.getsource(module))


@SEEDED
@given(st.lists(st.sampled_from([*"([{}])\"'#\\\n\t :;=@,*", "def f", "class ", "if ", "f'", "a"])))
def test_any_text_has_an_outline_or_a_fault(pieces):
    file = SourceFile("a.py", "".join(pieces).encode())
    lines = [line for line, _, _ in outline(file.module)]
    assert lines == sorted(lines)
    assert not (file.faults and lines)
