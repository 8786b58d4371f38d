import json

import pytest

REQUEST = 'client.messages.create(system=f"{now}", messages=[])'


def notebook(*cells, indent=1, **metadata):
    """A cell that starts with `# ` is Markdown."""
    cells = [
        {
            "cell_type": "markdown" if text.startswith("# ") else "code",
            "metadata": {"source": "elsewhere"},
            "outputs": [{"text": ["client.messages.create(system=time.ctime())"]}],
            "source": text.splitlines(keepends=True),
        }
        for text in cells
    ]
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=indent, ensure_ascii=False).encode()


CLOCK = notebook("# A café", "import time\nnow = time.time()", "", REQUEST)


def test_a_finding_is_placed_by_cell(project):
    project.write({"n.ipynb": CLOCK})
    (finding,) = project.findings()
    assert [(finding[end]["cell"], finding[end]["line"]) for end in ("source", "sink")] == [
        (2, 2),
        (4, 1),
    ]
    assert "--> n.ipynb:cell 2:2:7\n  |\n2 | now = time.time()\n" in project.run().stdout
    assert project.run("--output-format=concise").stdout.startswith("n.ipynb:cell 2:2:7: PG001")


def test_code_hosts_are_given_the_line_in_the_json(project):
    project.write({"n.ipynb": CLOCK})
    line = CLOCK.split(b"\n").index(b'    "now = time.time()"') + 1
    assert f"file=n.ipynb,line={line}," in project.run("--output-format=github").stdout
    assert f'"begin": {line}\n' in project.run("--output-format=gitlab").stdout
    assert f'"startLine": {line},' in project.run("--output-format=sarif").stdout


@pytest.mark.parametrize(
    "cell",
    [
        "%pip install (anthropic\n!echo it's \\\n  late\n{}",
        "pip install anthropic's\nfiles = !ls (\ntime.time?\n??time\n{}",
        "if True:\n    %cd ..\n    {}",
        "%%time\n{}",
        "%time {}",
        "    {}",
        " x = 1\n{}",
        "text = '''\n%d isn't\nwhy?'''\n{}",
        "rest = (7\n% 2\n!= 1)\n{}",
        "#coding: ascii\nname = 'é'\r\n{}",
    ],
)
def test_ipythons_syntax(project, cell):
    code = cell.format("now = time.time()")
    cells = ("import time", code, "%%bash\necho 'it (is", REQUEST)
    (finding,) = project.write({"n.ipynb": notebook(*cells)}).findings()
    assert (finding["code"], finding["source"]["line"]) == ("PG001", code.count("\n") + 1)


@pytest.mark.parametrize(
    "saved",
    [
        CLOCK.replace(b"\n", b"\r\n"),
        CLOCK.decode().encode("utf-8-sig"),
        CLOCK.decode().encode("utf-16"),
        json.dumps(json.loads(CLOCK)).encode(),
        json.dumps(
            {
                "cells": [
                    {"cell_type": "code", "source": f"import time\nnow = time.time()\n{REQUEST}"}
                ]
            }
        ).encode(),
    ],
)
def test_notebooks_as_tools_save_them(project, saved):
    assert project.write({"n.ipynb": saved}).sources() == [("PG001", "n.ipynb", 2)]
    assert project.run("--output-format=sarif").exit_code == 1


def test_a_flow_from_a_module_into_a_notebook(project):
    clock = "import time\nnow = time.time()\n"
    project.write({"clock.py": clock, "n.ipynb": notebook("from clock import now", REQUEST)})
    assert project.sources("clock.py") == project.sources("n.ipynb") == [("PG001", "clock.py", 2)]


def test_suppressions_and_baselines(project):
    project.write({"n.ipynb": CLOCK}).run("--write-baseline=known.json")
    moved = notebook("x = 1", "import time\n\nnow = time.time()", REQUEST)
    assert project.write({"n.ipynb": moved}).findings("--baseline=known.json") == []
    suppressed = CLOCK.replace(b"time.time()", b"time.time()  # prefixguard: ignore[PG001]")
    assert project.write({"n.ipynb": suppressed}).findings() == []


def test_fix_leaves_a_notebook_alone(project):
    saved = notebook('now = ", ".join({"a", "b"})', REQUEST)
    assert project.write({"n.ipynb": saved}).sources("--fix") == [("PG101", "n.ipynb", 1)]
    assert (project.root / "n.ipynb").read_bytes() == saved


@pytest.mark.parametrize("saved", [b"<<<<<<< HEAD\n" + CLOCK, b"[]", b'{"worksheets": []}'])
def test_a_damaged_notebook_is_reported(project, saved):
    assert project.write({"n.ipynb": saved}).sources() == [("PG999", "n.ipynb", 1)]
    assert project.run().exit_code == project.run("--output-format=gitlab").exit_code == 1


def test_a_named_file_that_is_passed_over_is_said_to_be(project):
    other = notebook("x <- c(1", kernelspec={"language": "R"})
    ran = project.write({"a.py": "", "r.ipynb": other, "a.ts": ""}).run("r.ipynb", "a.ts")
    assert ran.exit_code == 0
    assert "r.ipynb was not read: its kernel is not Python" in ran.stderr
    assert "a.ts was not read" in ran.stderr
