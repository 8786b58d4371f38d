"""A model's minimum, converted from the provider's tokens to our estimated ones."""

from math import ceil

from pytest_prefixguard.prefix import Section
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import first_message

_MOST_ADDED = 1000  # tokens; a larger surplus is more likely dense text or a fetched file


def estimated_minimum(request: Request, total: int | None) -> int:
    """The estimated size from which a prefix of this request is cached.

    `total` is the provider's count of the whole request, if it is known. What it has over our
    estimate is either instructions for tools, which stand at the front, or spread over the text.
    """
    rules, prompt = rules_for(request.api, request.model), request.prompt
    head = prompt.blocks[: first_message(prompt.blocks)]
    has_tools = any(block.section == Section.TOOLS for block in head)
    total = total or prompt.tokens + has_tools * rules.tool_instructions
    added = min(max(total - prompt.tokens, 0), _MOST_ADDED) if has_tools else 0
    return max(ceil((rules.smallest_entry - added) * prompt.tokens / max(total - added, 1)), 0)
