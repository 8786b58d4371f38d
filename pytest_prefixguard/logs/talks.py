"""A log's conversations as the editing simulation needs them: what each request adds."""

from collections.abc import Iterable

from pytest_prefixguard.cache.views import newest_turn
from pytest_prefixguard.cost.editing import Message, Talk
from pytest_prefixguard.logs.conversations import Conversations
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.providers.contents import first_message, is_result


def talks_in(entries: Iterable[Entry]) -> list[Talk]:
    conversations, turns, talks = Conversations(), dict[int, list[list[Message]]](), []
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
            output = entry.usage.output_tokens if entry.usage else 0
            talks.append(
                Talk(sum(b.tokens for b in blocks[:start]), turns.setdefault(number, []), output)
            )
        turns[number].append([Message(block.tokens, is_result(block)) for block in blocks[start:]])
    return talks
