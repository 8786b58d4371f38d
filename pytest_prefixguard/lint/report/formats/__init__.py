"""Output formats. Each module here has `write(report)`, and is named for its format."""

import os
import re

from pytest_prefixguard.lint.report.findings import Finding, Report
from pytest_prefixguard.lint.report.positions import in_cell
from pytest_prefixguard.lint.syntax.place import Place
from pytest_prefixguard.system.paths import relative

NAMES = sorted(name[:-3] for name in os.listdir(__path__[0]) if not name.startswith("_"))
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(path: str, start: str | None = None) -> str:
    """A path as output gives it: from the working directory, with forward slashes."""
    is_inside = start and os.path.normcase(path).startswith(
        os.path.normcase(os.path.join(start, ""))
    )
    return relative(path, start if is_inside else None)


def plain(text: str) -> str:
    """Make the user's text safe to print, so that it cannot control the terminal."""
    return _CONTROL.sub(" ", text)


def where(place: Place) -> str:
    """`agent.py:4`, or `agent.ipynb:cell 2:4`."""
    row = in_cell(place)
    return plain(f"{shown(place.path)}:{f'cell {row.cell}:{row.line}' if row else place.line}")


def described(finding: Finding) -> str:
    """The message, with the sink's position and any doubt."""
    text = finding.message + (f" at {where(finding.sink)}" * (finding.sink != finding.source))
    return f"{text} (low confidence: {finding.doubt})" if finding.doubt else text


def left_out(report: Report) -> str:
    """What the run does not show, for its closing line."""
    said = []
    if count := len(report.hidden):
        what = (
            "1 finding of low confidence is"
            if count == 1
            else f"{count} findings of low confidence are"
        )
        said.append(f"{what} hidden (--confidence=low).")
    if count := len(report.cut_short):
        what = "1 search was" if count == 1 else f"{count} searches were"
        said.append(f"{what} cut short (--verbose).")
    return " ".join(said)
