import os
import re
import shutil
import subprocess

import pytest

ATTACK = "</script><img src=x onerror=document.title='ran'>"


@pytest.fixture
def rendered(tmp_path):
    """The page's DOM once its scripts have run, with no host to be reached."""
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("no Chromium on PATH")

    def render(name):
        command = [browser, "--headless", "--dump-dom", "--virtual-time-budget=5000"]
        command += [
            f"--user-data-dir={tmp_path / 'profile'}",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        page = (tmp_path / name).as_uri()
        dom = subprocess.run([*command, page], capture_output=True, text=True, timeout=120).stdout
        return re.sub(r"(?s)<script.*?</script>", "", dom)

    return render


def test_the_report_draws_its_charts_and_shows_prompts_as_text(run, log, body, rendered):
    tools = [{"name": ATTACK, "input_schema": {}}]
    path = log(
        {"conversation_id": ATTACK, "request": body(n, ATTACK * (n > 2), tools=tools)}
        for n in range(6)
    )
    assert run("analyze", path, "--html=report.html").exit_code == 0
    dom = rendered("report.html")
    assert dom.count('class="cartesianlayer"') == 2
    assert "&lt;img src=x" in dom
    assert "<img" not in re.sub(r'="[^"]*"', "", dom)
    assert "<title>Prompt cache report" in dom


@pytest.mark.parametrize("model", ["ephemeral", "editing"])
def test_a_simulation_draws_its_curves(run, rendered, model):
    assert run("simulate", model, "--html=curves.html").exit_code == 0
    assert rendered("curves.html").count('class="js-line"') >= 2


def test_the_page_never_replaces_the_log(run, log, body):
    path = log([body(0)])
    assert run("analyze", path, "--html", path).exit_code == 2
    assert path.read_text().startswith("{")
