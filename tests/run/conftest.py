import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

CLIENT = """\
import datetime, json, os, subprocess, sys, urllib.request

RULES = "Follow the rules of the shop. " * 200

def ask(system, messages, **more):
    body = {"model": "gpt-4o", "messages": [{"role": "system", "content": system}, *messages]}
    url = "https://api.openai.com/v1/chat/completions"
    with urllib.request.urlopen(url, json.dumps(body | more).encode()) as response:
        return json.load(response)["choices"][0]["message"]

def user(text):
    return {"role": "user", "content": text}

"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "README").write_text("A shop.\n")
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@b.c commit -qm start"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    return folder


@pytest.fixture
def write_agent(project):
    def write(source, path=project / "agent.py"):
        path.write_text(CLIENT + textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def run(project, tmp_path):
    """Call the installed command. Returns its exit code and all that it printed."""
    (home := tmp_path / "home").mkdir()

    def call(*words, **variables):
        done = subprocess.run(
            [Path(sys.executable).with_name("prefixguard"), "run", *words],
            cwd=project,
            env=os.environ | {"HOME": str(home), "USERPROFILE": str(home)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout

    return call
