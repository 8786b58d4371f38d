"""The fake provider, which answers in this process. It calls no tool that the user did not name."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pytest_prefixguard.cache.replay import CacheReplay
from pytest_prefixguard.capture import wire
from pytest_prefixguard.prefix import Block, Prefix
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.providers import PROVIDERS, Reply, Request, Usage
from pytest_prefixguard.providers.base import Json
from pytest_prefixguard.providers.contents import (
    first_message,
    messages_of,
    schema_of,
    system_of,
    tools_of,
)
from pytest_prefixguard.providers.fake_text import example_of, filler, reply_text
from pytest_prefixguard.providers.reasoning import Reasoning, reasoning_in

Script = Sequence[str | Reply | None] | Callable[[Request], str | Reply | None]
Calls = Sequence[tuple[str, Json | None]]
"""Tools by name, each with its arguments, or None for those to be made from its schema."""

NONCE = re.compile(r"(?:Fake reply |fake_)(\d+)")
MOST_REQUESTS_IN_A_TURN = 100

# Frameworks' own tools for ending a turn, known by their descriptions since they run no user code.
_ENDS_A_TURN = (
    "Provides a final answer to the given problem",
    "The final response which ends this conversation",
)
# A summary call keeps the tools and `tool_choice` for the cache's sake, and so must ask in words.
_FORBIDS_CALLS = re.compile(
    r"\b(?:(?:call|use) no|(?:do not|don't|never) (?:call|use)(?: any)?) tools?(?:[.!]|$)", re.I
)
# Frameworks that read the end of a turn from text: what their prompts say, and what they want.
_TEXT_ENDINGS = {
    "final_answer(": '<code>\nfinal_answer("{}")\n</code>',
    "Final Answer:": "Thought: I know the answer.\nFinal Answer: {}",
}


@dataclass(frozen=True)
class Exchange:
    request: Request
    """The request, with the history that a server would have stored for it."""
    reply: Reply
    usage: Usage
    reasoning: Reasoning = ()


@dataclass(eq=False)
class FakeProvider:
    script: Script = ()
    reply_share: float = 0
    """The length of each generated reply, as a share of the request that it answers."""
    on_parallel_calls: Callable[[bool], None] = lambda are_running: None
    """Called after each request, with whether the reply calls several tools at once."""
    exchanges: list[Exchange] = field(default_factory=list, init=False)
    script_error: Exception | None = field(default=None, init=False)
    _pending: list[tuple[str, Json | None]] = field(default_factory=list, init=False)
    _at_once: bool = field(default=True, init=False)
    _allowance: float = field(default=float("inf"), init=False)
    _cache: CacheReplay = field(default_factory=CacheReplay, init=False)
    stored: dict[str, tuple[Block, ...]] = field(default_factory=dict, init=False)
    """The histories that the server keeps, by their ids."""
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def begin_turn(self, calls: Calls, *, at_once: bool = True) -> None:
        """Make each of these calls in the first request that offers its tool."""
        self._pending, self._at_once, self._allowance = (
            list(calls),
            at_once,
            MOST_REQUESTS_IN_A_TURN,
        )

    @property
    def is_exhausted(self) -> bool:
        return self._allowance < 0

    def answer(self, request: Request, path: str) -> wire.Answer:
        with self._lock:
            self._allowance -= 1
            if self.is_exhausted:
                return wire.refusal(f"one turn sent over {MOST_REQUESTS_IN_A_TURN} requests")
            number = len(self.exchanges) + 1
            whole = self._with_held_history(request)
            try:
                reply = self._scripted(whole, number) or self._improvised(whole, number)
            except Exception as error:  # the agent might retry or swallow it
                self.script_error = self.script_error or error
                return wire.refusal(f"the function given as replies= raised {error!r}")
            if reply.status == 200:
                answer = wire.encoded(self._responded(request, whole, reply), request, path)
            else:
                self.exchanges.append(Exchange(whole, reply, Usage(0)))
                message = reply.text or f"The fake provider was told to fail with {reply.status}."
                answer = wire.error(request, reply.status, message, path)
        self.on_parallel_calls(len(reply.calls) > 1)
        given = ((name.lower(), str(value)) for name, value in reply.headers.items())
        return answer._replace(extra_headers=(*answer.extra_headers, *given))

    def carry_on_from(
        self, exchanges: Sequence[Exchange], stored: dict[str, tuple[Block, ...]]
    ) -> None:
        """Take over from the provider of another process."""
        self.exchanges, self.stored = list(exchanges), dict(stored)
        for exchange in exchanges:
            self._cache.send(exchange.request)

    def _responded(self, request: Request, whole: Request, reply: Reply) -> Json:
        said = len(reply.text + reply.reasoning + str(reply.calls)) // BYTES_PER_TOKEN + 1
        usage = self._cache.send(whole)._replace(output_tokens=said)
        response = PROVIDERS[request.api].respond(whole, reply, len(self.exchanges) + 1, usage)
        reasoning = reasoning_in(response) if reply.reasoning else ()
        self.exchanges.append(Exchange(whole, reply, usage, reasoning))
        self._hold(request, whole, response)
        return response

    def _with_held_history(self, request: Request) -> Request:
        if not request.continues:
            return request
        blocks = request.prompt.blocks
        start, stored = first_message(blocks), self.stored.get(request.continues, ())
        if not request.inherits_head:
            stored = (*blocks[:start], *stored[first_message(stored) :])
        return replace(
            request, prompt=Prefix((*stored, *blocks[start:])), continues=None, inherits_head=False
        )

    def _hold(self, request: Request, whole: Request, response: Json) -> None:
        provider = PROVIDERS[request.api]
        if (body := provider.as_history(response)) is None:
            return
        history = (*whole.prompt.blocks, *messages_of(provider.read(body, request.model)))
        self.stored[response["id"]] = history
        if request.continues and not NONCE.search(request.continues):  # a conversation's own id
            self.stored[request.continues] = history

    def _scripted(self, request: Request, number: int) -> Reply | None:
        script = self.script
        line = script(request) if callable(script) else next(iter(script[number - 1 :]), None)
        if not isinstance(line, str | Reply | None):
            raise TypeError(f"a reply is a string, a Reply or None, not {type(line).__name__}")
        if isinstance(line, Reply) and line.status == 200 and not (line.text or line.calls):
            # It gives only headers or an early stop, so the rest is left to us.
            is_empty_on_purpose = not (line.stop or line.headers)
            return (
                line
                if is_empty_on_purpose
                else replace(
                    self._improvised(request, number), stop=line.stop, headers=line.headers
                )
            )
        return Reply(line) if isinstance(line, str) else line

    def _improvised(self, request: Request, number: int) -> Reply:
        text = f"Fake reply {number}."
        reasoning = f"Fake reasoning {number}." * request.reasons
        tools = tools_of(request) if request.may_call else {}
        offered = [call for call in self._pending if call[0] in tools]
        due = [] if offered and _forbids_calls(request) else offered[: None if self._at_once else 1]
        for call in due:
            self._pending.remove(call)
        endings = (
            n for n, tool in tools.items() if any(words in tool.text for words in _ENDS_A_TURN)
        )
        if not due and (ending := next(endings, None)):
            due = [(ending, None)]
        if due:
            calls = [
                (name, example_of(schema_of(tools[name]), text) if given is None else given)
                for name, given in due
            ]
            return Reply(calls=calls, reasoning=reasoning)
        system = "" if tools else system_of(request)
        form = next((form for words, form in _TEXT_ENDINGS.items() if words in system), "{}")
        if self.reply_share and request.output is None:
            text += " " + filler(round(self.reply_share * request.prompt.tokens), seed=number)
        return Reply(form.format(reply_text(request, text)), reasoning=reasoning)


def _forbids_calls(request: Request) -> bool:
    return any(_FORBIDS_CALLS.search(block.text) for block in messages_of(request)[-1:])
