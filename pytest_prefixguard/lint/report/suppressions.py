"""`# prefixguard: ignore[PG001]`, on any line of a finding's flow."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from stringzilla import contains

from pytest_prefixguard.lint.report.findings import FORMER_CODES, Finding
from pytest_prefixguard.lint.rules import RULES
from pytest_prefixguard.lint.syntax import lexer
from pytest_prefixguard.lint.syntax.outline import SourceFile
from pytest_prefixguard.lint.syntax.place import Place

_COMMENT = re.compile(r"#\s*prefixguard:\s*ignore(?:\s*\[([^\]]*)\])?")


class Suppression(NamedTuple):
    place: Place
    code: str  # empty for all
    lines: range


def suppress(
    findings: Sequence[Finding],
    files: Iterable[SourceFile],
    is_selected: Callable[[str, str], bool],
) -> list[Finding]:
    """The findings that stand, and one for each suppression that has nothing to do.

    `is_selected` says whether a rule is on in a file.
    """
    suppressions = [found for file in files for found in _suppressions(file)]
    at_line: dict[tuple[str, int], list[Finding]] = {}
    for finding in findings if suppressions else ():
        for place in finding.places:
            at_line.setdefault((place.path, place.line), []).append(finding)
    covered, idle = set[Finding](), []
    for place, code, lines in suppressions:
        near = (finding for line in lines for finding in at_line.get((place.path, line), ()))
        covers = [f for f in near if code in ("", f.code, FORMER_CODES.get(f.code))]
        covered.update(covers)
        if code and code not in RULES:
            message = f"the suppression names {code}, which is no rule"
        elif covers or (code and not is_selected(code, place.path)):
            continue
        else:
            message = f"the suppression of {code or 'all rules'} suppresses nothing"
        idle.append(Finding(place, place, "PG998", "warning", message))
    return [finding for finding in findings if finding not in covered] + idle


def _suppressions(file: SourceFile) -> Iterator[Suppression]:
    if not contains(file.data, b"prefixguard:"):
        return
    for comment in lexer.comments(file.text):
        if match := _COMMENT.search(file.text, *comment.span()):
            place = file.place(match.start(), len(match[0]))
            lines = _lines_covered(file, comment.start(), place.line)
            for code in re.findall(r"\w+", (match[1] or "").upper()) or [""]:
                yield Suppression(place, code, lines)


def _lines_covered(file: SourceFile, offset: int, line: int) -> range:
    """Its own line; at either end of a statement, or alone just above one, all of that."""
    alone = not file.text[file.text.rfind("\n", 0, offset) + 1 : offset].strip()
    following = re.compile(r"\S").search(file.masked, offset) if alone else None
    anchor = following.start() if following else offset
    statement = file.module.at(anchor)
    first, last = (file.place(at).line for at in (statement.start, max(statement.end - 1, 0)))
    line = file.place(anchor).line
    if line in (first, last):
        return range(first, last + 1)
    # No comment fits inside a string, so one after it stands for all of its lines.
    return range(file.place(file.masked.rfind("\n", 0, anchor) + 1).line, line + 1)
