"""Blame reaches code in site-packages, where that is the only code there is."""

AGENT = """
import json, time, urllib.request

class Chat:
    def __init__(self):
        self.history = []

    def send(self, text):
        self.history.append({"role": "user", "content": text})
        self.history = self.history[-3:]
        body = {"model": "gpt-5", "messages": self.history}
        url = "http://127.0.0.1/v1/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            self.history.append(json.load(response)["choices"][0]["message"])

def prompt():
    return f"It is {time.time()}."
"""
TESTS = """
import sys
sys.path.insert(0, {packages!r})
import bought, own

def test_bought(prefixguard):
    prefixguard.assert_append_only(lambda: bought.Chat().send, 5, mutations=["repeat"])

def test_tasks(prefixguard):
    make_agent = lambda: lambda task: bought.Chat().send(f"{{'Solve it. ' * 900}}{{task}}")
    prefixguard.assert_append_only(make_agent, 3, mutations=["repeat"])

def test_own(prefixguard):
    prefixguard.assert_stable(lambda: own.prompt(), mutations=["clock"])
"""


def test_an_installed_agent_is_blamed_on_its_own_line(guarded, pytester, tmp_path):
    packages = tmp_path / "site-packages"
    for folder in (packages / "bought", packages / "own", pytester.path / "src/own"):
        folder.mkdir(parents=True)
        (folder / "__init__.py").write_text(AGENT)
    run = guarded(TESTS.format(packages=str(packages)))
    assert run.row("test_bought", "origin").startswith("bought/__init__.py:10 in send")
    assert run.row("test_own", "origin").startswith("own/__init__.py:17 in prompt")
    assert run.row("test_tasks", "why").startswith("no turn sends a reply of an earlier one")
    assert "(too short to be cached)" in run.output
