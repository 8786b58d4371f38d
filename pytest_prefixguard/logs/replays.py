"""What a log would have cost with a one-hour lifetime and with better breakpoints.

Each agent is judged by itself, over all of its requests, so the dearer writes count too. A replay
only adds to what the provider reported: it is credited with the tokens that it reads beyond both
the report and a replay of the traffic as it was sent.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_prefixguard.cache.judge import COLLAPSE
from pytest_prefixguard.cache.replay import breakpoints_of, lifetime_at
from pytest_prefixguard.cost.prices import HOUR_PREMIUM, Price
from pytest_prefixguard.logs.conversations import Conversation
from pytest_prefixguard.logs.entry import Entry
from pytest_prefixguard.logs.policy_caches import HOUR, POLICIES, Added, Policy, PolicyCaches
from pytest_prefixguard.logs.rows import Row, Saving
from pytest_prefixguard.prefix import Cause
from pytest_prefixguard.providers import Request, Usage
from pytest_prefixguard.providers.cache_rules import rules_for
from pytest_prefixguard.providers.contents import first_message

_USUAL_PRICE = Price(1, 5, 0.1, 1.25, HOUR_PREMIUM)  # to rank the policies of an unpriced model
_MENDABLE = (Cause.EXPIRED, Cause.BREAKPOINT, Cause.NOT_SHARED)
_MENDED = 0.8  # of a miss's tokens; below this share it stays with the fix for its cause
_LEAST_GAIN = 1024  # tokens, for a request that has no miss
_MATERIAL = 0.05  # of an agent's input cost, or of the saving of a simpler policy
_EDGE = 48  # characters at either end of a prompt
_MOST_LANDMARKS = 100_000

_BREAKPOINTS = {
    Added.SHARED: "set a breakpoint on the last block that the requests share",
    Added.ALL: (
        "set breakpoints behind the tools and the system prompt, behind what first requests "
        "share, and on the newest block of each call"
    ),
}
_NO_LONGER = "keep the lifetime: a replay shows that a longer one would not pay for its writes"
_TOO_LONG = "nothing in your code: the pause outlasts the longest lifetime"
_OTHER_CACHE = "if such pauses are common, see whether the provider keeps entries longer on request"


@dataclass(eq=False)
class _Agent:
    """The requests to one model with one prompt, or with versions of it."""

    usd: float = 0
    is_priced: bool = True
    saved: list[float] = field(default_factory=lambda: [0.0] * len(POLICIES))
    """Dollars under each policy."""
    gains: list[tuple[int, list[int]]] = field(default_factory=list)
    """Rows, with the further tokens that they read under each policy."""


class Replays:
    def __init__(self) -> None:
        self._caches = PolicyCaches()
        self._agents: list[_Agent] = []
        self._by_landmark: dict[tuple[str, int], _Agent] = {}
        self._known: dict[tuple[Conversation, str], tuple[_Agent, int]] = {}
        self._expired: dict[int, str] = {}

    def add(
        self,
        row: Row,
        entry: Entry,
        conversation: Conversation,
        keys: Sequence[int],
        now: float,
        price: Price | None,
    ) -> None:
        """Call it before the conversation moves on to this request. `keys` are its blocks'."""
        request = entry.request
        if not rules_for(request.api if request else "", entry.model).needs_breakpoint:
            if row.cause == Cause.EXPIRED:
                self._expired[row.index] = _OTHER_CACHE
            return
        is_within_hour = conversation.latest_time is None or now - conversation.latest_time <= HOUR
        if row.cause == Cause.EXPIRED:
            self._expired[row.index] = _NO_LONGER if is_within_hour else _TOO_LONG
        if entry.in_batch or (request and not request.prompt.tokens):
            return  # the order in which a batch runs is not known
        is_news = False
        if (conversation, entry.model) not in self._known:
            shared, is_news = (
                self._caches.find_shared(request, keys, now) if request else (0, False)
            )
            self._known[conversation, entry.model] = self._agent_of(entry), shared
        agent, shared = self._known[conversation, entry.model]
        agent.is_priced &= price is not None
        rates = price or _USUAL_PRICE
        if rates.write_1h == rates.write:  # some price lists lack it, but it is never free
            rates = rates._replace(write_1h=max(rates.write, HOUR_PREMIUM * rates.input))
        if request and not request.continues:
            gains, cached = self._replay(row, entry, request, keys, now, min(shared, len(keys)))
            if is_news and max(breakpoints_of(request), default=0) < shared - 1:
                _charge_earlier_write(agent, request, shared, rates)
        else:
            gain = row.wasted_tokens * (row.cause == Cause.EXPIRED and is_within_hour)
            gains = [gain * policy.for_an_hour for policy in POLICIES]
            cached = [row.usage.read + row.usage.written] * len(POLICIES)
        asks_hour = bool(request and lifetime_at(request, len(keys) - 1) >= HOUR)
        _account(agent, row, [_credit(row, gain) for gain in gains], cached, rates, asks_hour)

    def _replay(
        self, row: Row, entry: Entry, request: Request, keys: Sequence[int], now: float, shared: int
    ) -> tuple[list[int], list[int]]:
        """For each policy, the further tokens that are read, and all those that are cached."""
        usage, running = row.usage, request.prompt.running_tokens
        scale = usage.input_tokens / running[-1]
        minimum = max(rules_for(request.api, request.model).minimum_tokens, 1)
        is_cached = not row.estimated and usage.read + usage.written > 0
        # A gateway may add breakpoints that the log does not show.
        is_hidden = (is_cached or not entry.shows_breakpoints) and not breakpoints_of(request)
        reaches = self._caches.send(
            request,
            keys,
            now,
            shared=shared,
            shortest=bisect_left(running, minimum / (scale or 1)),
            hides_breakpoints=is_hidden,
        )

        def tokens(blocks: int) -> int:
            return round(running[blocks - 1] * scale) if blocks else 0

        as_sent, expected = reaches[0], tokens(reaches[0].read)
        # Some formats do not count writes, which are paid all the same.
        cached = usage.read + usage.written if usage.written else tokens(as_sent.cached)
        read = max(usage.read, expected)
        is_provider_miss = usage.read < COLLAPSE * expected
        return (
            [0 if is_provider_miss else max(tokens(each.read) - read, 0) for each in reaches],
            [tokens(each.cached) if each.cached > as_sent.cached else cached for each in reaches],
        )

    def _agent_of(self, entry: Entry) -> _Agent:
        """Find the request's agent.

        A prompt is known by its start, its end or its longest line, since any may vary.
        """
        blocks = entry.request.prompt.blocks if entry.request else ()
        text = max((b.text for b in blocks[: first_message(blocks)]), key=len, default="")
        pieces = text[:_EDGE], text[-_EDGE:], max(text.split("\n"), key=len)
        landmarks = [(entry.model, hash(piece)) for piece in pieces]
        agent = next(filter(None, map(self._by_landmark.get, landmarks)), None)
        if agent is None:
            self._agents.append(agent := _Agent())
        if len(self._by_landmark) > _MOST_LANDMARKS:
            self._by_landmark.clear()
        self._by_landmark.update(dict.fromkeys(landmarks, agent))
        return agent

    def annotate(self, rows: list[Row]) -> None:
        """Give the rows their part of each saving, and advise on pauses as the replay shows."""
        advice = self._expired
        for agent in self._agents:
            if not (number := _best_policy(agent, rows)):
                continue
            policy, net = POLICIES[number], agent.saved[number]
            gains = {index: each[number] for index, each in agent.gains if each[number]}
            name, text, total = _name(policy), _advice(policy), sum(gains.values())
            cause = _cause(policy, [rows[index] for index in gains])
            for index, gain in gains.items():
                usd = net * gain / total if agent.is_priced else None
                rows[index] = rows[index]._replace(saving=Saving(name, cause, text, gain, usd))
                if index in advice:
                    advice[index] = text
        for index, text in advice.items():
            if miss := rows[index].miss:
                rows[index] = rows[index]._replace(miss=miss._replace(advice=text))


def _credit(row: Row, gain: int) -> int:
    """Return the tokens of a replay's gain that count for this row.

    A miss belongs to one fix, so a replay gets nothing for one that it does not mend.
    """
    if not (row.miss or row.wasted_tokens):
        return gain if gain >= _LEAST_GAIN else 0
    return gain if row.cause in _MENDABLE and gain >= _MENDED * row.wasted_tokens else 0


def _account(
    agent: _Agent, row: Row, gains: list[int], cached: list[int], price: Price, asks_hour: bool
) -> None:
    usage, costs = row.usage, []
    for policy, gain, end in zip(POLICIES, gains, cached, strict=True):
        read = usage.read + gain
        written = max(end - read, 0)
        hourly = written if policy.for_an_hour or asks_hour else max(usage.written_1h - gain, 0)
        costs.append(price.of_input(Usage(usage.input_tokens, read, written, 0, hourly)))
    agent.usd += costs[0]
    agent.saved = [saved + costs[0] - cost for saved, cost in zip(agent.saved, costs, strict=True)]
    if any(gains):
        agent.gains.append((row.index, gains))


def _charge_earlier_write(agent: _Agent, request: Request, shared: int, price: Price) -> None:
    """The request that first sent the shared messages would have had to write them."""
    blocks = request.prompt.blocks
    tokens = sum(block.tokens for block in blocks[first_message(blocks) : shared])
    for number, policy in enumerate(POLICIES):
        if policy.added == Added.SHARED:
            rate = price.write_1h if policy.for_an_hour else price.write
            agent.saved[number] -= tokens * (rate - price.input) / 1e6


def _best_policy(agent: _Agent, rows: Sequence[Row]) -> int:
    """Return the best policy's number, or 0 if no change is worth making."""
    best = 0
    for number, saved in enumerate(agent.saved):
        mended = [rows[index] for index, gains in agent.gains if gains[number]]
        is_worth_it = any(row.miss for row in mended) or saved >= _MATERIAL * agent.usd
        if mended and is_worth_it and saved > (1 + _MATERIAL) * agent.saved[best]:
            best = number
    return best


def _cause(policy: Policy, rows: Sequence[Row]) -> str:
    causes = Counter(row.cause for row in rows if row.miss and row.cause)
    usual = Cause.BREAKPOINT if policy.added else Cause.EXPIRED
    return causes.most_common(1)[0][0] if causes else usual


def _name(policy: Policy) -> str:
    return "+".join(["breakpoints"] * bool(policy.added) + ["1h"] * policy.for_an_hour)


def _advice(policy: Policy) -> str:
    change = _BREAKPOINTS.get(policy.added, "")
    if policy.for_an_hour:
        change = f"{change}, with ttl 1h" if change else "give this agent's breakpoints ttl 1h"
    return f"{change}; the saving is from a replay, less the added cost of writes"
