"""`prefixguard explain` and the manual's reference pages leave nothing out."""

import ast
import dataclasses
import inspect
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import pytest_prefixguard as api
from pytest_prefixguard import plugin
from pytest_prefixguard.cli import main
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.option_table import OPTIONS
from pytest_prefixguard.prefix.advice import ADVICE
from pytest_prefixguard.prefix.cause import Cause

DOCS = Path(__file__).parents[1] / "docs"
PACKAGE = Path(api.__file__).parent
NAMES = sorted({*ADVICE, *map(str, Cause), *BUILT_IN, "unchecked", "example-agent"})
UNCHECKED_ERRORS = {
    *("PrefixUnchecked", "NoConversation", "ChildLost", "BrokenMutation", "PromptError"),
    "Verdict",
}
"""Each of these reaches the user as `PrefixUnchecked`; a `Verdict` does if it has a `problem`."""


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def explain(*arguments):
    return CliRunner().invoke(main, ["explain", *arguments])


def section(title):
    return read("api.md").split(f"\n## {title}\n")[1].split("\n## ")[0]


def first_column(text):
    return set(re.findall(r"(?m)^\| `([\w-]+)", text))


def call_of(function):
    """The function's name and parameters, without `self` and annotations."""
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    own = [parameter for parameter in parameters if parameter.name != "self"]
    return f"`{function.__name__}{inspect.Signature(own)}`"


def test_explain_prints_a_page_for_each_name_that_it_lists():
    listed = re.findall(r"(?m)^  (\S+) ", explain().stdout)
    assert set(listed) == {*NAMES, *RULES}
    for name in NAMES:
        ran = explain(name)
        assert (ran.exit_code, ran.stdout[:2]) == (0, "# "), name


def test_explain_prints_the_page_of_the_docs():
    assert explain("Sliding-Window").stdout == read("faults/sliding-window.md")
    assert explain("PrefixUnchecked").stdout == read("unchecked.md")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tools-changed", ["`tool-order`", 'allow={"tools-changed"']),
        ("git-dirty", ["`env-in-prefix`", 'skip={"git-dirty"']),
        ("row-order", ["ORDER BY id", "The mutation row-order", "off by default"]),
    ],
)
def test_a_cause_or_mutation_leads_to_its_faults_and_its_option(name, words):
    page = explain(name).stdout
    assert [each for each in words if each not in page] == []


def test_explain_corrects_a_misspelt_name():
    ran = explain("sliding-windows")
    assert ran.exit_code == 2
    assert "did you mean 'sliding-window'?" in ran.stderr


def test_the_index_links_to_every_page():
    index = read("README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"]({page.name})" not in index] == [
        "README.md"
    ]


def test_the_reference_has_every_export_and_member():
    reference = read("api.md")
    assert [n for n in api.__all__ if not re.search(rf"(?m)^(##|\|) `{n}`", reference)] == []
    members = {name: each for name, each in vars(api.PrefixGuard).items() if name[0] != "_"}
    assert first_column(section("`PrefixGuard`")) == set(members)
    for function in (api.record, *filter(inspect.isfunction, members.values())):
        assert call_of(function) in reference
    assert first_column(section("`Reply`")) == {f.name for f in dataclasses.fields(api.Reply)}
    properties = {n for n, each in vars(api.Conversation).items() if isinstance(each, property)}
    assert first_column(section("`Conversation`")) == properties | {"sent"}
    assert first_column(section("`Prefix`")) <= set(dir(api.Prefix))


def test_the_reference_has_every_option_and_flag():
    options = section("Options")
    assert {name for name in first_column(options) if name[0] != "-"} == set(OPTIONS)
    parser = pytest.Parser(_ispytest=True)
    plugin.pytest_addoption(parser)
    flags = {name for option in parser.getgroup("prefixguard").options for name in option.names()}
    assert set(re.findall(r"--prefixguard-[\w-]+", options)) == flags


def text_in(node):
    strings = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return "".join(each for each in strings if isinstance(each, str))


def test_each_reason_for_an_unchecked_test_has_a_remedy():
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", read("unchecked.md"))
    phrases = re.findall(r"`(.*?)`", "".join(first_cells))
    texts, messages = [], []
    for path in PACKAGE.rglob("*.py"):
        if path.relative_to(PACKAGE).parts[0] in ("lint", "logs", "cost", "manual"):
            continue
        tree = ast.parse(path.read_text(encoding="utf-8"))
        texts.append(text_in(tree))
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") in UNCHECKED_ERRORS:
                problem = [keyword for keyword in call.keywords if keyword.arg == "problem"]
                messages += map(text_in, problem if call.func.id == "Verdict" else call.args)
    # The shortest only wrap another message.
    whole = [message for message in messages if len(message.split()) > 3]
    assert len(whole) > 20
    assert [each for each in whole if not any(phrase in each for phrase in phrases)] == []
    assert [each for each in phrases if not any(each in text for text in texts)] == []
