"""The data behind the page's links: fixes, conversations and requests, which views.js shows."""

from collections.abc import Sequence
from typing import Any

from pytest_prefixguard.logs.answers import PARTIES, amount_of, waste_of
from pytest_prefixguard.logs.changed_text import equal_changes, marked, waste_order
from pytest_prefixguard.logs.fixes import Fix, cause_of, is_miss
from pytest_prefixguard.logs.report import Report, has_hit_rate
from pytest_prefixguard.logs.rows import Explanation, Row
from pytest_prefixguard.logs.terms import CAUSES, mended_code, sentence, term_of
from pytest_prefixguard.logs.wording import printable
from pytest_prefixguard.prefix.excerpt import excerpt

_MOST_REQUESTS = 100_000  # which keeps a page near 10 MB
_MOST_CHANGES = 5


def details_of(report: Report) -> dict[str, Any]:
    fixes = [{"number": number, **_fix(fix)} for number, fix in enumerate(report.fixes, 1)]
    examples = [change["request"] for fix in fixes for change in fix["changes"]]
    kept = _dearest_conversations(report, [report.analysis.rows[index] for index in examples])
    changes: dict[Explanation, int] = {}
    models: dict[str, int] = {}
    conversations = [
        [excerpt(rows[0].conversation), [_request(row, changes, models) for row in rows]]
        for rows in kept
    ]
    return {
        "fixes": fixes,
        "conversations": conversations,
        "conversationsLeftOut": len(report.conversations) - len(kept),
        "changes": list(map(_change, changes)),
        "models": list(map(excerpt, models)),
        "causes": {cause: term._asdict() for cause, term in CAUSES.items()},
    }


def _dearest_conversations(report: Report, examples: Sequence[Row]) -> list[list[Row]]:
    needed, kept, room = {row.conversation_number for row in examples}, [], _MOST_REQUESTS
    for rows in sorted(report.conversations.values(), key=waste_order, reverse=True):
        if room > 0 or rows[0].conversation_number in needed:
            kept.append(rows)
            room -= len(rows)
    return kept


def _fix(fix: Fix) -> dict[str, Any]:
    groups = equal_changes(fix.rows)
    shown = [_example(_dearest(rows), rows) for rows in groups[:_MOST_CHANGES]]
    party = PARTIES.get(fix.cause)
    return {
        **term_of(fix)._asdict(),
        "cause": fix.cause,
        "party": party,
        "colour": party.name.lower() if party else "unknown",
        "advice": sentence(fix.advice),
        "code": mended_code(fix),
        "amount": amount_of(fix),
        "replay": fix.replay,
        "tokens": fix.wasted_tokens,
        "requests": [row.index for row in fix.rows],
        "conversations": len({row.conversation_number for row in fix.rows}),
        "changes": shown or [_example(fix.example, [])],
        "otherChanges": len(groups[_MOST_CHANGES:]),
    }


def _dearest(rows: Sequence[Row]) -> Row:
    return max(rows, key=lambda row: (row.wasted_usd or 0, row.wasted_tokens))


def _example(row: Row, equal: Sequence[Row]) -> dict[str, Any]:
    return {
        "request": row.index,
        "source": printable(row.source),
        "count": len(equal),
        "amount": waste_of(equal),
        "change": row.miss and _change(row.miss),
    }


def _change(miss: Explanation) -> dict[str, Any]:
    sides = None if miss.before is None else marked(miss.before, miss.after or "")
    return {"where": miss.where, "sides": sides}


def _request(row: Row, changes: dict[Explanation, int], models: dict[str, int]) -> list[Any]:
    """A list is a third of the size of an object. views.js names the items, in this order."""
    return [
        row.index,
        printable(row.source),
        None if row.time is None else int(row.time),
        models.setdefault(row.model, len(models)),
        row.usage.input_tokens,
        row.usage.read if has_hit_rate(row) else None,
        row.usage.written,
        int(row.estimated),
        cause_of(row) if is_miss(row) else row.cause,
        row.wasted_tokens,
        row.wasted_usd and round(row.wasted_usd, 8),
        changes.setdefault(row.miss, len(changes)) if row.miss else None,
        row.saving and row.saving.usd and round(row.saving.usd, 8),
    ]
