"""Ask the linter about values that no render was seen to read: sets, and those made at import."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from pytest_prefixguard.mutations.reads import Place, Read
from pytest_prefixguard.trials.results import Finding, Lapse, Origin

_RULES = {
    "clock-in-prefix": ("PG001",),
    "id-in-prefix": ("PG002", "PG003", "PG006", "PG001"),
    "env-in-prefix": ("PG004", "PG005"),
    "state-in-system": ("PG006",),
    "set-order": ("PG101", "PG102", "PG103"),
    "listing-order": ("PG102",),
    "system-hoisted": ("PG006",),
    "volatile-tool-def": ("PG006",),
    "tool-order": ("PG103", "PG101", "PG102"),
    "sliding-window": ("PG201",),
    "history-rewrite": ("PG202",),
    "cache-key-churn": ("PG002", "PG001", "PG003"),
}
_ADVICE = {
    "PG001": "clock-in-prefix",
    "PG002": "id-in-prefix",
    "PG003": "id-in-prefix",
    "PG004": "env-in-prefix",
    "PG005": "env-in-prefix",
    "PG006": "state-in-system",
    "PG101": "set-order",
    "PG102": "listing-order",
    "PG103": "result-order",
    "PG201": "sliding-window",
    "PG202": "history-rewrite",
    "PG301": "cache-key-churn",
}


def rule_for(finding: Finding) -> str | None:
    """The lint rule whose page explains the finding."""
    if finding.mutation == "pid":
        return "PG003"
    return next((code for code, key in _ADVICE.items() if key == finding.advice), None)


@cache
def _sources(source: Place, project: Path) -> list[tuple[str, Place]]:
    try:
        from pytest_prefixguard.lint.origins import volatile_origins

        found = volatile_origins(Path(source.path), source.line, project)
    except Exception:  # the verdict stands whether or not its source can be read
        return []
    return [(each.code, Place(str(each.path), each.line, each.function)) for each in found]


def with_source_blame(finding: Finding, source: Place | None, project: Path) -> Finding:
    """Improve on a missing or guessed origin, where the linter knows a source of that kind."""
    is_sure = any(not origin.probable for origin in finding.origins)
    if is_sure or source is None or finding.difference is None:
        return finding
    wanted = _RULES.get(
        finding.advice, () if finding.advice else tuple(c for c in _ADVICE if c < "PG2")
    )
    found = [(code, place) for code, place in _sources(source, project) if code in wanted]
    if not found:
        return finding
    seen = {place[:2] for origin in finding.origins for place in origin.read.stack}
    code, place = min(found, key=lambda each: (each[1][:2] not in seen, wanted.index(each[0])))
    origin = Origin(Read("source", (place,)), probable=True)
    return replace(finding, origins=(origin,), advice=_ADVICE[code])


def with_history_blame(lapse: Lapse, source: Place | None, project: Path) -> Lapse:
    fault = lapse.fault
    finding = Finding(lapse.mutation, "", fault.advice, fault.difference, origins=lapse.origins)
    return replace(lapse, origins=with_source_blame(finding, source, project).origins)
