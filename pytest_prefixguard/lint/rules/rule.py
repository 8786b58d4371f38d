"""What a rule is made of."""

from collections.abc import Callable
from textwrap import dedent
from typing import NamedTuple

from pytest_prefixguard.prefix.advice import ADVICE


class Reading(NamedTuple):
    """A call that the models list as a source, and what a prompt takes from its result."""

    name: str
    path: tuple[str, ...]  # attributes, keys and calls applied to the result; see flow/want.py
    clipped: bool = False  # only the head of its text is kept
    arguments: int = 0  # positional ones
    keywords: int = 0
    strings: Callable[[], list[str]] = list  # the constants in its positional arguments
    place: str = ""  # its module and function
    near: bool = True  # the way from it to the prompt is short and plain
    file_matches: Callable[[str], bool] = lambda pattern: False  # in the code of its file
    in_working_directory: Callable[[], bool] = bool

    @property
    def part(self) -> str:
        return self.path[0] if self.path else ""

    @property
    def function(self) -> str:
        return self.name.rpartition(".")[2]

    def asks_for_what_none_has(self, *kinds: type) -> bool:
        """Then the flow has taken the value for another one beside it."""
        return self.part.isidentifier() and not any(hasattr(kind, self.part) for kind in kinds)


class Rule(NamedTuple):
    code: str
    name: str
    subject: str  # "... reaches the system prompt"
    changes: str  # said at the source
    what: str
    why: str
    example: str
    instead: str
    advice: str = ""  # a key of the advice table
    within_conversation: bool = True
    fires: Callable[[Reading], bool] = lambda reading: True

    @property
    def help(self) -> str:
        return ADVICE.get(self.advice, self.advice)

    @property
    def page(self) -> str:
        """The rule's page, in Markdown."""
        return "\n\n".join(
            [
                f"# {self.code}: {self.name}",
                "## What it finds",
                dedent(self.what).strip(),
                "## Why it matters",
                dedent(self.why).strip(),
                "## Example",
                f"```python\n{dedent(self.example).strip()}\n```",
                "## Use instead",
                f"{self.help[0].upper()}{self.help[1:]}.",
                f"```python\n{dedent(self.instead).strip()}\n```\n",
            ]
        )
