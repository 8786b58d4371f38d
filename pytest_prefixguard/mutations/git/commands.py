"""What the text of a launch tells about its use of git. Safety never depends on this."""

import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from pytest_prefixguard.capture.launches import Launch

_GIT_COMMAND = re.compile(
    r"""(?: ^ | [;&|(`{\n] | \b(?:then|do|if)\s    # where a command starts
          | \b(?:g?timeout|env|exec|command|nice|xargs)\s[^;&|]*? )
        \s* (?:\w+=\S*\s+)* (?<![\w.-]) ["']? (?:\S*[/\\] | [A-Za-z]:[^"'\n]*[/\\])?
        git(?i:\.exe)? ["']? (?=\s|$)
        (?: [ ]+ (?: -[Cc][ ]+(?:'[^']*'|\S+) | -\S+ ) )*   # options before the verb
        [ ]* (?P<verb>[\w-]*) (?P<rest>[^;&|\n)`]*)""",
    re.VERBOSE,
)
_READING_VERBS = {
    *("status", "diff", "diff-index", "diff-files", "diff-tree", "log", "shortlog", "show"),
    *("rev-parse", "rev-list", "describe", "name-rev", "ls-files", "ls-tree", "cat-file"),
    *("for-each-ref", "show-ref", "merge-base", "blame", "grep", "cherry", "whatchanged"),
    *("version", ""),
}
_READING_WITHOUT_OPERANDS = {"branch", "tag", "symbolic-ref", "remote"}
_LISTING = {"-l", "--list", "--points-at", "--contains", "--no-contains", "--merged", "--no-merged"}
_READING_WITH = {
    "branch": _LISTING,
    "tag": _LISTING,
    "worktree": {"list"},
    "stash": {"list"},
    "commit": {"--dry-run", "--short", "--porcelain"},
    "add": {"-n", "--dry-run"},
    "clean": {"-n", "-nd", "-dn", "--dry-run"},
}
_WRITING_VERBS = {
    *("add", "am", "apply", "checkout", "cherry-pick", "clean", "clone", "commit", "config"),
    *("init", "merge", "mv", "pull", "push", "rebase", "reset", "restore", "revert", "rm"),
    *("stash", "switch", "worktree", *_READING_WITHOUT_OPERANDS),
}
_LONGEST_SCRIPT = 2**16


class GitUse(NamedTuple):
    runs_git: bool
    only_writes: bool
    """The command only writes. Our changes must be undone first, or a commit would include them."""
    only_reads: bool
    """It is git itself, and changes no file."""

    @classmethod
    def of(cls, launch: Launch) -> "GitUse":
        words = launch.words
        if is_git(launch) and len(words) > 1:  # its folder may have a space, as on Windows
            words = ["git", *words[1:]]
        texts = [*(words if launch.is_script or len(words) == 1 else [shlex.join(words)])]
        texts += _script_files(launch)
        commands = [m for text in texts for m in _GIT_COMMAND.finditer(text)]
        reading = [_reads(command["verb"], command["rest"].split()) for command in commands]
        writes = all(command["verb"] in _WRITING_VERBS for command in commands) and not any(reading)
        return cls(bool(commands), bool(commands) and writes, is_git(launch) and reading == [True])


def is_git(launch: Launch) -> bool:
    return not launch.shell and launch.name == "git"


def _reads(verb: str, rest: list[str]) -> bool:
    if any(word.partition("=")[0] in _READING_WITH.get(verb, ()) for word in rest):
        return True
    if verb in _READING_WITHOUT_OPERANDS:
        return all(word.startswith("-") or word == "HEAD" for word in rest)
    return verb in _READING_VERBS


def _script_files(launch: Launch) -> list[str]:
    words = " ".join(launch.words).split()[:3] if launch.is_script else [launch.program]
    texts = []
    for word in words:
        with suppress(OSError, ValueError):
            path = launch.folder / word
            if path.is_file() and path.stat().st_size < _LONGEST_SCRIPT:
                texts.append(path.read_text(encoding="utf-8"))
    return texts
