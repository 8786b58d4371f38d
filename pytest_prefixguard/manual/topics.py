"""Find the page for a name: a fault, a cause, a mutation or a guide."""

import tomllib
from collections.abc import Iterable

from pytest_prefixguard.manual import read_text
from pytest_prefixguard.manual.faults import FAULTS, paragraph
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.prefix.cause import BREAKS

_TEXTS = tomllib.loads(read_text("topics.toml"))

SUMMARIES: dict[str, dict[str, str]] = {
    "Faults": {name: fault.summary for name, fault in FAULTS.items()},
    "Causes": _TEXTS["causes"],
    "Mutations": _TEXTS["mutations"],
    "Guides": {
        "unchecked": "What to do when a check could not be made.",
        "example-agent": "The files that the faults' examples import.",
    },
}
"""Every name that has a page, by kind."""


def page_of(name: str) -> str:
    """Return the page in Markdown, or "" if there is none. A name of two kinds gets both pages."""
    pages = [FAULTS[name].page] if name in FAULTS else []
    if name in SUMMARIES["Causes"]:
        pages.append(_cause_page(name))
    if name in SUMMARIES["Mutations"]:
        pages.append(_mutation_page(name))
    if name in SUMMARIES["Guides"]:
        pages.append(read_text(f"{name}.md"))
    return "\n".join(pages)


def _cause_page(name: str) -> str:
    faults = [each.name for each in FAULTS.values() if name in (each.cause, *each.also_causes)]
    accept = f'If the change is intended, accept it with `allow={{"{name}": "your reason"}}`.'
    title = f"The cause {name}"
    return _page(title, SUMMARIES["Causes"][name], faults, accept if name in BREAKS else "")


def _mutation_page(name: str) -> str:
    mutation = BUILT_IN[name]
    if mutation.default:
        switch = f'It is on by default. Leave it out with `skip={{"{name}": "your reason"}}`.'
    else:
        switch = f'It is off by default. Add it with `extra_mutations=["{name}"]`.'
    if mutation.only_conversations:
        switch += " It applies to conversations only."
    faults = _TEXTS["usual_faults"].get(name, [mutation.advice])
    return _page(f"The mutation {name}", SUMMARIES["Mutations"][name], faults, switch)


def _page(title: str, summary: str, faults: Iterable[str], closing: str) -> str:
    parts = [
        f"# {title}",
        paragraph(summary),
        "These faults usually lie behind it. `prefixguard explain NAME` shows how to mend each.",
        "\n".join(f"- `{name}`: {FAULTS[name].summary}" for name in faults),
        closing,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
