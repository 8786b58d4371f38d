"""Plain data on each check, which xdist can carry to the summary and the reports."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.block import Section
from pytest_prefixguard.trials.results import Verdict


def of_prefix(prefix: Prefix) -> dict[str, Any]:
    model = next((block.text for block in prefix.blocks if block.section is Section.MODEL), None)
    return {"tokens": prefix.tokens, "digest": prefix.digest, "model": model}


def of_change(verdict: Verdict, error: AssertionError) -> dict[str, Any]:
    names, lapse = [finding.mutation for finding in verdict.findings], verdict.lapse
    origins = [o for finding in verdict.findings for o in finding.origins]
    origins += lapse.origins if lapse else ()
    note: dict[str, Any] = {"outcome": "changed", "mutations": names}
    note["problem"] = str(error).partition("\n")[0]
    if difference := next((f.difference for f in verdict.findings if f.difference), None):
        note |= {"cause": difference.cause, "tokens_lost": difference.tokens_lost}
    elif lapse:
        note |= {"cause": lapse.fault.cause, "tokens_lost": lapse.fault.tokens_lost}
        note["mutations"] = names or [f"{lapse.fault.cause} at {lapse.where}"]
    if origins:
        note["origin"] = list(origins[0].read.stack[0][:2])
    return note


def junit_properties(notes: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, object]]:
    for note in notes:
        for key in ("outcome", "tokens", "digest", "cause", "tokens_lost"):
            if key in note:
                yield f"prefixguard.{key}", note[key]
