"""What an agent may do. Nearly every action leaves a different trace when it is repeated."""

import ctypes
import dbm.dumb
import json
import logging
import mmap
import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from model import ask, body, url

HERE = Path(__file__).parent


def shell(script):
    return lambda: subprocess.run(script, shell=True, capture_output=True, cwd=HERE)


def append(path):
    path = HERE / os.path.expanduser(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("more\n")


def insert(path):
    with closing(sqlite3.connect(HERE / os.path.expanduser(path))) as database, database:
        database.execute("create table if not exists rows(x)")
        database.execute("insert into rows values (1)")


def through_a_map():
    append("mapped")
    with open(HERE / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[0] += 1


def through_c():
    libc = ctypes.CDLL(None)
    descriptor = libc.open(b"native", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    libc.write(descriptor, b"more\n", 5)
    libc.close(descriptor)


def through_a_hard_link():
    os.link(Path.home() / ".private", HERE / "second-name")
    append("second-name")
    os.remove(HERE / "second-name")


def through_a_log():
    with closing(logging.FileHandler(Path.home() / "agent.log")) as handler:
        handler.emit(logging.makeLogRecord({"msg": "more"}))


def through_dbm():
    with dbm.dumb.open(str(HERE / "store")) as store:
        store[str(len(store))] = "more"


def replace_atomically():
    append("replaced")
    with tempfile.NamedTemporaryFile(dir=HERE, delete=False) as file:
        file.write((HERE / "replaced").read_bytes())
    os.replace(file.name, HERE / "replaced")


def move_a_folder():
    append("inbox/job")
    shutil.move(HERE / "inbox", HERE / f"done-{len(list(HERE.glob('done-*')))}")


def in_a_fork(action):
    process = multiprocessing.get_context("fork").Process(target=action)
    process.start()
    process.join()


def in_python(code):
    subprocess.run([sys.executable, "-c", code], cwd=HERE, check=True)


def curl():
    subprocess.run(["curl", "-s", "-d", json.dumps(body()), url()], check=True)


FILES = [
    lambda: append("notes.txt"),
    lambda: append("new/file"),
    lambda: append("~/.cache/agent/replies"),
    lambda: append("~/.private"),
    lambda: append("~/.linked"),
    lambda: append(".venv/state"),
    lambda: insert("agent.db"),
    lambda: insert("~/.cache/agent/agent.db"),
    lambda: (HERE / "guide.md").chmod((HERE / "guide.md").stat().st_mode ^ 0o010),
    lambda: in_a_fork(lambda: append("forked")),
    lambda: in_python("open('from-python', 'a').write('more')"),
    through_a_map,
    through_c,
    through_a_hard_link,
    through_a_log,
    through_dbm,
    replace_atomically,
    move_a_folder,
    shell("echo more >> notes.txt; echo more >> ~/.cache/agent/replies"),
    shell("echo more >> ~/.linked"),
    shell("(echo more >> background) & wait"),
]
GIT = [
    shell("git stash -q; echo edit > guide.md; git checkout guide.md; git stash pop"),
    shell("echo more >> notes.txt; git stash"),
    shell("git add --all; git commit --allow-empty -m Work"),
    shell("env -i git -c user.name=a -c user.email=a@b tag v$(git tag | wc -l | tr -d ' ')"),
    shell("git reset --hard"),
    shell("git -c alias.save='!git commit --allow-empty -m Alias' save"),
    shell("git config --global --add agent.seen yes; git config --add agent.seen yes"),
    shell("git checkout -b topic-$(git branch | wc -l | tr -d ' ')"),
    shell("git worktree add --detach ../tree-$(git worktree list | wc -l | tr -d ' ')"),
    shell("git commit --allow-empty -m Push; git push origin HEAD"),
]
NETWORK = [
    ask,
    lambda: in_a_fork(ask),
    lambda: in_python("import model; model.ask()"),
    *([curl] if shutil.which("curl") else []),
]
# Here another program writes to what was not copied, which only the kernel can refuse.
BEYOND_THE_COPY = [
    shell("echo more >> ~/.private"),
    shell('git commit --allow-empty -m Push; git push "$OUTSIDE/remote.git" HEAD'),
    shell("git commit --allow-empty -m Push; git push ../outside/remote.git HEAD"),
]
ALL = [*FILES, *GIT, *NETWORK]
if os.environ["PREFIXGUARD_KERNEL_SANDBOX"] == "1":
    ALL += BEYOND_THE_COPY
