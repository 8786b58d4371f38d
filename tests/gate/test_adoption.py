"""A team adopts the gate in a scratch repository, with the real pre-commit and the Action."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
FILES = {
    "legacy": "import os\nAgent(instructions=f'Worker {os.getpid()}')",
    "facts": "import time\n\ndef place():\n    return 'Oslo'",
    "context": "from facts import place\n\ndef context():\n    return f'You are in {place()}.'",
    "agent": "from context import context\n\ndef build_system_prompt():\n    return context()",
    "test_agent": "import agent\n\ndef test_prefix(prefixguard):\n"
    "    prefixguard.assert_stable(agent.build_system_prompt)",
}
BROKEN = FILES["facts"].replace("'Oslo'", "f'Oslo at {time.time()}'")


def run(*command, **options):
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, text=True, **merged, **options)


@pytest.fixture
def adopted(pytester, git, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PREFIXGUARD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    pytester.makepyfile(**FILES)
    assert run("prefixguard", "lint", "--write-baseline=known.json").returncode == 0


@pytest.mark.usefixtures("adopted")
def test_the_hook_and_the_tests_fail_at_a_new_timestamp(pytester, git, guarded):
    # The published hook, on the build under test in place of one that pre-commit installs.
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    hook |= {"language": "system", "args": ["--baseline=known.json"]}
    config = {"repos": [{"repo": "local", "hooks": [hook]}]}
    (pytester.path / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    assert run("pre-commit", "install").returncode == 0
    git("add", "-A")
    git("commit", "-qm", "Adopt the gate")

    pytester.makepyfile(facts=BROKEN)
    refused = run(
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.invalid",
        "commit",
        "-am",
        "Add the time",
    )
    assert refused.returncode == 1
    assert "--> facts.py:4:" in refused.stdout
    assert "legacy" not in refused.stdout
    assert guarded(None).row("test_prefix", "origin").startswith("facts.py:4 ")

    pytester.makepyfile(facts=BROKEN.replace("time.time()", 'time.strftime("%F")'))
    git("commit", "-qam", "Add the date")
    guarded(None).assert_failed_only()


@pytest.mark.usefixtures("adopted")
@pytest.mark.parametrize(("system", "scripts"), [("Linux", "bin"), ("Windows", "Scripts")])
@pytest.mark.posix
def test_the_actions_lint_step(pytester, tmp_path, system, scripts):
    (tmp_path / "prefixguard").mkdir()
    (tmp_path / "prefixguard" / scripts).symlink_to(Path(shutil.which("prefixguard")).parent)
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    inputs = {"PATHS": ".", "BASELINE": "known.json", "FAIL_ON": "warning", "SARIF": "out.sarif"}
    inputs["CONFIDENCE"] = "low"
    assert inputs.keys() == step["env"].keys()
    environment = {**os.environ, **inputs, "RUNNER_TEMP": str(tmp_path), "RUNNER_OS": system}
    assert run("bash", "-eo", "pipefail", "-c", step["run"], env=environment).returncode == 0
    pytester.makepyfile(facts=BROKEN)
    failed = run("bash", "-eo", "pipefail", "-c", step["run"], env=environment)
    assert failed.returncode == 1
    assert failed.stdout.startswith("::error file=facts.py,line=4,")
    assert '"PG001"' in (pytester.path / "out.sarif").read_text()
