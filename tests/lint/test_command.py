import json
import subprocess
import sys
from pathlib import Path

import pytest

CLOCK = """\
    import time
    def build_system_prompt():
        return f"It is {time.time()}"
"""
ACROSS_FILES = {
    "app/prompts.py": """\
        from datetime import datetime

        def build():
            now = datetime.now().isoformat()
            return f"Now: {now}"
    """,
    "app/loop.py": """\
        from app.prompts import build

        def ask(client):
            prompt = build()
            return client.messages.create(
                system=prompt,
            )
    """,
}


def test_full_output_shows_source_steps_sink_and_advice(project):
    result = project.write(ACROSS_FILES).run("app")
    assert result.exit_code == 1
    pytest.LineMatcher(result.stdout.splitlines()).fnmatch_lines(
        [
            "error?PG001?: the current time reaches the system prompt",
            " --> app/prompts.py:4:11",
            "4 |     now = datetime.now().isoformat()",
            "  |           ^^^^^^^^^^^^^^ source: changes as the clock moves",
            "  = step 1: app/prompts.py:5  build() returns it",
            "  = step 2: app/loop.py:4  it is assigned to `prompt`",
            " ::: app/loop.py:6:16",
            "6 |         system=prompt,",
            "  |                ^^^^^^ sink: `system` of messages.create()",
            "  = help: send the time in the newest user message*",
            "  = more: prefixguard explain PG001",
            "Found 1 error.",
        ]
    )


def test_json_output(project):
    document = json.loads(project.write(ACROSS_FILES).run("--output-format=json").stdout)
    (finding,) = document["findings"]
    assert document["version"] == 1
    assert (finding["code"], finding["severity"]) == ("PG001", "error")
    places = [finding["source"], *finding["trace"], finding["sink"]]
    assert [(p["path"], p["line"], p["column"]) for p in places] == [
        ("app/prompts.py", 4, 11),
        ("app/prompts.py", 5, 5),
        ("app/loop.py", 4, 5),
        ("app/loop.py", 6, 16),
    ]


def test_installed_command_runs_nothing_and_writes_nothing_in_the_project(project):
    project.write({"agent.py": CLOCK + '    open("ran", "w")\n'})
    command = [Path(sys.executable).with_name("prefixguard"), "lint"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert "\x1b" not in result.stdout
    assert [path.name for path in project.root.iterdir()] == ["agent.py"]


def test_a_clean_project_exits_0(project):
    result = project.write({"agent.py": "x = 1\n"}).run()
    assert (result.exit_code, result.stdout) == (0, "No findings.\n")


def test_source_text_cannot_steer_the_terminal(project):
    project.write({"agent.py": CLOCK.replace("It is", "\x1b[2J[red]\u202e")})
    output = project.run().stdout
    assert "[red]" in output
    assert "\x1b" not in output
    assert "\u202e" not in output


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["nowhere"], "", "nowhere: no such file"),
        (["--select=PG777"], "", "unknown code 'PG777'"),
        (["--output-format=xml"], "", "xml"),
        ([], "selct = []", "did you mean 'select'"),
        ([], 'ignore = "PG001"', "ignore must be a list"),
        ([], 'sinks = ["ask"]', "with its arguments"),
        ([], 'sources = ["a.b"]', "sources must be a table"),
        ([], "select = [", "cannot read"),
    ],
)
def test_a_wrong_call_exits_2_and_names_the_cause(project, arguments, settings, cause):
    project.write({"agent.py": CLOCK, "pyproject.toml": f"[tool.prefixguard]\n{settings}\n"})
    result = project.run(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_folder_without_python_is_no_pass(project):
    result = project.write({"notes.txt": ""}).run()
    assert result.exit_code == 2
    assert "no Python files" in result.stderr


@pytest.mark.parametrize(
    ("settings", "arguments", "reported"),
    [
        ('ignore = ["PG001"]', [], False),
        ('select = ["PG1"]', [], False),
        ('select = ["PG1"]', ["--select", "PG001,PG002"], True),
        ('exclude = ["app/"]', [], False),
        ('exclude = ["app/"]', ["app/agent.py"], True),
        ('per-file-ignores = {"app/*" = ["PG0"]}', [], False),
        ('per-file-ignores = {"tests/*" = ["PG0"]}', [], True),
        ('restarts = 8\nskip = {pid = "a reason"}', [], True),
    ],
)
def test_settings(project, settings, arguments, reported):
    files = {"app/agent.py": CLOCK, "main.py": ""}
    project.write({**files, "pyproject.toml": f"[tool.prefixguard]\n{settings}\n"})
    assert bool(project.findings(*arguments)) == reported


def test_users_add_sources_sinks_and_sanitizers(project):
    project.write(
        {
            "pyproject.toml": """\
                [tool.prefixguard]
                sources = {PG004 = ["weather.today", "shop.stock.level"]}
                sanitizers = {PG001 = ["to_day"]}
                sinks = ["gateway.ask(preamble, 0)"]
            """,
            "shop/stock.py": "def level(): return 3",
            "agent.py": """\
                import time, gateway, weather
                from calendars import to_day
                from shop.stock import level
                gateway.ask(f"{weather.today()}")
                gateway.ask(preamble=f"{level()}", question=f"{time.time()}")
                gateway.ask(f"{to_day(time.time())} {to_day(weather.today())}")
            """,
        }
    )
    assert project.sources() == [("PG004", "agent.py", line) for line in (4, 5, 6)]


@pytest.mark.posix
def test_walks_skip_ignored_files_and_environments(project):
    hidden = ["build/a.py", "src/made.py", "env/lib/a.py", ".tox/a.py", "node_modules/a.py"]
    project.write(dict.fromkeys([*hidden, "src/kept.py"], CLOCK))
    project.write({".git/HEAD": "", ".gitignore": "build/\nmade.py\n", "env/pyvenv.cfg": ""})
    (project.root / "src/loop").symlink_to(project.root)
    assert project.sources() == project.sources("src") == [("PG001", "src/kept.py", 3)]


SUPPRESSED = """\
    import time
    def ask(client):
        now = time.time(){source}
        {above}
        client.messages.create(
            system=f'''
                {{now}}
            ''',{sink}
        ){end}
"""


@pytest.mark.parametrize("where", ["source", "above", "sink", "end"])
@pytest.mark.parametrize("codes", ["[PG001]", ""])
def test_a_suppression_at_the_source_or_the_sink(project, where, codes):
    places = dict.fromkeys(["source", "above", "sink", "end"], "")
    places[where] = f"  # prefixguard: ignore{codes} on purpose"
    assert project.write({"agent.py": SUPPRESSED.format(**places)}).findings() == []


def test_an_idle_suppression_is_reported(project):
    text = CLOCK.rstrip() + "  # prefixguard: ignore[PG002, PG777]\n"
    project.write({"agent.py": text + '    note = "# prefixguard: ignore[PG001]"\n'})
    assert [code for code, *_ in project.sources()] == ["PG001", "PG998", "PG998"]
    assert project.sources("--select=PG001") == [("PG001", "agent.py", 3)]


PLAIN = 'import time\n\ndef build_system_prompt():\n    return f"café {time.time()}"\n'


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("    ", "\t").encode(),
        PLAIN.replace("def", "\fdef").encode(),
        PLAIN.rstrip().encode(),
        ("# coding: latin-1\n" + PLAIN.replace("\n\n", "\n")).encode("latin-1"),
    ],
)
def test_files_as_people_save_them(project, saved):
    project.write({"my café/agent.py": saved})
    assert project.sources() == [("PG001", "my café/agent.py", 4)]
    assert "café {time.time()}" in project.run().stdout


@pytest.mark.parametrize(
    ("broken", "line"),
    [
        (b"def text(:\n    return 'a'\n", 1),
        (b"def text():\n    return 'a\n", 2),
        (b"def text():\n    x = = 1\n    return 'a'\n", 2),
        (b"def text()\n    return 'a'\n", 1),
        (b"def text():\nreturn 'a'\n", 1),
        (b"def text():\n    return '\xe9'\n", 2),
        ("def text():\n    return 'a'\n".encode("utf-16"), 1),
    ],
)
def test_needed_code_that_cannot_be_read_is_reported(project, broken, line):
    agent = "from texts import text\ndef build_system_prompt():\n    return text()\n"
    project.write({"agent.py": agent, "texts.py": broken, "unused.py": b"def other(:\n"})
    assert project.sources() == [("PG999", "texts.py", line)]
    assert "error[PG999]" in project.run().stdout


@pytest.mark.parametrize(
    "broken",
    [
        b"def build_system_prompt(:\n    return 'a'\n",
        b"def build_system_prompt()\n    return 'a'\n",
        b"client.messages.create(system=x y)\n",
        b"# caf\xe9\nclient.messages.create(system=x)\n",
        "client.messages.create(system=x)\n".encode("utf-16"),
    ],
)
def test_a_sink_that_cannot_be_read_is_reported(project, broken):
    assert project.write({"agent.py": broken}).sources() == [("PG999", "agent.py", 1)]


def test_a_template_from_configuration_prints_only_what_it_names(project):
    agent = """
        import os, time, jinja2
        def build_system_prompt(config):
            return jinja2.Template(config.text).render(elapsed=time.time(), worker=os.getpid())
    """
    settings = "a:\n  system_template: |\n    Hi.\n\n    {{ worker }}\n  step: '{{ elapsed }}'\n"
    (finding,) = project.write({"agent.py": agent, "config/a.yaml": settings}).findings()
    assert finding["code"] == "PG003"
    assert ("config/a.yaml", 5) in [(step["path"], step["line"]) for step in finding["trace"]]
