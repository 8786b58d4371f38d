"""What `prefixguard run` prints: the plugin's own texts, in the words of the command line."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_prefixguard.guard.command.order import Order
from pytest_prefixguard.guard.summary import HELP_WITH_UNCHECKED, run_lines
from pytest_prefixguard.option_table import SESSION_KEYS
from pytest_prefixguard.trials.options import Options

_NEED_PYTHON = ("clock", "midnight", "listing-order", "mcp-order", "task-order", "row-order")
_OPTION = re.compile(
    rf"""\b({"|".join([*SESSION_KEYS, "call", "say"])})="""
    r"""(?:\{"([\w-]+)": "[^"]*"\}|\[?["']([^"']*)["']\]?|(\w+|\[\.\.\.\]))?"""
)
_REWORDED = {
    r"\nrerun +pytest .*": "",
    r"(?m)^(origin +)\S*guard/command/check\.py:\d+$": r"\1not known",
    r"^no conversation to check: ": "",
    r"^the test did not get to this check in a child process, where mutations run: ": "",
    r"(?:NoConversation|PrefixUnchecked): (?:no conversation to check: )?": "",
    r" or replies=": "; if it never stops at the end of its input, give it --say TEXT",
    r"if the test is just slow": "if the program is just slow",
    r"write under tmp_path": "write under $TMPDIR",
    r"passes assert_append_only and the marker with\s+": "passes with ",
    r"--prefixguard-": "--",
}
_WIDTH = 100


def report(
    verdict: str, problem: str, note: Mapping[str, Any], options: Options, order: Order
) -> Iterator[str]:
    idle = [] if note.get("is_python", True) else _needing_python(options)
    if idle:
        problem = re.sub(r" \(the other \d+ passed\)", "", problem)
    yield f"{verdict}: {_reworded(problem) or 'the prefix is the same in every mutated run'}"
    if note.get("prefixes"):
        yield "\nprefixes (estimated input costs):"
        yield from run_lines(note)
    if remarks := list(_remarks(verdict, note, options, order, idle)):
        yield ""
        yield from (textwrap.fill(each, _WIDTH, subsequent_indent="  ") for each in remarks)


def lack_of_prefix(note: Mapping[str, Any]) -> str:
    if note.get("has_prefix", True):
        return ""
    return "the program sent one request, with no tools and no system prompt"


def wrong_call(errors: str) -> str:
    message = errors.strip().removeprefix("ERROR: ").replace("--prefixguard flags: ", "")
    return f"Error: {message or 'the check could not be started'}"


def _remarks(
    verdict: str, note: Mapping[str, Any], options: Options, order: Order, idle: list[str]
) -> Iterator[str]:
    if idle:
        yield (
            f"could not apply: {', '.join(idle)}. They need a program in Python 3.11 or later; "
            "of another program's clocks, only the `date` command is moved."
        )
    if (answered := note.get("turns_answered", len(order.say))) < len(order.say):
        yield f"warning: the program sent requests in only {answered} of {len(order.say)} turns"
    for remark in note.get("remarks", ()) if verdict == "stable" else ():
        yield f"warning: {_reworded(remark)}"
    if verdict == "unchecked":
        yield HELP_WITH_UNCHECKED
    for word, reasons in (("skipped", options.skip), ("allowed", options.allow)):
        yield from (f"{word} {name}: {reason}" for name, reason in reasons.items())


def _needing_python(options: Options) -> list[str]:
    return [mutation.name for mutation in options.active if mutation.name in _NEED_PYTHON]


def _reworded(text: str) -> str:
    for pattern, replacement in _REWORDED.items():
        text = re.sub(pattern, replacement, text)
    # The program's output, its code and its prompt are quoted as they are.
    own, heading, output = text.partition("The end of its output:")
    lines, is_quoted = [], False
    for line in own.split("\n"):
        is_quoted = is_quoted if line.startswith(" ") else line.startswith(("origin", "block"))
        is_code = line.startswith(" " * 14)
        lines.append(line if is_quoted or is_code else _OPTION.sub(_as_flag, line))
    return "\n".join(lines) + heading + output


def _as_flag(found: re.Match[str]) -> str:
    value = f"{found[2]}=REASON" if found[2] else found[3] or found[4] or ""
    return f"--{found[1].replace('_', '-')} {value.replace('[...]', 'PATH')}".strip()
