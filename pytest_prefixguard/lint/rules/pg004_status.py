import re

from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse

_STEADY_COMMAND = re.compile(
    r"--version\b|version_info|--help\b|--show-toplevel|--git-dir|--git-common-dir|--is-inside-work-tree"
    r"|\bgit (config|remote|version)\b|^(uname|which|whoami|hostname|sw_vers|lsb_release|nproc)\b"
)
_REPORTS_STATE = re.compile(r"\b(status|diff|diff-index|ls-files|stash)\b")
_EXIT_CODE_IS_STATE = re.compile(r"--quiet|--exit-code")
_STEADY_PARTS = frozenset({"total", "args", "workdir", "path", "remotes"})
_EXIT_CODES = frozenset({"returncode", "wait", "poll"})


def _fires(use: SourceUse) -> bool:
    if use.part in _STEADY_PARTS:
        return False
    if not re.search("subprocess|popen|run_process", use.name):
        return True
    command = " ".join(use.strings())
    if not use.near and not re.search(r"\bgit\b", command):  # a transport, more likely
        return False
    if use.part in _EXIT_CODES or use.function == "call":
        return bool(_EXIT_CODE_IS_STATE.search(command) and _REPORTS_STATE.search(command))
    if "[test]" in use.path:
        return bool(_REPORTS_STATE.search(command))
    return not _STEADY_COMMAND.search(command) or bool(_REPORTS_STATE.search(command))


def _doubt(use: SourceUse) -> str:
    is_version = "version" in use.place and not _REPORTS_STATE.search(" ".join(use.strings()))
    return "it seems to look up a version, which seldom changes" if is_version else ""


RULE = Rule(
    code="PG004",
    name="status call in the prefix",
    subject="the result of a status call",
    changes="changes with the state of the machine",
    advice="env-in-prefix",
    hooks=Hooks(_fires, _doubt),
    sources=(volatility.STATUS,),
    what="""
        The output of a subprocess, the state of a git repository or a system metric that reaches
        a system prompt or a tool definition, also where it only chooses between fixed words such
        as "clean" and "dirty". Commands with a steady answer, such as `--version`, are clean.
    """,
    why="""
        The agent's own first edit changes `git status`, and the whole history is billed again. A
        cache around the call only sets the rhythm of the misses, and a timeout adds a third value.
    """,
    example="""
        import subprocess

        def build_system_prompt():
            changes = subprocess.check_output(["git", "status", "--porcelain"], text=True)
            return f"You fix typos. The tree is {'dirty' if changes else 'clean'}."
    """,
    instead="""
        import subprocess

        def git_status():  # offered to the model as a tool
            return subprocess.check_output(["git", "status", "--porcelain"], text=True)

        def build_system_prompt():
            return "You fix typos. Call git_status to see what has changed."
    """,
)
