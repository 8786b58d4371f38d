import json

SOURCE = """\
import time

def stamp():
    return time.time()

def build_system_prompt():
    return f'{stamp()}'
"""
NAME = "a, [b]%.py"


def output(project, name, source=SOURCE):
    ran = project.write({NAME: source}).run(f"--output-format={name}")
    assert ran.exit_code == 1
    return ran.stdout


def test_concise(project):
    assert output(project, "concise").startswith(f"{NAME}:4:12: PG001 [error] the current time")


def test_github_annotates_the_source_and_escapes(project):
    (line,) = output(project, "github").splitlines()
    assert line.startswith("::error file=a%2C [b]%25.py,line=4,col=12,")


def test_gitlab_fingerprints_survive_moved_lines(project):
    (first,), (moved,) = (json.loads(output(project, "gitlab", s)) for s in (SOURCE, "\n" + SOURCE))
    assert first["fingerprint"] == moved["fingerprint"]
    assert (first["location"], moved["location"]["lines"]) == (
        {"path": NAME, "lines": {"begin": 4}},
        {"begin": 5},
    )


def test_sarif_has_the_flow_and_the_rule(project):
    (run,) = json.loads(output(project, "sarif"))["runs"]
    (result,) = run["results"]
    steps = [
        s["location"]["physicalLocation"]
        for s in result["codeFlows"][0]["threadFlows"][0]["locations"]
    ]
    assert (steps[0]["region"]["startLine"], steps[-1]["region"]["startLine"]) == (4, 7)
    assert steps[0]["artifactLocation"]["uri"] == "a%2C%20%5Bb%5D%25.py"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["markdown"].startswith(
        "# PG001"
    )
