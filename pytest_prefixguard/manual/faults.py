"""One page for each fault, made from its entry in `fault_texts/` and from its advice."""

import textwrap
import tomllib
from collections.abc import Sequence
from typing import NamedTuple

from pytest_prefixguard.manual import read_text
from pytest_prefixguard.prefix.advice import ADVICE, LINT_RULES, WHAT_PASSES

_GROUPS = ("prompt", "tools", "history", "breakpoints", "logs")
_WIDTH = 120


class Fault(NamedTuple):
    name: str
    """A key of the advice table."""
    cause: str
    summary: str
    why: str
    setup: str
    """The imports and helpers that the broken and the mended code share."""
    broken: str
    output: str
    """What the broken code really gets. `tests/advice` checks and renews it."""
    mended: str = ""
    """Empty if there is nothing to mend."""
    check: str = 'assert_append_only(FerryAgent, turns=4, call=["wind"])'
    """The call that the example's test makes. Empty if only a log shows the fault."""
    mended_check: str = ""
    """The call for the mended code, if it is another."""
    also_causes: Sequence[str] = ()

    @property
    def broken_file(self) -> str:
        return _code(self.setup, self.broken, _test(self.check))

    @property
    def mended_file(self) -> str:
        return _code(self.setup, self.mended, _test(self.mended_check or self.check))

    @property
    def page(self) -> str:
        """The fault's page, in Markdown."""
        rule = LINT_RULES.get(self.name)
        parts = [
            f"# {self.name}",
            self.summary,
            "## Example",
            _fenced("python", self.broken_file),
            paragraph(self._how_to_run()),
            _fenced("text", self.output),
            "## Why it happens",
            paragraph(self.why),
            "## What to do",
            paragraph(self._advice()),
            self.mended and _fenced("python", _code(self.mended, _test(self.mended_check))),
            paragraph(WHAT_PASSES.get(self.name, "")),
            rule and f"The linter finds this too: `prefixguard explain {rule}`.",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _how_to_run(self) -> str:
        beside = (
            "beside [the example files](example-agent.md) (`prefixguard explain example-agent`)"
        )
        if self.check:
            return f"Save it as `test_ferry.py` {beside}, and `pytest` reports:"
        return f"Run it {beside}, and `prefixguard analyze log.jsonl` reports:"

    def _advice(self) -> str:
        advice = ADVICE[self.name]
        if not self.mended:
            return f"Change {advice}."
        return f"{advice[0].upper()}{advice[1:]}. Here is the example's mended part:"


def paragraph(prose: str) -> str:
    return textwrap.fill(" ".join(prose.split()), _WIDTH, break_on_hyphens=False)


def _fenced(language: str, text: str) -> str:
    return f"```{language}\n{text.strip()}\n```"


def _code(*parts: str) -> str:
    return "\n\n\n".join(part.strip() for part in parts if part) + "\n"


def _test(check: str) -> str:
    fixtures = "prefixguard, tmp_path" if "tmp_path" in check else "prefixguard"
    return check and f"def test_ferry({fixtures}):\n    prefixguard.{check}"


def _load() -> dict[str, Fault]:
    outputs = tomllib.loads(read_text("fault_texts/outputs.toml"))
    return {
        name: Fault(name, output=outputs.get(name, ""), **entry)
        for group in _GROUPS
        for name, entry in tomllib.loads(read_text(f"fault_texts/{group}.toml")).items()
    }


FAULTS = _load()
