import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_prefixguard.lint import analysis

# Each file of one flow, in the versions that an edit may give it. None deletes the file.
VERSIONS = {
    "clock.py": [
        "import time\ndef stamp(): return time.time()\n",
        "import time\ndef stamp(): return time.tzname\n",
        "import time\n\ndef stamp(): return time.time()  # prefixguard: ignore[PG001]\n",
        "def stamp(:\n",
        None,
    ],
    "agent.py": [
        "from clock import stamp\ndef system_prompt(): return env.get_template('a.j2').render(now=stamp())\n",  # noqa: E501
        "from clock import stamp\ndef system_prompt(): return f'{stamp()}'\n",
        "from clock import stamp\ndef user_prompt(): return f'{stamp()}'\n",
    ],
    "a.j2": ["{{ now }}", "{{ wow }}", "{% include 'b.j2' %}", None],
    "b.j2": ["{{ now }}", "", None],
    "pyproject.toml": [None, "[tool.prefixguard]\nsanitizers = {PG001 = ['stamp']}\n"],
}
EDITS = [(name, text) for name, texts in VERSIONS.items() for text in texts]
FIRST = {name: texts[0] for name, texts in VERSIONS.items() if texts[0]}


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(EDITS), min_size=1, max_size=6))
def test_warm_equals_cold_after_any_edits(project, edits):
    for name, text in [*((name, texts[0]) for name, texts in VERSIONS.items()), *edits]:
        if text is None:
            (project.root / name).unlink(missing_ok=True)
        else:
            project.write({name: text})
        if (project.root / "agent.py").exists():
            assert project.findings() == project.findings("--no-cache")


def test_a_warm_run_analyses_nothing(project, monkeypatch):
    cold = project.write(FIRST).findings()
    monkeypatch.delattr(analysis, "analyse")
    assert project.findings() == cold != []


def test_no_cache_writes_nothing(project, tmp_path):
    assert project.write(FIRST).findings("--no-cache")
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "code",
    [
        "SYSTEM_PROMPT = f'a secret recipe {time.time()}'",
        "TEXT = 'a secret recipe {now}'\nSYSTEM_PROMPT = TEXT.format(now=time.time())",
        "def text(): return f'recipe {a} {{now}}'\nSYSTEM_PROMPT = text().format(now=time.time())",
        "TEXT = 'a recipe {{ now }}'\nSYSTEM_PROMPT = Template(TEXT).render(now=time.time())",
        "TEXTS = yaml.safe_load(open('a.yaml'))\nTEXT = TEXTS['text']\n"
        "SYSTEM_PROMPT = TEXT.format(now=time.time())",
        "ROWS = {'a secret recipe': time.time()}\nSYSTEM_PROMPT = ROWS['a secret recipe']",
        "from far import ROWS\nSYSTEM_PROMPT = ROWS['a secret recipe']() + time.ctime()",
    ],
)
def test_the_cache_holds_no_prompt(project, tmp_path, code):
    project.write(
        {
            "a.py": f"import time, yaml\n{code}\nAgent(instructions=SYSTEM_PROMPT)",
            "a.yaml": "text: a secret recipe {now}",
        }
    )
    assert project.findings()
    (entry,) = (tmp_path / "cache").iterdir()
    assert "recipe" not in entry.read_text()


def test_the_cache_grows_as_a_flow_does(project, tmp_path):
    sizes = []
    for length in (1500, 3000):
        additions = "".join(f"text = text + '{n}'\n" for n in range(length))
        code = f"import time\ntext = time.ctime()\n{additions}Agent(instructions=text)"
        assert project.write({"a.py": code}).findings()
        (entry,) = (tmp_path / "cache").iterdir()
        sizes.append(entry.stat().st_size)
        entry.unlink()
    assert sizes[1] < 2.2 * sizes[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace("PG001", "PG002"),
        lambda text: text.replace('"version": 4', '"version": 5'),
    ],
)
def test_a_damaged_cache_is_passed_over(project, tmp_path, damage):
    cold = project.write(FIRST).findings()
    (entry,) = (tmp_path / "cache").iterdir()
    assert damage(entry.read_text()) != entry.read_text()
    entry.write_text(damage(entry.read_text()))
    assert project.findings() == cold


def test_a_cache_that_cannot_be_written_is_passed_over(project, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert project.write(FIRST).sources() == [("PG001", "clock.py", 2)]
