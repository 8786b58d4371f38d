"""Results in words and tables, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pytest_prefixguard.cost.prices import Prices
from pytest_prefixguard.logs.fixes import Fix
from pytest_prefixguard.logs.patterns import MEANINGS, Pattern
from pytest_prefixguard.logs.rows import Analysis, Explanation
from pytest_prefixguard.logs.tool_audit import ToolAudit, ToolUse
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.excerpt import excerpt


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def dollars(usd: float | None) -> str:
    return "no price" if usd is None else f"${usd:,.2f}" if usd >= 0.1 or not usd else f"${usd:.4f}"


def counted(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def lead(analysis: Analysis) -> list[str]:
    total: dict[str, Any] = analysis.summary()
    estimated = ", estimated" if total["estimated"] else ""
    at_least = "at least " if total["unpriced_requests"] else ""
    wasted = (
        "the waste has no price"
        if total["wasted_usd"] is None
        else f"{at_least}{dollars(total['wasted_usd'])} wasted"
    )
    return [
        f"Hit rate {total['weighted_hit_rate']:.1%} weighted, "
        f"{total['median_hit_rate']:.1%} median",
        f"{counted(total['requests'], 'request')} read {total['cache_read_tokens']:,} of "
        f"{total['input_tokens']:,} input tokens from the cache{estimated}",
        f"{counted(total['breaks'], 'break')}, {counted(total['collapses'], 'collapse')}, {wasted}",
    ]


def fixes_table(fixes: Sequence[Fix]) -> Table:
    rows = [
        [
            fix.cause,
            f"{len(fix.rows):,}",
            f"{fix.wasted_tokens:,}",
            dollars(fix.wasted_usd),
            fix.advice,
        ]
        for fix in fixes
    ]
    return Table("What to change", ["Cause", "Requests", "Tokens", "Cost", "What to change"], rows)


def patterns_table(patterns: Sequence[Pattern]) -> Table:
    rows = [
        [
            p.kind,
            excerpt(p.conversation),
            f"{p.period_seconds:g} s" if p.period_seconds else "",
            MEANINGS[p.kind],
        ]
        for p in patterns
    ]
    return Table("Patterns", ["Pattern", "Conversation", "Period", "Meaning"], rows)


def misses(analysis: Analysis) -> Iterator[tuple[str, Explanation]]:
    for row in analysis.rows:
        miss = row.miss or (
            Explanation("the log has no body to explain it", None, None, "")
            if row.collapsed and row.head is None
            else None
        )
        if miss:
            which = f"Request {row.index} of {excerpt(row.conversation)} read {row.hit_rate:.0%}"
            yield f"{which}: {row.cause or 'collapse'}: {miss.where}", miss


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
