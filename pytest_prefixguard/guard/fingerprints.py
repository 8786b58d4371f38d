"""What a report keeps of a prefix, so that `compare` can tell what changed: no text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_prefixguard.cache.breakpoints import have_none, needs_breakpoints
from pytest_prefixguard.cache.views import stable_prefix
from pytest_prefixguard.cost.prices import billing_asked_by
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.providers import PromptError
from pytest_prefixguard.trials.options import Options

_TEMPORARY_FOLDER = re.compile(r"(?<=[/\\]pytest-)\d+([/\\]popen-gw\d+)?")
_DIGITS = 16


def fingerprints(prefixes: Sequence[Prefix], options: Options, root: Path) -> list[dict[str, Any]]:
    """Return the digest and size of each prefix and of its blocks.

    Masked text is left out, and so are the folders that differ between two checkouts.
    """
    folders = {str(root): "<root>"} if len(root.parts) > 2 else {}
    patterns = [_TEMPORARY_FOLDER, *map(re.compile, options.mask)]
    found = {}
    for prefix in map(_without_the_question, prefixes):
        if not prefix.is_empty:
            fingerprint = _fingerprint(prefix, prefix.masked(patterns, folders))
            found[fingerprint["digest"]] = fingerprint
    return list(found.values())


def _without_the_question(prefix: Prefix) -> Prefix:
    """Cut a whole request, as `assert_shared` checks it, down to its stable prefix."""
    if prefix.request and prefix.blocks == prefix.request.prompt.blocks:
        with suppress(PromptError):
            return stable_prefix(prefix.request)
    return prefix


def _fingerprint(prefix: Prefix, masked: Prefix) -> dict[str, Any]:
    request = prefix.request
    is_whole = bool(request and not request.partial)
    return {
        "digest": masked.digest,
        "model": (request and request.model) or None,
        "tokens": prefix.tokens,
        "needs_breakpoint": is_whole and needs_breakpoints(request),
        "lacks_breakpoint": is_whole and have_none([request]),
        "lifetime": next(
            (block.breakpoint for block in reversed(prefix.blocks) if block.breakpoint),
            request.lifetime if request else "",
        ),
        "tiers": dict(billing_asked_by(request).context) if request else {},
        "blocks": [
            {
                "label": block.label,
                "digest": Prefix((hidden,)).digest[:_DIGITS],
                "tokens": block.tokens,
                "breakpoint": bool(block.breakpoint),
            }
            for block, hidden in zip(prefix.blocks, masked.blocks, strict=True)
        ],
    }
