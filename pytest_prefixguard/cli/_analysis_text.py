"""What `analyze` prints: the answers, the totals, and the fixes with one example each."""

from collections.abc import Iterator

from click import style

from pytest_prefixguard.logs import wording
from pytest_prefixguard.logs.answers import amount_of, answers_for, totals, waste_of
from pytest_prefixguard.logs.changed_text import marked
from pytest_prefixguard.logs.fixes import Fix
from pytest_prefixguard.logs.report import Report
from pytest_prefixguard.logs.terms import sentence, term_of
from pytest_prefixguard.logs.wording import counted
from pytest_prefixguard.prefix.excerpt import excerpt

_MOST_FIXES = 10
_TERMS = "A break changes or fails to cache a prompt. A collapse reads under half of its input."
_COLOURS = {"good": "green", "warning": "yellow", "bad": "red"}


def lines_of(report: Report) -> Iterator[str]:
    answers = answers_for(report)
    yield style(f"{answers.headline}.", fg=_COLOURS.get(answers.level), bold=True)
    if not answers.shares:
        yield answers.detail
    for share in answers.shares:
        yield f"  {share.party}: {waste_of(share.rows)}, {counted(len(share.rows), 'request')}"
    if answers.first_fix is not None:
        first = term_of(report.fixes[answers.first_fix])
        yield f"Change first: {first.title} (fix {answers.first_fix + 1})."
    yield from ("", *totals(report))
    if report.summary["breaks"] or report.summary["collapses"]:
        yield style(f"({_TERMS})", dim=True)
    yield from answers.caveats
    if report.fixes:
        yield style("\nWhat to change, dearest first", bold=True)
    shown = [at for at in range(len(report.fixes)) if at < _MOST_FIXES or at == answers.first_fix]
    for at in shown:
        yield from _fix(at + 1, report.fixes[at])
    if rest := len(report.fixes) - len(shown):
        yield f"\nThe JSON output and the --html page have {rest:,} more."
    if report.patterns:
        yield style("\nPatterns", bold=True)
    for kind, where, meaning in wording.patterns_table(report.patterns).rows:
        yield f"  {kind} in {where}: {meaning}"
    if report.notes:
        yield from ("", *(f"Note: {note}." for note in report.notes))


def _fix(number: int, fix: Fix) -> Iterator[str]:
    title = style(f"{number}. {term_of(fix).title}", bold=True)
    size = f"{counted(len(fix.rows), 'request')}, {counted(fix.wasted_tokens, 'token')}"
    yield f"\n{title} ({fix.cause}): {amount_of(fix)}, {size}"
    yield f"   {sentence(fix.advice)}"
    row = fix.example
    place = wording.printable(row.source) or f"request {row.index}"
    where = f": {row.miss.where}" if row.miss else ""
    yield f"   Example: {place}, conversation {excerpt(row.conversation)}{where}"
    if row.miss and row.miss.before is not None:
        sides = marked(row.miss.before, row.miss.after or "")
        for sign, colour, side in zip("-+", ("red", "green"), sides, strict=True):
            yield f"   {sign} {side.start}{style(side.changed, fg=colour, bold=True)}{side.end}"
