import pytest

HEAD = """\
import names, os, time
from datetime import datetime
from pathlib import Path
from names import SHARED
TAGS = {'a', 'b'}
"""


NAMES = "SHARED = {'x', 'y'}\ndef kinds():\n    return {'p', 'q'}\n"


def module(body):
    return f"{HEAD}def build_system_prompt(items):\n    {body}  # why\n"


def fix(project, body, *flags):
    project.write({"a.py": module(body), "names.py": NAMES})
    assert project.findings()
    project.run("--fix", *flags)
    once = (project.root / "a.py").read_text()
    assert project.run("--diff", *flags).stdout == ""
    return once


@pytest.mark.parametrize(
    "body",
    [
        "return ', '.join(«TAGS»)",
        "return ', '.join(«SHARED»)",
        "return ', '.join(«set(items)»)",
        "return ', '.join(«names.SHARED»)",
        "return ', '.join(«names.kinds()»)",
        "return ', '.join(«map(str, TAGS)»)",
        "return f'Use {\"/\".join(«TAGS»)}.'",
        "return str([tag for tag in «TAGS» if tag])",
        "return ', '.join(«TAGS - {1}»)",
        "return ', '.join(t.title() for t in «TAGS»)",
        "return ', '.join(«[t.name for t in set(items)]»)",
        "found = set(items); found.add(1); return ', '.join(«found»)",
        "return str(«os.listdir('/opt/skills')»)",
        "return ''.join(p.read_text() for p in «Path('/opt/skills').glob('*.md')»)",
        "top = Path(__file__).parent / 'a'; return str([p for p in «top.resolve().iterdir()»])",
        "return(«os.listdir('/opt/skills')»)",
        "return ', '.join((«TAGS»))",
    ],
)
def test_what_is_sorted(project, body):
    before = body.replace("«", "").replace("»", "")
    assert fix(project, before) == module(body.replace("«", "sorted(").replace("»", ")"))
    assert project.findings() == []


@pytest.mark.parametrize(
    "body",
    [
        "return str(list({1, 'a'}))",
        "return str([t for t in set(items)])",
        "return f'{TAGS}'",
        "return ', '.join(['first', *TAGS])",
        "return ', '.join(TAGS if items else ['z', 'a'])",
        "parts = list(set(items)); parts.insert(0, 'z'); return ', '.join(parts)",
        "TAGS.add(None); return str(list(TAGS))",
        "sorted = 1; return ', '.join(TAGS)",
        "return str([e for e in os.scandir('/opt/skills')])",
        "return f'{datetime.now()}'",
        "return ''.join(p.read_text() for p in items.iterdir())",
        "return ''.join(zip((p.name for p in Path('/opt/skills').rglob('*')), items))",
        "[sorted := n for n in items]; return ', '.join(TAGS)",
        "alias = names.SHARED; alias.add(None); return str(list(SHARED))",
    ],
)
def test_what_is_left_alone(project, body):
    assert fix(project, body) == module(body)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f'{datetime.now()}'", "f'{datetime.now().date()}'"),
        ("f'{datetime.now():%H:%M}'", "f'{datetime.now():%Y-%m-%d}'"),
        ("datetime.now().isoformat()", "datetime.now().date().isoformat()"),
        ("datetime.now().strftime('%c')", "datetime.now().strftime('%Y-%m-%d')"),
        ("(f'At {datetime.now()}' ' sharp')", "(f'At {datetime.now().date()}' ' sharp')"),
        ("time.strftime('%c')", "time.strftime('%Y-%m-%d')"),
        (
            "str(datetime.now())",
            "str(datetime.now().replace(hour=0, minute=0, second=0, microsecond=0))",
        ),
    ],
)
def test_clocks_are_rounded_on_request(project, before, after):
    assert fix(project, f"return {before}", "--unsafe-fixes") == module(f"return {after}")
    assert project.findings() == []


@pytest.mark.parametrize(
    "body",
    [
        "now = «»; return f'At {now}'",
        "text = 'At '; text += «»; return text.strip()",
        "parts = ['At']; parts.append(«»); return ' '.join(parts)",
        "form = 'At {now}'; return form.format(now=«»)",
        "items.messages.create(system=[{'type': 'text', 'text': 'At ' + «»}])",
        "def now(): return «»\n    return 'At %s' % now()",
    ],
)
def test_a_clock_is_followed_to_the_prompt(project, body):
    before, after = (body.replace("«»", f"time.strftime('{f}')") for f in ("%c", "%Y-%m-%d"))
    assert fix(project, before, "--unsafe-fixes") == module(after)


@pytest.mark.parametrize(
    "body",
    [
        "now = datetime.now(); print(now); return f'At {now}'",
        "now = datetime.now(); print(locals()); return f'At {now}'",
        "items.at = datetime.now(); return f'At {items.at}'",
        "now = time.strftime('%c'); items.append(now); return f'At {now}'",
        "return time.strftime('%H:%M').split(':')[1] + ' past'",
        "return time.strftime('You book ferries. It is %H:%M.')",
    ],
)
def test_a_clock_with_another_use_is_left_alone(project, body):
    assert fix(project, body, "--unsafe-fixes") == module(body)


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.py": "from b import *\nAgent(instructions=''.join({'a', 'b'}))\n",
            "b.py": "sorted = 1",
        },
        {"a.py": "Agent(instructions=''.join({'a', 'b'}))\nbreak\n"},  # it does not compile
        {
            "a.py": "import time\nAT = time.strftime('%H')\nAgent(instructions=f'At {AT}')\n",
            "b.py": "import a\nprint(int(a.AT))\n",
        },
    ],
)
def test_whole_files_that_are_left_alone(project, files):
    assert project.write(files).run("--fix", "--unsafe-fixes").exit_code == 1
    assert (project.root / "a.py").read_text() == files["a.py"]


@pytest.mark.parametrize(
    ("first_line", "encoding"), [("# é", "utf-8-sig"), ("# coding: latin-1", "latin-1")]
)
@pytest.mark.posix
def test_encoding_line_ends_and_mode_are_kept(project, first_line, encoding):
    def saved(joined):
        return f"{first_line}\r\nAgent(instructions='é'.join({joined}))".encode(encoding)

    path = project.write({"a.py": saved("{'a', 'b'}")}).root / "a.py"
    path.chmod(0o755)
    shown = project.run("--diff")
    assert (shown.exit_code, path.read_bytes()) == (1, saved("{'a', 'b'}"))
    assert b"sorted(" in shown.stdout_bytes
    assert project.run("--fix").exit_code == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (saved("sorted({'a', 'b'})"), 0o755)
