"""An agent for each way of breaking a conversation's cache, and for each harmless look-alike."""

import copy
import json
import subprocess
import time
import uuid
from datetime import date, datetime

import pytest
from loops import MARK, SCHEMA, SYSTEM, TOOLS, Chat, Claude, mark_last

CASES = {}


def case(*expected, turns=5, call=("wind",), **options):
    """With nothing expected it must pass; else the failure must have each of these texts."""

    def register(agent):
        CASES[agent.__name__] = agent, expected, {"turns": turns, "call": call, **options}
        return agent

    return register


@case("tools-changed", "turn 3", "sort the tools")
class ToolOrder(Claude):
    def tools(self):
        return TOOLS if self.turn < 3 else TOOLS[::-1]


@case("system-changed", "mutation  clock", "turn 2", "%H:%M", "newest user message")
class Clock(Claude):
    def system(self):
        return f"{SYSTEM} It is {datetime.now():%H:%M}."


@case("system-changed", "mutation  clock", "turn 2", "%H", stable_across="turns")
class ClockWithinTurns(Claude):
    def system(self):
        return f"{SYSTEM} It is {datetime.now():%H} o'clock."


@case("system-changed", "mutation  repeat", "uuid4()")
class RequestId(Claude):
    def system(self):
        return f"Trace {uuid.uuid4()}. {SYSTEM}"


@case("system-changed", "git-dirty", "check_output")
class GitStatusFromTheSecondTurn(Claude):
    def system(self):
        if self.turn == 1:
            return f"{SYSTEM} Changes: "
        return f"{SYSTEM} Changes: " + subprocess.check_output(["git", "status", "-s"], text=True)


@case("system-changed", "turn 2", "Hints left: 8", "append each update")
class Counter(Claude):
    def system(self):
        return f"Hints left: {10 - self.turn}. {SYSTEM}"


@case()
class AnotherPromptTakesOver(Claude):
    def system(self):
        return "Plan first." if self.turn < 4 else "Now act."


@case("tools-changed", "turn 2", "return live data")
class LiveToolText(Claude):
    def tools(self):
        return [{**TOOLS[0], "description": f"Free rooms: {9 - self.turn}"}]


@case("tools-changed", "turn 5", "keep the list of tools fixed")
class WrapUpWithoutTools(Claude):
    def tools(self):
        return TOOLS if self.turn < 5 else []


@case("history-rewritten", "last block that the next request sends again")
class BreakpointOnAHint(Claude):
    def messages(self):
        return mark_last([*self.history, {"role": "user", "content": "Hint: be brief."}])


@case("(breakpoint", "stays on messages[0]", "move the breakpoint")
class BreakpointOnTextOnly(Claude):
    def messages(self):
        last = max(i for i, m in enumerate(self.history) if isinstance(m["content"], str))
        return mark_last(self.history[: last + 1]) + self.history[last + 1 :]


@case("(breakpoint", "turn 3", "has no breakpoint")
class BreakpointLost(Claude):
    def messages(self):
        return mark_last(self.history) if self.turn < 3 else self.history


@case("(breakpoint", "5 breakpoints", "turn 5", call=())
class BreakpointsPileUp(Claude):
    def messages(self):
        self.history = mark_last(self.history)
        return self.history


@case("(breakpoint", "1h breakpoint")
class LongLifeAfterShort(Claude):
    def system(self):
        return [{"type": "text", "text": SYSTEM, "cache_control": MARK}]

    def messages(self):
        messages = mark_last(self.history)
        messages[-1]["content"][-1]["cache_control"] = {**MARK, "ttl": "1h"}
        return messages


@case(
    "history-rewritten",
    "turn 4",
    "[cleared]",
    "rare, large batches",
    'block["content"] = "[cleared]"',
)
class ClearsOnEachTurn(Claude):
    def between_turns(self):
        results = [block for block in self.results() if block["type"] == "tool_result"]
        for block in results[:-2]:
            block["content"] = "[cleared]"


CASES["ClearsTooLittle"] = (
    ClearsOnEachTurn,
    ("clear_at_least is 500",),
    {
        "turns": 5,
        "call": ["wind"],
        "clear_at_least": 500,
    },
)


@case("history-rewritten", "turn 2", "do not parse and dump")
class ArgumentsRespaced(Chat):
    def between_turns(self):
        for call in (c for message in self.history for c in message.get("tool_calls", ())):
            call["function"]["arguments"] = json.dumps(json.loads(call["function"]["arguments"]))


@case("history-rewritten", "order of the calls", call=("wind", "rain"))
class ResultsReordered(Claude):
    def between_turns(self):
        if self.history:
            self.history[-2]["content"].reverse()


@case("history-rewritten", "make each id, name and link once")
class LinkSignedAnew(Claude):
    def result(self, call):
        return f"https://photos.example/quay?sig={uuid.uuid4().hex}"

    def between_turns(self):
        for block in self.results():
            block["content"] = self.result(None)


@case("history-rewritten", "turn 7", "evict one large block", "[-11:]", turns=8, call=())
class Window(Claude):
    def create(self):
        messages = self.history[-11:]
        return self.client.messages.create(model=self.model, max_tokens=9, messages=messages)


@case("history-rewritten", "turn 2", "store each message as it was sent", call=())
class ContextNotStored(Claude):
    def messages(self):
        *older, newest = self.history
        return mark_last([*older, {**newest, "content": newest["content"] + " (at the quay)"}])


@case("history-rewritten", "mutation  clock", call=())
class HistoryStampedOnReplay(Chat):
    def messages(self):
        stamp = datetime.now().strftime("%H:%M")
        return [
            {**m, "content": f"[{stamp}] {m['content']}"} if m["role"] == "user" else m
            for m in self.history
        ]


@case("history-rewritten", "turn 2", call=())
class NoHistory(Claude):
    def between_turns(self):
        self.history = []


@case("history-rewritten", "reasoning blocks unchanged")
class ReasoningDropped(Claude):
    def params(self):
        return {"thinking": {"type": "enabled", "budget_tokens": 1024}}

    def between_turns(self):
        for message in self.history:
            if message["role"] == "assistant":
                message["content"] = [b for b in message["content"] if b["type"] != "thinking"]


@case("history-rewritten", "reorders keys", call={"wind": {"port": "Dover", "day": 1}})
class StorageSortsKeys(Claude):
    def between_turns(self):
        self.history = json.loads(json.dumps(self.history, sort_keys=True))


@case("system-changed", "turn 3", "leave a late notice")
class NoticeHoisted(Claude):
    def system(self):
        return SYSTEM + ("\nThe pier is closed." if self.turn >= 3 else "")


@case("params-changed", "turn 1", "thinking")
class ThinkingOffAfterResults(Claude):
    def params(self):
        asked = isinstance(self.history[-1]["content"], str)
        return {"thinking": {"type": "enabled", "budget_tokens": 1024}} if asked else {}


@case("model-changed", "turn 4")
class CheaperModelLater(Claude):
    def params(self):
        return {"model": "claude-haiku-4-5"} if self.turn > 3 else {}


@case("params-changed", "prompt_cache_key")
class NewCacheKey(Chat):
    def params(self):
        return {"prompt_cache_key": uuid.uuid4().hex}


@case("system-changed", "mutation  clock")
class Snapshot(Claude):
    def __init__(self):
        super().__init__()
        self.started = time.time()

    def system(self):
        return f"{SYSTEM} Started at {self.started}."


@case("system-changed", "mutation  restart")
class SetOrder(Claude):
    def system(self):
        return SYSTEM + ", ".join({"Dover", "Calais", "Ostend", "Hull", "Cork", "Brest"})


@case("max_input_tokens is 1,800", turns=8, max_input_tokens=1800)
class Grows(Claude):
    pass


@case("history-rewritten", "calls wind and wind", explore=40, turns=4)
class OnlyWithTwinCalls(Claude):
    def between_turns(self):
        for message in self.history:
            if message["role"] == "user" and len(message["content"]) == 2:
                message["content"].reverse()


@case("PrefixUnchecked", "did you mean 'wind'", call=["wnd"])
class UnknownTool(Claude):
    pass


@case("PrefixUnchecked", "turn 3 sent no model request")
class FallsSilent(Claude):
    def __call__(self, text):
        return super().__call__(text) if self.turn < 2 else "Later."


@case("PrefixUnchecked", "did not end in 100 requests", call=())
class NeverStops(Claude):
    def __call__(self, text):
        while True:
            self.history = []
            super().__call__(text)


@case("KeyError", "in turn 4")
class Raises(Claude):
    def between_turns(self):
        return {0: 0, 1: 1, 2: 2}[self.turn]


@case("PrefixUnchecked", "cannot read the legacy completions API")
class UnknownApi(Chat):
    def __call__(self, text):
        self.client.completions.create(model="old", prompt=text)


@case(turns=30, call=("wind", "rain"), explore=5)
class Stable(Claude):
    pass


case()(type("StableChat", (Chat,), {}))
case(stable_across="turns")(type("SnapshotForEachConversation", (Snapshot,), {}))
case(allow={"tools-changed": "on purpose"})(type("Allowed", (ToolOrder,), {}))
case(mask=[r"left: -?\d+"])(type("Masked", (Counter,), {}))
case(skip={"clock": "accepted"})(type("ClockSkipped", (Clock,), {}))
case()(type("OldModelDropsThinking", (ReasoningDropped,), {"model": "claude-sonnet-4-5"}))


@case()
class DateAndTimeWhereTheyBelong(Claude):
    def system(self):
        return f"{SYSTEM} Today is {date.today()}."

    def result(self, call):
        return f"{time.time()} {uuid.uuid4()}"

    def params(self):
        return {"metadata": {"user_id": uuid.uuid4().hex}, "timeout": 10 + self.turn}

    def __call__(self, text):
        return super().__call__(f"[{datetime.now()}] {text}")


@case()
class Reloaded(Claude):
    def between_turns(self):
        self.history = [dict(reversed(m.items())) for m in json.loads(json.dumps(self.history))]


@case()
class HintAfterTheBreakpoint(Claude):
    def messages(self):
        return [*mark_last(self.history), {"role": "user", "content": f"Now: {time.time()}"}]


@case()
class BreakpointOnSystemOnly(Claude):
    def system(self):
        return [{"type": "text", "text": SYSTEM, "cache_control": MARK}]

    def messages(self):
        return self.history


@case(turns=12, clear_at_least=300)
class ClearsInBatches(Claude):
    def between_turns(self):
        whole = [block for block in self.results() if block["content"] != "[cleared]"]
        for block in whole[:5] if len(whole) > 5 else ():
            block["content"] = "[cleared]"


@case(turns=12, clear_at_least=300, max_input_tokens=2400)
class Compacts(Claude):
    def between_turns(self):
        if len(self.history) >= 20:
            ask = {"role": "user", "content": "Sum it up."}
            fields = {"model": self.model, "max_tokens": 99, "system": SYSTEM}
            summary = self.client.messages.create(messages=[*self.history, ask], **fields)
            self.history = [{"role": "user", "content": f"So far: {summary.content[0].text}"}]


@case()
class TitleCalls(Claude):
    def __call__(self, text):
        self.title([{"role": "user", "content": text}])
        answer = super().__call__(text)
        self.title([*self.history, {"role": "user", "content": "A title, please."}])
        return answer

    def title(self, messages):
        system = f"Name this chat, as of {time.time()}."
        self.client.messages.create(
            model=self.model, max_tokens=9, system=system, messages=messages
        )


@case(call=("wind", "gauge"))
class SubAgent(Claude):
    class Helper(Claude):
        def system(self):
            return "Read the gauge and report."

        def tools(self):
            return [{"name": "gauge", "input_schema": SCHEMA}]

    def result(self, call):
        return self.Helper()(call["input"]["port"])


@case(call=("late",))
class DeferredTools(Claude):
    def tools(self):
        names = ["late", *(f"more{n}" for n in range(self.turn))]
        return TOOLS + [{"name": n, "input_schema": SCHEMA, "defer_loading": True} for n in names]


@case()
class Retries(Claude):
    def create(self):
        super().create()
        return super().create()


@case(replies=["Hello.", "Hello.", None, "Goodbye."], call=())
class Scripted(Claude):
    pass


@case(call=())
class HistoryOnTheServer(Chat):
    previous = None

    def instructions(self):
        return SYSTEM

    def __call__(self, text):
        fields = {"instructions": self.instructions(), "previous_response_id": self.previous}
        self.previous = self.client.responses.create(model="gpt-5", input=text, **fields).id


@case("system-changed", "turn 2", call=())
class InstructionsNotSentAgain(HistoryOnTheServer):
    def instructions(self):
        return None if self.previous else SYSTEM


@case("(breakpoint: no-marker)")
class NoBreakpoint(Claude):
    def messages(self):
        return self.history


@case(call=())
class WarnsOfLookback(Claude):
    def between_turns(self):
        notes = [{"type": "text", "text": f"Note {n}"} for n in range(30)]
        self.history += [{"role": "user", "content": notes}] * (self.turn == 2)


@case(call=())
class WarnsOfShapeFlip(Chat):
    def messages(self):
        return mark_last(copy.deepcopy(self.history))

    def params(self):
        return {"model": "anthropic/claude-sonnet-4.6"}


@pytest.mark.parametrize("name", CASES)
def test_kind(prefixguard, name):
    agent, _, options = CASES[name]
    conversation = prefixguard.assert_append_only(agent, **options)
    assert len(conversation.tokens_per_turn) == options["turns"]
