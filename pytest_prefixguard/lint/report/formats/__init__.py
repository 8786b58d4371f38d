"""Output formats. Each module here has `write(findings)`, and is named for its format."""

import os
import re

from pytest_prefixguard.lint.report.findings import Finding

NAMES = sorted(name[:-3] for name in os.listdir(__path__[0]) if not name.startswith("_"))
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(path: str, start: str | None = None) -> str:
    """A path as output gives it: from the working directory, with forward slashes."""
    is_inside = start and path.startswith(os.path.join(start, ""))
    return os.path.relpath(path, start if is_inside else None).replace(os.sep, "/")


def plain(text: str) -> str:
    """The user's text must not steer the terminal."""
    return _CONTROL.sub(" ", text)


def with_sink(finding: Finding) -> str:
    sink = finding.sink
    return finding.message + (f" at {shown(sink.path)}:{sink.line}" * (sink != finding.source))
