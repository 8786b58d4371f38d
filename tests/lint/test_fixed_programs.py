"""Programs do the same before and after their fixes, but for the prompt.

Each program prints all that it does besides building its prompt.
"""

import random
import subprocess
import sys
from itertools import product
from textwrap import indent
from zipfile import ZipFile

import pytest

HEAD = """\
import glob, os, time, zipfile
from datetime import datetime, timedelta
from pathlib import Path
START = datetime.now()
def name(item):
    return str(getattr(item, "name", item))
"""
COLLECTIONS = [
    "{'b', 'a', 'c'}",
    "{'b', None, 1}",
    "{*'ab', None}",
    "{f'{n}' for n in range(3)}",
    "({'b',  # why\n 'a'})",
    "(os.listdir('skills'))",
    "(os.scandir('skills'))",
    "(glob.iglob('skills/*'))",
    "(Path('skills').iterdir())",
    "(zipfile.Path('skills.zip').iterdir())",
]
CONSUMERS = [
    "return ' '.join([name(x) for x in«»])",
    "return ' '.join(name(x) for x in«»if x)",
    "return str(list(«»))",
    "text = str(list(found := «»))\nprint(type(found))\nreturn text",
    "return ' '.join(map(name, [*«»]))",
    "sorted = None\nreturn ' '.join([name(x) for x in «»])",
    "text = ''\nfor x in«»:\n    text += name(x)\nprint(len(text))\nreturn text",
    "items = «»\nfor x in items:\n    text = name(x)\n    break\n"
    "print(len(list(items)))\nreturn text",
    "items = «»\nfirst = next(name(x) for x in items)\nprint(len(list(items)))\nreturn first",
    "items = «»\nnames = [name(x) for x in items]\n"
    "print(all(a == name(b) for a, b in zip(names, list(items))))\nreturn ' '.join(names)",
]
CLOCKS = [
    ("datetime.now()", "«» >= START"),
    ("datetime.now()", "(«» - START).days"),
    ("datetime.now().isoformat()", "datetime.fromisoformat(«») >= START"),
    ("datetime.now().strftime('%H:%M')", "len(«».split(':')[1])"),
    ("time.strftime('%H')", "int(«») < 24"),
]
CLOCK_USES = [
    "now = CLOCK\nreturn f'It is {now}.'",
    'return f"It is {CLOCK!s:>40}."',
    "now = CLOCK\nprint(OTHER)\nreturn f'It is {now}.'",
    "now = CLOCK\nlater = lambda: OTHER\nprint(later())\nreturn 'It is %s.' % now",
    'text = f"It is {(now := CLOCK)}."\nprint(OTHER)\nreturn text',
    "def read():\n    return CLOCK\nnow = read()\nprint(OTHER)\nreturn f'It is {read()}.'",
    "kept = {}\nkept['at'] = at = CLOCK\nnow = kept['at']\nprint(OTHER)\nreturn f'It is {at}.'",
    "for n in (0, 1):\n    if n:\n        print(OTHER)\n    now = CLOCK\nreturn f'It is {now}.'",
]
RUN_ALL = """
import glob, runpy
for program in sorted(glob.glob("*.py")):
    print(program)
    runpy.run_path(program)["build_system_prompt"]()
"""


def programs():
    bodies = [use.replace("«»", items) for items, use in product(COLLECTIONS, CONSUMERS)]
    for (clock, other), use in product(CLOCKS, CLOCK_USES):
        bodies.append(use.replace("CLOCK", clock).replace("OTHER", other.replace("«»", "now")))
    chance = random.Random(0)
    for number, body in enumerate(bodies):
        encoding = chance.choice(["utf-8", "utf-8-sig", "latin-1"])
        text = "# coding: latin-1\n" * (encoding == "latin-1") + f"# é\n{HEAD}"
        text += f"def build_system_prompt():\n{indent(body, '    ')}\n"
        yield f"p{number}.py", text.replace("\n", chance.choice(["\n", "\r\n"])).encode(encoding)


def behaviour():
    ran = subprocess.run([sys.executable, "-c", RUN_ALL], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize(("flags", "least_fixed"), [((), 25), (("--unsafe-fixes",), 35)])
def test_fixes_change_nothing_but_the_prompt(project, flags, least_fixed):
    project.write({**dict(programs()), "skills/a.md": "", "skills/b.md": "", "skills/c.md": ""})
    with ZipFile("skills.zip", "w") as archive:
        archive.writestr("a.md", "")
        archive.writestr("b.md", "")
    before = behaviour()
    assert project.run("--fix", *flags).stderr.count("Fixed ") >= least_fixed
    assert behaviour() == before
