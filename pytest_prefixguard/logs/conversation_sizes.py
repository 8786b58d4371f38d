"""A log's conversations as the editing simulation needs them: what each request adds."""

from collections.abc import Callable, Iterable

from pytest_prefixguard.cache.views import newest_turn
from pytest_prefixguard.cost.editing import Conversation, Message
from pytest_prefixguard.cost.tariff import Tariff
from pytest_prefixguard.logs.conversations import Conversations
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.providers.contents import first_message, is_result


def conversations_in(
    entries: Iterable[Entry], tariff_of: Callable[[Entry], Tariff]
) -> list[Conversation]:
    """Return the log's conversations, each priced as its first request is."""
    conversations, turns, found = Conversations(), dict[int, list[list[Message]]](), []
    for entry in (entry for entry in entries if entry.request and not entry.failed):
        number = conversations.of(entry).number
        assert entry.request
        blocks = entry.request.prompt.blocks
        start = first_message(blocks)
        if number in turns:  # from the model's last reply on, whatever the agent did to the rest
            start, first = newest_turn(entry.request), start
            while start > first and blocks[start - 1].role == "assistant":
                start -= 1
        else:
            head = sum(block.tokens for block in blocks[:start])
            output = entry.usage.output_tokens if entry.usage else 0
            found.append(Conversation(head, turns.setdefault(number, []), output, tariff_of(entry)))
        turns[number].append([Message(block.tokens, is_result(block)) for block in blocks[start:]])
    return found
