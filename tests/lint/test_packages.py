"""What a hook hands over: templates, settings, and the files of several packages."""

import re
from pathlib import Path

import pytest
import yaml

from pytest_prefixguard.lint import api
from pytest_prefixguard.lint.syntax.resources import SUFFIXES

CLOCK = 'import time\ndef build_system_prompt(): return f"{time.time()}"\n'
SETTINGS = "[tool.prefixguard]\n"


def test_the_hook_is_given_every_kind_of_file_that_is_read():
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    for name in ("bin/agent", *(f"a{suffix}" for suffix in (".py", ".ipynb", *SUFFIXES))):
        assert re.search(hook["files"], name)


@pytest.mark.parametrize(
    ("staged", "sources"),
    [
        ("system.md", ["fill.py"]),
        ("outer.j2", ["render.py"]),
        ("inner.j2", ["render.py"]),
        ("README.md", []),
        ("Makefile", []),
        ("pyproject.toml", ["fill.py", "render.py"]),
    ],
)
def test_a_commit_without_python(project, staged, sources):
    project.write(
        {
            "pyproject.toml": f"{SETTINGS}select = ['PG']",
            "README.md": "It is {now}.",
            "Makefile": "run:\n\tcall client.messages.create(system=a b",
            "system.md": "It is {now}.",
            "texts.py": "TEXT = open('system.md').read()",
            "fill.py": "import time\nfrom texts import TEXT\n"
            "client.messages.create(system=TEXT.format(now=time.time()))",
            "outer.j2": "{% include 'inner.j2' %}",
            "inner.j2": "{{ pid }}",
            "render.py": "import os\n"
            "client.messages.create(system=env.get_template('outer.j2').render(pid=os.getpid()))",
        }
    )
    for _ in ("cold", "cached"):
        assert [path for _, path, _ in project.sources("--force-exclude", staged)] == sources


def test_each_file_has_the_settings_of_its_package(project):
    project.write(
        {
            ".git/HEAD": "",
            "pyproject.toml": f"{SETTINGS}per-file-ignores = {{'inherits/*' = ['PG001']}}",
            "off/pyproject.toml": f"{SETTINGS}ignore = ['PG001']",
            "on/pyproject.toml": f"{SETTINGS}exclude = ['old/']\nsinks = ['ask(0)']",
            "inherits/pyproject.toml": "[project]\nname = {{ not yet TOML }}",
            **dict.fromkeys(["off/a.py", "on/a.py", "on/old/a.py", "inherits/a.py"], CLOCK),
            **dict.fromkeys(["on/b.py", "inherits/b.py"], "import os\nask(f'{os.getpid()}')"),
        }
    )
    names = sorted(str(path.relative_to(project.root)) for path in project.root.rglob("*.py"))
    for paths in ([], names, names[::-1], ["off", "on", "inherits"]):
        found = project.sources("--force-exclude", *paths)
        assert found == [("PG001", "on/a.py", 2), ("PG003", "on/b.py", 2)]


@pytest.mark.parametrize("layout", ["src/", ""])
@pytest.mark.parametrize("path", ["core/{}acme/core/now.py", "bot/{}acme/bot/loop.py", "bot", "."])
def test_a_flow_between_packages(project, layout, path):
    source = f"core/{layout}acme/core/now.py"
    project.write(
        {
            ".git/HEAD": "",
            "core/pyproject.toml": f"{SETTINGS}ignore = ['PG001']",
            "bot/pyproject.toml": "",
            source: "import time\ndef now(): return time.ctime()",
            f"bot/{layout}acme/bot/loop.py": "from acme.core.now import now\n"
            "client.messages.create(system=now())",
        }
    )
    assert project.sources(path.format(layout)) == [("PG001", source, 2)]


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ("", [2]),
        ("extend-models.sinks.names.prompt = ['*_preamble']", [2, 3]),
        ("models.sinks.names.prompt = ['*_preamble']", [3]),
        ("models.sources.calls.clock = []", []),
    ],
)
def test_users_change_the_models(project, settings, lines):
    code = CLOCK + 'def make_preamble(): return f"{time.time()}"\n'
    project.write({"a.py": code, "pyproject.toml": SETTINGS + settings})
    assert [line for *_, line in project.sources("--confidence=low")] == lines


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("models.sinks.names.promt = []", "did you mean 'prompt'"),
        ("models.sinks.names.prompt = 'a'", "models.sinks.names.prompt must be a list"),
        ("extend-models.sinks.calls.tools = ['ask']", "with its arguments"),
        ("models.library.conventions.template = '('", "is no regular expression"),
        ("models = 3", "must be a table"),
        ("confidence = 'medium'", "unknown level 'medium'"),
    ],
)
def test_a_wrong_setting_names_its_file(project, settings, cause):
    ran = project.write({"b/a.py": CLOCK, "b/pyproject.toml": SETTINGS + settings}).run()
    assert ran.exit_code == 2
    assert cause in ran.stderr
    assert str(Path("b/pyproject.toml")) in ran.stderr


def test_the_api(project):
    project.write({"a.py": CLOCK})
    assert [finding.code for finding in api.lint([project.root]).findings] == ["PG001"]
