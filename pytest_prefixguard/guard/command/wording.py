"""What `prefixguard run` prints: the verdict, the prefixes, and what was not checked."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_prefixguard.guard.command.order import Order
from pytest_prefixguard.guard.summary import HELP_WITH_UNCHECKED, run_lines
from pytest_prefixguard.trials.options import Options

_NEED_PYTHON = ("clock", "midnight", "listing-order", "mcp-order", "task-order", "row-order")
_WIDTH = 100


def report(
    verdict: str, problem: str, note: Mapping[str, Any], options: Options, order: Order
) -> Iterator[str]:
    idle = [] if note.get("is_python", True) else _needing_python(options)
    yield f"{verdict}: {problem or 'the prefix is the same in every mutated run'}"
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
    if verdict == "stable" and sum(prefix["requests"] for prefix in note["prefixes"]) == 1:
        hint = "" if len(order.say) > 1 else "; if it is a chat, give --say for each of a few turns"
        yield f"note: the program sent one request, so no history was checked{hint}"
    for remark in note.get("remarks", ()) if verdict == "stable" else ():
        yield f"warning: {remark}"
    if verdict == "unchecked":
        yield HELP_WITH_UNCHECKED
    for word, reasons in (("skipped", options.skip), ("allowed", options.allow)):
        yield from (f"{word} {name}: {reason}" for name, reason in reasons.items())


def _needing_python(options: Options) -> list[str]:
    return [mutation.name for mutation in options.active if mutation.name in _NEED_PYTHON]
