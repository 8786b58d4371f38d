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
    ("first_line", "encoding"), [("# é", "utf-8-sig"), ("# coding: latin-1", "latin-1")]
)
def test_encoding_line_ends_and_mode_are_kept(project, first_line, encoding):
    def saved(joined):
        return f"{first_line}\r\nSYSTEM_PROMPT = 'é'.join({joined})".encode(encoding)

    path = project.write({"a.py": saved("{'a', 'b'}")}).root / "a.py"
    path.chmod(0o755)
    shown = project.run("--diff")
    assert (shown.exit_code, path.read_bytes()) == (1, saved("{'a', 'b'}"))
    assert b"sorted(" in shown.stdout_bytes
    assert project.run("--fix").exit_code == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (saved("sorted({'a', 'b'})"), 0o755)
