"""The parts of a request that have to be the same each time it is built."""

from collections.abc import Sequence

from pytest_prefixguard.prefix import Block, Prefix, Section
from pytest_prefixguard.providers import PromptError, Request
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import first_message

_USUAL_MINIMUM = 1024  # tokens, for a model whose own minimum we do not know
# These lose only the messages on every model. Thinking and effort can lose more, so they count
# wherever the last breakpoint is.
_ONLY_IN_MESSAGES = ("tool_choice", "toolChoice", "images")


def stable_prefix(request: Request) -> Prefix:
    """The request up to its last breakpoint, without the newest turn."""
    blocks = request.prompt.blocks
    end = min(cached_length(request), newest_turn(request))
    prefix = _cut(request, end)
    if not prefix.is_empty:
        return prefix
    if request.partial:
        # Loose user messages with nothing before them are themselves what was handed over.
        return _cut(request, len(blocks))
    hint = "; its history is on the server" if request.continues else ""
    raise PromptError(
        "the request has no prefix: there are no tools, system prompt or earlier messages "
        f"before its newest user turn{hint}"
    )


def head(request: Request) -> Prefix:
    """The model, keyed parameters, tools and system, as far as they are cached."""
    return _cut(request, min(cached_length(request), first_message(request.prompt.blocks)))


def is_long_enough(prefix: Prefix) -> bool:
    """Whether a prefix that was cut from a request is over its model's minimum."""
    return prefix.tokens >= minimum_tokens(prefix.request)


def minimum_tokens(request: Request) -> int:
    """The size from which the request's model caches a prompt, or most likely does."""
    return rules_for(request.api, request.model).minimum_tokens or _USUAL_MINIMUM


def _cut(request: Request, end: int) -> Prefix:
    blocks = request.prompt.blocks
    params = [
        block
        for block in blocks[end:]
        if block.section == Section.MESSAGE_PARAMS and not block.label.startswith(_ONLY_IN_MESSAGES)
    ]
    return Prefix((*blocks[:end], *params), request)


def _last_breakpoint(blocks: Sequence[Block]) -> int:
    """How many blocks the last breakpoint covers; 0 without one."""
    return max((index + 1 for index, block in enumerate(blocks) if block.breakpoint), default=0)


def cached_length(request: Request) -> int:
    blocks = request.prompt.blocks
    # Without its messages a prompt's last breakpoint is unknown: the history usually has one.
    messages_unknown = request.partial and first_message(blocks) == len(blocks)
    if request.caches_to_end or messages_unknown:
        return len(blocks)
    return _last_breakpoint(blocks) or len(blocks)


def repeated_length(before: Request, after: Request) -> int:
    """How many blocks of `after` stand ahead of the reply to `before` and of the new turn."""
    blocks, known = after.prompt.blocks, {block.text for block in before.prompt.blocks}
    first, reply = first_message(blocks), newest_turn(after)
    end = len(blocks)
    while end > reply and blocks[end - 1].text not in known:
        end -= 1
    turn = reply
    while reply > first and blocks[reply - 1].role == "assistant":
        reply -= 1
    is_new_reply = len(blocks) > len(before.prompt.blocks) or any(
        block.text not in known for block in blocks[reply:turn]
    )
    return reply if reply < turn and is_new_reply else end


def newest_turn(request: Request) -> int:
    """Return the index at which the new blocks begin: after the model's last reply."""
    blocks = request.prompt.blocks
    first, start = first_message(blocks), len(blocks)
    if not request.partial:
        # A request that ends on the assistant has a prefill, which belongs to the new turn.
        while start > first and blocks[start - 1].role == "assistant":
            start -= 1
    turn_end = start
    while start > first and blocks[start - 1].role != "assistant":
        start -= 1
    if start == first and not request.continues:
        # A breakpoint between an opening document and its question says that the first is shared.
        return max(first, _last_breakpoint(blocks[: max(turn_end - 1, 0)]))
    return start
