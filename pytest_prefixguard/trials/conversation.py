"""A conversation between the user's agent and the fake provider."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import MOST_REQUESTS_IN_A_TURN, Calls, FakeProvider
from pytest_prefixguard.capture.lineage import Turn, lineage_of
from pytest_prefixguard.config import unknown
from pytest_prefixguard.mutations.reads import find_sender
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import tools_of
from pytest_prefixguard.providers.reasoning import Reasoning
from pytest_prefixguard.trials.options import Options

Invoke = Callable[..., Awaitable[Any]]
"""Calls a function of the user's, sync or async, with the given arguments."""


class NoConversation(Exception):
    """The agent gave nothing that could be judged. The message is written for the user."""


@dataclass(frozen=True)
class Conversation:
    """What an agent sent. Token counts are estimates, from a replay of the provider's cache."""

    sent: tuple[Request, ...] = field(repr=False)
    """Every request, those of sub-agents and side calls included."""
    usage: tuple[Usage, ...] = field(repr=False)
    turn_of: tuple[int, ...] = field(repr=False)
    predecessors: tuple[int | None, ...] = field(repr=False)
    main: tuple[int, ...] = field(repr=False)
    reasoning: tuple[Reasoning, ...] = field(default=(), repr=False)
    resumed_at: int | None = field(default=None, repr=False)

    @property
    def requests(self) -> list[Request]:
        """The requests of the conversation itself."""
        return [self.sent[index] for index in self.main]

    @property
    def tokens_per_turn(self) -> list[int]:
        """The input tokens of each turn's last request."""
        return list({self.turn_of[i]: self.usage[i].input_tokens for i in self.main}.values())

    @property
    def hit_rate(self) -> float:
        """The share of all requests' input tokens that would be read from the cache."""
        total = sum(usage.input_tokens for usage in self.usage)
        return sum(usage.read for usage in self.usage) / max(total, 1)

    def __repr__(self) -> str:
        size = f"{len(self.tokens_per_turn)} turns, {len(self.main)} requests"
        return f"<Conversation: {size}, hit rate {self.hit_rate:.1%}>"


class Plan(NamedTuple):
    """What `assert_append_only` was asked to do."""

    make_agent: Callable[[], object]
    invoke: Invoke
    turns: int
    calls: Calls
    explore: int
    options: Options


class LiveConversation:
    """A new agent, whose requests from any thread go to the fake provider until the end."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._capture = Capture(
            Mode.FAKE,
            True,
            FakeProvider(plan.options.replies),
            subprocesses=True,
            find_sender=find_sender,
        )
        self._send: object = None
        self._turns: list[Turn] = []

    def __enter__(self) -> Self:
        self._capture.__enter__()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._capture.__exit__()

    def requests_sent(self) -> int:
        return len(self._capture.requests)

    async def _start(self) -> None:
        __tracebackhide__ = True
        self._send = send = await self._plan.invoke(self._plan.make_agent)
        if not callable(send) or inspect.isclass(send):
            raise NoConversation(
                "make_agent() must return a function that takes the user's text, and returned "
                f"{type(send).__name__}; return a method such as `agent.send`"
            )

    async def turn(self, calls: Calls | None = None, *, at_once: bool = True) -> None:
        __tracebackhide__ = True
        if not self._turns:
            await self._start()
        provider, number = self._capture.provider, len(self._turns) + 1
        text, start = f"Question {number}: please look into case {number}.", len(provider.exchanges)
        provider.begin_turn(self._plan.calls if calls is None else calls, at_once=at_once)
        try:
            await self._drain(await self._plan.invoke(self._send, text))
        except Exception as error:
            self._refuse_trouble(number)
            error.add_note(f"The agent raised this in turn {number}, against the fake provider.")
            raise
        self._refuse_trouble(number)
        if len(provider.exchanges) == start:
            raise NoConversation(f"turn {number} {self._capture.sent_nothing()}")
        self._turns.append(Turn(text, range(start, len(provider.exchanges))))

    async def _drain(self, answer: object) -> None:
        """A streaming agent does its work only as its answer is read."""
        if isinstance(answer, Iterator):
            await self._plan.invoke(list, answer)
        elif isinstance(answer, AsyncIterator):
            await self._plan.invoke(_read_all, answer)

    def _refuse_trouble(self, number: int) -> None:
        capture, provider = self._capture, self._capture.provider
        if provider.script_error:
            raise provider.script_error
        if capture.unreadable:
            raise NoConversation(f"a model request could not be read: {capture.unreadable[0]}")
        if provider.is_exhausted:
            raise NoConversation(
                f"turn {number} did not end in {MOST_REQUESTS_IN_A_TURN} requests; if the agent "
                "waits for a tool call or for certain words, give them with call= or replies="
            )

    def refuse_unoffered_calls(self) -> None:
        exchanges = self._capture.provider.exchanges
        called = {name for exchange in exchanges for name, _ in exchange.reply.calls}
        for name in (name for name, _ in self._plan.calls if name not in called):
            offered = {tool for exchange in exchanges for tool in tools_of(exchange.request)}
            if name not in offered:
                why = unknown("tool", name, offered) if offered else "the agent offers no tools"
                raise NoConversation(f"call= names {name!r}, which was never called: {why}")

    def conversation(self) -> Conversation:
        exchanges = self._capture.provider.exchanges[: self._turns[-1].requests.stop]
        predecessors, main = lineage_of(exchanges, self._turns)
        turn_of = [0] * len(exchanges)  # what the agent sends as it is made is in no turn
        for number, turn in enumerate(self._turns, 1):
            turn_of[turn.requests.start :] = [number] * (len(exchanges) - turn.requests.start)
        sent, usage = (tuple(e.request for e in exchanges), tuple(e.usage for e in exchanges))
        return Conversation(
            sent,
            usage,
            tuple(turn_of),
            tuple(predecessors),
            tuple(main),
            tuple(exchange.reasoning for exchange in exchanges),
        )


async def converse(plan: Plan, turns: int) -> Conversation:
    __tracebackhide__ = True
    with LiveConversation(plan) as talk:
        for _ in range(turns):
            await talk.turn()
        if turns == plan.turns:
            talk.refuse_unoffered_calls()
        return talk.conversation()


async def _read_all(pieces: AsyncIterator[object]) -> Sequence[object]:
    return [piece async for piece in pieces]
