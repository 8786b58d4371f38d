"""The line to blame, as far as one sample tells."""

import re
from collections.abc import Collection, Iterable, Set
from dataclasses import replace

from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.mutations.reads import Place, Read
from pytest_prefixguard.prefix import Cause, Difference
from pytest_prefixguard.trials.results import Finding, Origin, Sample, Verdict


def suspects(sample: Sample, kinds: Collection[str]) -> list[Read]:
    """Return the reads that may be to blame, the likeliest first.

    The project's own reads come before its libraries', and then the latest.
    """
    found = [read for read in reversed(sample.reads) if read.kind in kinds]
    return sorted(found, key=lambda read: (read.library is not None, read.kind == "timer"))


def likeliest_first(mutations: Iterable[Mutation], kinds_read: Set[str]) -> list[Mutation]:
    """Those that change nothing that was read come last."""
    return sorted(mutations, key=lambda each: bool(each.reads) and not each.reads & kinds_read)


def guess_origin(sample: Sample, kinds: Collection[str]) -> tuple[Origin, ...]:
    found = suspects(sample, kinds)
    several = len({read.stack[0] for read in found}) > 1
    return tuple(Origin(read, probable=several) for read in found[:1])


def with_mutation(finding: Finding, mutation: Mutation, origins: tuple[Origin, ...]) -> Finding:
    """Name the mutation in a finding, and use its advice if the tools or system prompt changed."""
    miss = finding.miss
    changes_text = miss and miss.cause in (Cause.SYSTEM_CHANGED, Cause.TOOLS_CHANGED)
    if miss and changes_text and mutation.advice and not miss.advice.endswith("-order"):
        miss = replace(miss, advice=mutation.advice)
    return replace(finding, mutation=mutation.name, miss=miss, origins=origins)


def with_every_origin(verdict: Verdict, source: Place | None) -> Verdict:
    """Where no better line is known, blame the one that sent the request, or else the render."""

    def completed(finding: Finding) -> Finding:
        requests = finding.miss.requests if finding.miss else ()
        sender: Read | None = requests[-1].sender if requests else None
        if sender and all(o.read.kind == "request" for o in finding.origins):
            return replace(finding, origins=(Origin(sender),))
        if source and not finding.origins:
            return replace(finding, origins=(Origin(Read("source", (source,)), probable=True),))
        return finding

    findings = tuple(map(completed, verdict.findings))
    return replace(verdict, findings=findings, in_run=verdict.in_run and completed(verdict.in_run))


def origin_of_error(sample: Sample) -> tuple[Origin, ...]:
    return (Origin(sample.raised_at),) if sample.raised_at else ()


def origin_of_order(sample: Sample, difference: Difference) -> tuple[Origin, ...]:
    """The first iteration of a set whose items stand where the text differs."""
    texts = f"{difference.block} {difference.before}", f"{difference.block} {difference.after}"

    def shown(item: str, text: str) -> bool:
        return any(word in text for word in re.findall(r"\w+", item.rpartition("/")[2])[:1])

    found = [
        read
        for read in sorted(sample.reads, key=lambda r: (r.library is not None, _is_at_import(r)))
        if read.kind == "set" and all(any(shown(i, text) for i in read.items) for text in texts)
    ]
    # A set that was iterated at import may have the same items and yet be no part of this prompt.
    is_unsure = len(set(map(_is_at_import, found))) > 1
    return tuple(Origin(read, probable=is_unsure) for read in found[:1])


def _is_at_import(read: Read) -> bool:
    return any(place.function == "<module>" for place in read.stack)
