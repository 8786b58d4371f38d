"""Results in words and tables, which the terminal and the page both show."""

from collections.abc import Sequence
from statistics import median_low
from typing import Any, NamedTuple

from pytest_prefixguard.cost.prices import Prices
from pytest_prefixguard.logs.patterns import MEANINGS, Pattern
from pytest_prefixguard.logs.tool_audit import ToolAudit, ToolUse
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.excerpt import excerpt


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def dollars(usd: float | None) -> str:
    if usd is None:
        return "no price"
    return (
        f"${usd:,.2f}" if abs(usd) >= 0.1 or not usd else f"${usd:.{4 if abs(usd) >= 1e-4 else 6}f}"
    )


def counted(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """The whole text, with the characters that cannot be seen spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def patterns_table(patterns: Sequence[Pattern]) -> Table:
    """One row for each kind, however many conversations show it."""
    rows = []
    for kind, meaning in MEANINGS.items():
        if own := [pattern for pattern in patterns if pattern.kind == kind]:
            only = f"conversation {excerpt(own[0].conversation)}"
            where = counted(len(own), "conversation") if own[1:] else only
            periods = [pattern.period_seconds for pattern in own if pattern.period_seconds]
            every = f" (every {median_low(periods):g} s)" if periods else ""
            rows.append([kind, where, meaning + every])
    return Table("Patterns", ["Pattern", "Seen in", "Meaning"], rows)


def tools_table(tools: Sequence[ToolUse]) -> Table:
    rows = []
    for tool in tools:
        remarks = [] if tool.calls else ["never called"]
        if tool.calls and tool.unused_parameters:
            remarks.append("unused: " + excerpt(", ".join(tool.unused_parameters)))
        remarks += [excerpt(f"aliases: {a}, {b}") for a, b in tool.alias_parameters]
        shares = [
            f"{tool.chars:,} ({tool.budget_share:.1%})",
            f"{tool.calls:,} ({tool.call_share:.1%})",
        ]
        keep = "resident" if tool.resident else "on demand"
        rows.append([excerpt(tool.name), *shares, keep, "; ".join(remarks)])
    return Table("Tools", ["Tool", "Characters", "Calls", "Keep", "Remarks"], rows)


def saving(audit: ToolAudit, tools: list[ToolUse], prices: Prices) -> dict[str, Any]:
    """Of loading the rare tools on demand. Their definitions are taken to be cache reads."""
    saved = audit.tokens_saved(tools)
    costs = [
        price.of(read=tokens) for model, tokens in saved.items() if (price := prices.of(model))
    ]
    chars = sum(t.chars for t in tools if not t.resident and any(audit.offers[t.name].values()))
    return {
        "tokens_per_request": chars // BYTES_PER_TOKEN,
        "tokens": saved.total(),
        "usd": round(sum(costs), 6) if costs or not saved else None,
    }


def saving_line(tools: Sequence[ToolUse], saved: dict[str, Any]) -> str:
    kept = sum(tool.resident for tool in tools)
    if kept == len(tools):
        return "Every tool earns its place in the prefix"
    return (
        f"Keeping {kept} of {counted(len(tools), 'tool')} resident saves about "
        f"{saved['tokens_per_request']:,} tokens a request; over this log, {saved['tokens']:,} "
        f"({dollars(saved['usd'])}), estimated"
    )
