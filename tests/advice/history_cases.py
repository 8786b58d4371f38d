# ruff: noqa: RET504
"""Faults in the history and its breakpoints, each with its mended twin."""

import asyncio
import copy
import json
import os
import uuid
from pathlib import Path

from agent import INSTRUCTIONS, Agent, MarksItsOwn, follows, gets, in_blocks
from head_cases import AlwaysThinks, Chat

SCREENSHOT = {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo" + "A" * 8001}
TWO_ARGUMENTS = {"wind": {"port": "Dover", "day": 1}}


def sign(photo):
    return f"https://photos.example/{photo}?sig={uuid.uuid4().hex}"  # blamed: LinkSignedAnew


@gets("sliding-window")
class Window(Agent):
    def begin_turn(self, history, text):
        del history[:-8]
        super().begin_turn(history, text)


class LongResults(Agent):
    def result(self, call):
        return super().result(call) * 20


@follows("sliding-window", turns=24)
class EvictsInBlocks(LongResults):
    def begin_turn(self, history, text, limit=80_000):
        if len(str(history)) > limit:  # well over the size of the system prompt
            asked = [i for i, m in enumerate(history) if m["role"] == "user"]
            starts = [i for i in asked if isinstance(history[i]["content"], str)]
            del history[: starts[-2]]  # keep two whole turns
        super().begin_turn(history, text)


@follows("sliding-window", turns=24, call=())
class EvictsBehindALongPrompt(EvictsInBlocks):
    system = INSTRUCTIONS * 8

    def begin_turn(self, history, text):
        super().begin_turn(history, text + " Details follow." * 400)


@gets("token-limit", turns=24, max_input_tokens=30_000)
class Grows(LongResults):
    pass


@follows("token-limit", turns=24, max_input_tokens=30_000)
class StaysWithinItsLimit(EvictsInBlocks):
    pass


@gets("history-rewrite", turns=6)
class ClearsOnEachTurn(Agent):
    def begin_turn(self, history, text):
        for result in self.blocks("tool_result")[:-2]:
            result["content"] = "[cleared]"
        super().begin_turn(history, text)


@follows("history-rewrite", turns=24)
class ClearsInBatches(LongResults):
    def begin_turn(self, history, text, limit=40_000):
        results = self.blocks("tool_result")
        whole = [result for result in results if result["content"] != "[cleared]"]
        if len(whole) > 10 and len(str(whole)) > limit:
            for result in whole[:-2]:
                result["content"] = "[cleared]"
        super().begin_turn(history, text)


@follows("history-rewrite", turns=6, clear_at_least=50)
class ClearsAsMuchAsItStates(ClearsOnEachTurn):
    pass


@gets("result-order", call=["wind", "rain"])
class ResultsAsTheyFinish(Agent):
    def store_results(self, history, calls):
        super().store_results(history, calls[::-1])

    def begin_turn(self, history, text):
        if history:  # storage lists them in the order of the calls
            history[-2]["content"].reverse()
        super().begin_turn(history, text)


@follows("result-order", call=["wind", "rain"])
class ResultsGathered(Agent):
    def store_results(self, history, calls):
        async def run_tool(call):
            await asyncio.sleep(0.001 * (call["name"] == "wind"))
            return self.result_block(call)

        async def run_all():
            results = await asyncio.gather(*(run_tool(call) for call in calls))
            history.append({"role": "user", "content": results})  # and never reorder them

        asyncio.run(run_all())


@gets("unpersisted-context")
class ContextNotStored(Agent):
    def prepare(self, request, history):
        *older, newest = history
        if isinstance(newest["content"], str):
            request["messages"] = [*older, {**newest, "content": f"{newest['content']} (quay)"}]


@follows("unpersisted-context")
class ContextStored(Agent):
    def begin_turn(self, history, text):
        context = f"at quay {self.turn}"
        text = f"{text} <context>{context}</context>"
        history.append({"role": "user", "content": text})

    def prepare(self, request, history):
        request["messages"] = history


@gets("state-ahead-of-history")
class StateFirst(Agent):
    def prepare(self, request, history):
        request["messages"] = [{"role": "user", "content": f"Open: {self.turn}"}, *history]


@follows("state-ahead-of-history")
class StateStored(Agent):
    def begin_turn(self, history, text):
        state = f"Open: {self.turn}"
        text = f"<state>{state}</state> {text}"
        history.append({"role": "user", "content": text})

    def prepare(self, request, history):
        request["messages"] = history


@follows("state-ahead-of-history", call=(), max_lost_tokens=200)
class StateLast(Chat):
    def prepare(self, request, history):
        request["messages"] = [*history, {"role": "user", "content": f"Open: {len(history)}"}]


@gets("replay-ids")
class LinkSignedAnew(Agent):
    def begin_turn(self, history, text):
        for result in self.blocks("tool_result"):
            result["content"] = sign("quay")
        super().begin_turn(history, text)

    def result(self, call):
        return sign("quay")


@follows("replay-ids")
class LinkSignedOnce(Agent):
    def begin_turn(self, history, text, photo="quay"):
        link = sign(photo)  # once, when the message is made
        history.append({"role": "user", "content": f"{text} {link}"})


@gets("reasoning-dropped")
class DropsThinking(AlwaysThinks):
    def begin_turn(self, history, text):
        for message in history[1::2]:
            message["content"] = [b for b in message["content"] if b["type"] != "thinking"]
        super().begin_turn(history, text)


@follows("reasoning-dropped")
class KeepsThinking(AlwaysThinks):
    pass


@gets("json-reserialised", call=TWO_ARGUMENTS)
class StorageSortsKeys(Agent):
    def begin_turn(self, history, text):
        self.history = json.loads(json.dumps(history, sort_keys=True))
        super().begin_turn(self.history, text)


@follows("json-reserialised", call=TWO_ARGUMENTS)
class StorageKeepsText(Agent):
    def begin_turn(self, history, text):
        stored = json.dumps(history)  # no sort_keys; a text column, not jsonb
        history = json.loads(stored)  # a call's arguments stay as they came
        self.history = history
        super().begin_turn(history, text)


@follows("resume-drift")
class ResumesAsSent(Agent):
    def __init__(self, session_id):
        super().__init__()
        self.store = Path(os.environ["AGENT_HOME"], f"{session_id}.json")
        if self.store.exists():
            self.system, self.history = self.load(self.store)

    def load(self, store):
        saved = json.loads(store.read_text())  # on a resume; build and trim nothing anew
        system, history = saved["system"], saved["history"]
        return system, history

    def __call__(self, text):
        super().__call__(text)
        store, system, history = self.store, self.system, self.history
        store.write_text(json.dumps({"system": system, "history": history}))  # after each turn


@gets("resume-drift")
class ResumesWithANotice(ResumesAsSent):
    def load(self, store):
        system, history = super().load(store)
        return f"This session was restored. {system}", history


@gets("fork-differs")
class ForkWithoutTools(Agent):
    def fork(self, request):
        ask = {"role": "user", "content": "Sum this up."}
        messages = [*request["messages"], ask]
        return {**request, "tools": [], "messages": messages}  # blamed: ForkWithoutTools

    def send(self, request):
        reply = super().send(request)
        if self.turn == 3 and reply.stop_reason == "end_turn":
            super().send(self.fork(request))
        return reply


@follows("fork-differs")
class ForkAlike(ForkWithoutTools):
    def fork(self, request):
        ask = {"role": "user", "content": "Sum this up. Call no tool."}
        fork = {**request, "messages": [*request["messages"], ask]}
        return fork


@gets("first-image", turns=6, call=())
class ImagesComeAndGo(MarksItsOwn):
    def marked(self, history):
        history[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        if self.turn % 2 == 0:
            history[-1]["content"].append({"type": "image", "source": SCREENSHOT})
        return history


@follows("first-image", turns=12, call=())
class KeepsAnImage(Agent):
    def begin_turn(self, history, text):
        images = self.blocks("image")
        if len(images) > 6:
            for image in images[:-1]:  # the newest one stays
                image.clear()
                image.update(type="text", text="[image removed]")
        shots = [
            {"type": "image", "source": {**SCREENSHOT, "data": f"iVBORw0KGgo{self.turn:08001}"}}
        ]
        content = [{"type": "text", "text": text}, *shots * (self.turn > 1)]
        history.append({"role": "user", "content": content})


@gets("no-marker")
class NoBreakpoint(MarksItsOwn):
    pass


@follows("no-marker")
class SetsBothBreakpoints(MarksItsOwn):
    def prepare(self, request, history):
        shared = {"type": "text", "text": INSTRUCTIONS, "cache_control": {"type": "ephemeral"}}
        request["system"] = [shared]
        super().prepare(request, history)

    def marked(self, history):
        messages = copy.deepcopy(history)  # in a conversation, on each call
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return messages


class MarksTheNewestBlock(MarksItsOwn):
    def marked(self, history):
        messages = copy.deepcopy(history)
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return messages


@gets("marker-on-volatile")
class MarksAHint(MarksTheNewestBlock):
    def marked(self, history):
        return super().marked(in_blocks([*history, {"role": "user", "content": "Be brief."}]))


@follows("marker-on-volatile")
class HintBehindTheBreakpoint(MarksItsOwn):
    def marked(self, history):
        hint = f"Be brief in turn {self.turn}."
        messages = copy.deepcopy(history)
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        messages.append({"role": "user", "content": hint})  # behind the breakpoint
        return messages


@gets("marker-missing")
class MarksOnlyText(MarksItsOwn):
    def marked(self, history):
        asked = [m for m in history[::2] if m["content"][-1]["type"] == "text"]
        asked[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}  # blamed: MarksOnlyText
        return history


@follows("marker-missing")
class MarksResultsToo(MarksItsOwn):
    def marked(self, history):
        messages = copy.deepcopy(history)  # on each call, also after a tool result
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return messages


@gets("marker-invalid")
class BreakpointsPileUp(MarksItsOwn):
    def marked(self, history):
        history[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        self.history = history
        return history


@follows("marker-invalid")
class MarksACopy(MarksItsOwn):
    def marked(self, history):
        messages = copy.deepcopy(history)  # the stored history has no breakpoints
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return messages


@gets("marker-lifetime")
class LifetimeFalls(MarksItsOwn):
    def marked(self, history):
        ttl = "1h" if self.turn < 3 else "5m"
        history[-1]["content"][-1]["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        return history


@follows("marker-lifetime")
class OneLifetime(MarksItsOwn):
    def marked(self, messages):
        BREAKPOINT = {"type": "ephemeral", "ttl": "1h"}  # for every call
        messages[-1]["content"][-1]["cache_control"] = BREAKPOINT
        return messages


@gets("lookback-overrun", call=())
class AddsManyBlocks(MarksTheNewestBlock):
    def begin_turn(self, history, text):
        notes = [{"type": "text", "text": f"Note {n}"} for n in range(30 * (self.turn == 3))]
        history.append({"role": "user", "content": [*notes, {"type": "text", "text": text}]})


@follows("lookback-overrun", call=())
class MarksThePreviousEnd(AddsManyBlocks):
    length = 0

    def marked(self, history):
        previous_length, self.length = self.length, len(history)
        messages = copy.deepcopy(history)
        for index in (previous_length - 1, -1):
            messages[index]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return messages


@gets("shape-flip", call=())
class FlipsItsShape(Chat):
    model = "anthropic/claude-sonnet-4.6"

    def prepare(self, request, history):
        request["messages"] = [*history[:-1], *in_blocks(history[-1:])]
        request["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}


@follows("shape-flip", call=())
class KeepsItsShape(FlipsItsShape):
    def begin_turn(self, history, text):
        content = [{"type": "text", "text": text}]  # with or without a breakpoint
        history.append({"role": "user", "content": content})
