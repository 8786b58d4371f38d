"""A conversation between the user's agent and the fake provider."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from os import urandom  # bound before it is watched, since this draw is ours
from typing import NamedTuple, Self
from uuid import UUID

from pytest_prefixguard import terms
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.fake_provider import (
    MOST_REQUESTS_IN_A_TURN,
    NONCE,
    Calls,
    Exchange,
    FakeProvider,
)
from pytest_prefixguard.capture.predecessors import Turn, link_requests
from pytest_prefixguard.config import unknown
from pytest_prefixguard.mutations import task_order
from pytest_prefixguard.mutations.reads import find_sender
from pytest_prefixguard.prefix import Block
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.contents import messages_of, tools_of
from pytest_prefixguard.providers.reasoning import Reasoning
from pytest_prefixguard.trials.agent import Agent, Invoke, NoConversation, takes_session_id
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.user_turns import UserTurns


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
    has_session_id: bool = field(default=False, repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)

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

    make_agent: Callable[..., object]
    invoke: Invoke
    turns: int
    calls: Calls
    explore: int
    options: Options
    user: UserTurns


class Paused(NamedTuple):
    """The state of a paused conversation, from which another process can resume it."""

    session_id: str
    turns_taken: int
    turns: list[Turn]
    exchanges: list[Exchange]
    stored: dict[str, tuple[Block, ...]]
    words: list[str]


class LiveConversation:
    """A new agent, whose requests from any thread go to the fake provider until the end."""

    def __init__(
        self, plan: Plan, *, resumes: Paused | None = None, reply_share: float = 0
    ) -> None:
        self._plan = plan
        provider = FakeProvider(plan.options.replies, reply_share, task_order.on_parallel_calls)
        self._capture = Capture(
            Mode.FAKE, True, provider, subprocesses=True, find_sender=find_sender
        )
        self.session_id = resumes.session_id if resumes else _new_session_id()
        self.turns_taken = resumes.turns_taken if resumes else 0
        self._agent = Agent(plan.make_agent, plan.invoke, self.session_id)
        self._turns: list[Turn] = list(resumes.turns) if resumes else []
        """Those that sent a request. One of the user's own may be a command that sends none."""
        self._resumed_at = len(resumes.exchanges) if resumes else None
        if resumes:
            provider.carry_on_from(resumes.exchanges, resumes.stored)
            plan.user.words = resumes.words

    async def __aenter__(self) -> Self:
        self._capture.__enter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        __tracebackhide__ = True
        try:
            self._capture.provider.begin_turn(())
            await self._agent.close()
        finally:
            self._capture.__exit__()
            task_order.on_parallel_calls(False)

    @property
    def send(self) -> object:
        return self._agent.send

    def requests_sent(self) -> int:
        return len(self._capture.provider.exchanges)

    def has_asked(self) -> bool:
        """Whether any turn has sent a request. Making the agent may send some too."""
        return bool(self._turns)

    async def turn(
        self, calls: Calls | None = None, *, at_once: bool = True, padding: str = ""
    ) -> None:
        __tracebackhide__ = True
        if self._agent.send is None:
            await self._agent.start()
        self.turns_taken = number = self.turns_taken + 1
        provider, user = self._capture.provider, self._plan.user
        text, start = user.text(number), len(provider.exchanges)
        # One of the user's own turns may be a command, which more text would spoil.
        said = f"{text} {padding}" if padding and not text.startswith("/") else text
        provider.begin_turn(self._plan.calls if calls is None else calls, at_once=at_once)
        try:
            await self._drain(await self._plan.invoke(self._agent.send, said))
        except Exception as error:
            self._refuse_trouble(number)
            error.add_note(f"The agent raised this in turn {number}, against the fake provider.")
            raise
        self._refuse_trouble(number)
        if len(provider.exchanges) > start:
            self._turns.append(Turn(text, range(start, len(provider.exchanges)), number))
            user.learn_from(self.largest_request())
            self._refuse_carried_history()
        elif not user.given:
            raise NoConversation(f"turn {number} {self._capture.sent_nothing()}")

    def largest_request(self) -> Request:
        """Return the latest turn's largest request: the agent's own, or a summary call."""
        turn, exchanges = self._turns[-1], self._capture.provider.exchanges
        requests = [exchanges[index].request for index in turn.requests]
        asking = [each for each in requests if any(turn.text in b.text for b in each.prompt.blocks)]
        return max(asking or requests, key=lambda request: request.prompt.tokens)

    def _refuse_carried_history(self) -> None:
        first = self._capture.provider.exchanges[0].request
        replies = (block for block in messages_of(first) if block.role == "assistant")
        if len(self._turns) == 1 and any(NONCE.search(block.text) for block in replies):
            raise NoConversation(
                "a new agent starts with the history of an earlier conversation; give make_agent "
                "a parameter session_id and store each conversation under it, or start it empty"
            )

    def paused(self) -> Paused:
        provider, words = self._capture.provider, self._plan.user.words
        return Paused(
            self.session_id,
            self.turns_taken,
            self._turns,
            provider.exchanges,
            provider.stored,
            words,
        )

    async def _drain(self, answer: object) -> None:
        """Consume the answer, since a streaming agent does its work only as that is read."""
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
            how = (
                ", give it with --call; if it never stops at the end of its input, give it --say"
                if terms.IS_COMMAND
                else " or for certain words, give them with call= or replies="
            )
            raise NoConversation(
                f"turn {number} did not end in {MOST_REQUESTS_IN_A_TURN} requests; if the agent "
                f"waits for a tool call{how}"
            )

    def refuse_unoffered_calls(self) -> None:
        exchanges = self._capture.provider.exchanges
        called = {name for exchange in exchanges for name, _ in exchange.reply.calls}
        for name in (name for name, _ in self._plan.calls if name not in called):
            offered = {tool for exchange in exchanges for tool in tools_of(exchange.request)}
            if name not in offered:
                why = unknown("tool", name, offered) if offered else "the agent offers no tools"
                option = terms.option("call")
                raise NoConversation(f"{option} names {name!r}, which was never called: {why}")

    def conversation(self) -> Conversation:
        if not self._turns:
            raise NoConversation(f"each turn {self._capture.sent_nothing()}")
        exchanges = self._capture.provider.exchanges[: self._turns[-1].requests.stop]
        predecessors, main = link_requests(exchanges, self._turns)
        turn_of = [0] * len(exchanges)  # what the agent sends as it is made is in no turn
        for turn in self._turns:
            turn_of[turn.requests.start :] = [turn.number] * (len(exchanges) - turn.requests.start)
        return Conversation(
            tuple(exchange.request for exchange in exchanges),
            tuple(exchange.usage for exchange in exchanges),
            tuple(turn_of),
            tuple(predecessors),
            tuple(main),
            tuple(exchange.reasoning for exchange in exchanges),
            next((index for index in main if index >= (self._resumed_at or len(exchanges))), None),
            takes_session_id(self._plan.make_agent),
            tuple(dict.fromkeys(self._capture.warnings)),
        )


def _new_session_id() -> str:
    """Make an id that is new in every process and run, as the agent's store may outlive both."""
    return str(UUID(bytes=urandom(16), version=4))


async def converse(plan: Plan, turns: int) -> Conversation:
    __tracebackhide__ = True
    async with LiveConversation(plan) as live:
        while live.turns_taken < turns or (not live.has_asked() and live.turns_taken < plan.turns):
            await live.turn()
        if turns == plan.turns:
            live.refuse_unoffered_calls()
        return live.conversation()


async def _read_all(pieces: AsyncIterator[object]) -> Sequence[object]:
    return [piece async for piece in pieces]
