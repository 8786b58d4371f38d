"""What the user says in a fake conversation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import system_of, tools_of

_TOPICS = (
    "I was charged twice last month, and the invoice shows a different amount",
    "the weather looks bad for the trip on Friday, so the plan may have to change",
    "a test fails with an error in the database code since the last change to that file",
    "my name is Sam, I prefer short answers, and you may remember that",
    "the delivery is late and I need to know where my order is",
    "write a draft of an email to the team about the meeting next week",
    "search for recent news on this, and compare what two sources say",
    "I would like a recipe for dinner with what is left in the garden",
    "work out the total cost, and put the figures in a table",
    "I cannot log in to my account, and it is getting urgent",
    "explain how this works to someone who is new to it",
)
_OPENINGS = ("It concerns", "Please think of", "Tell me about", "What do you know of", "See also")
# An agent may take these for a command.
_COMMANDS = {
    "exit",
    "quit",
    "stop",
    "clear",
    "reset",
    "forget",
    "cancel",
    "abort",
    "goodbye",
    "undo",
}
_MOST_WORDS = 600


@dataclass
class UserTurns:
    given: Sequence[str] = ()
    """The user's own turns, from `say=`."""
    words: list[str] = field(default_factory=list)
    """From the agent's own prompt and tools, so that its retrieval and tool routing respond."""

    def learn_from(self, request: Request) -> None:
        """Collect words from the agent's prompt.

        Only the first request counts, so that each conversation of a check is the same.
        """
        if self.words:
            return
        tools = tools_of(request)
        descriptions = (re.findall(r'"description":"([^"]*)', tool.text) for tool in tools.values())
        prose = " ".join(
            [system_of(request), *(text for each in descriptions for text in each[:1])]
        )
        found = [*tools, *re.findall(r"\b[^\W\d_]{4,24}\b", prose.lower())]
        self.words = [word for word in dict.fromkeys(found) if word not in _COMMANDS][:_MOST_WORDS]
        Random(0).shuffle(self.words)

    def text(self, number: int) -> str:
        if self.given:
            return self.given[(number - 1) % len(self.given)]
        if number == 1:  # the agent's prompt is not known yet
            return "Question 1: please look into case 1."
        random, text = Random(number), f"Question {number}: {_TOPICS[number % len(_TOPICS)]}."
        # Of each three turns, one takes no words, one a share and one two shares. Thirty use all.
        share, shares = max(1, -(-len(self.words) // 29)), number % 3
        start = (number // 3 * 3 + max(shares - 1, 0) - 1) * share
        positions = range(start, start + shares * share) if self.words else ()
        chosen = [self.words[position % len(self.words)] for position in positions]
        return f"{text} {random.choice(_OPENINGS)} {', '.join(chosen)}." if chosen else text
