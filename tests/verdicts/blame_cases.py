"""Broken agents in several APIs and styles, and their mended twins.

A comment names the cases for which its line may be blamed.
"""

import asyncio
import json
import socket
import sqlite3
import uuid
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from string import Template
from typing import NamedTuple

import httpx
import jinja2
import pydantic
import pytest

_silent = socket.socket()
_silent.bind(("127.0.0.1", 0))
CLIENT = httpx.Client(base_url=f"http://127.0.0.1:{_silent.getsockname()[1]}")
RULES = "".join(f"Orchard row {n} is pruned in week {n % 9}.\n" for n in range(260))
POINT = {"cachePoint": {"type": "default"}}


def gemini(contents, system=RULES, **more):
    body = {"systemInstruction": {"parts": [{"text": system}]}, "contents": contents, **more}
    answer = CLIENT.post("/v1beta/models/gemini-2.5-flash:generateContent", json=body)
    return answer.json()["candidates"][0]["content"]


def converse(messages, system=({"text": RULES}, POINT), **more):
    last = {"role": "user", "content": [*messages[-1]["content"], POINT]}
    body = {"system": system, "messages": [*messages[:-1], last], **more}
    answer = CLIENT.post("/model/anthropic.claude-sonnet-4-6/converse", json=body)
    return answer.json()["output"]["message"]


def respond(items, instructions=RULES, **more):
    body = {"model": "gpt-5", "instructions": instructions, "input": items, **more}
    return CLIENT.post("/v1/responses", json=body).json()["output"]


def complete(messages, **more):
    body = {"model": "gpt-5", "messages": [{"role": "system", "content": RULES}, *messages], **more}
    return CLIENT.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]


def user(text):
    return {"role": "user", "content": text}


def part(text):
    return {"role": "user", "parts": [{"text": text}]}


def block(text):
    return {"role": "user", "content": [{"text": text}]}


class Agent:
    def __init__(self, is_broken, folder):
        self.is_broken, self.folder, self.history, self.count = is_broken, folder, [], 0


class DequeWindow(Agent):
    def __init__(self, *args):
        super().__init__(*args)
        self.history = deque(maxlen=7 if self.is_broken else None)  # DequeWindow

    def send(self, text):
        self.history.append(part(text))  # DequeWindow
        reply = gemini(list(self.history))
        self.history.append(reply)  # DequeWindow


@dataclass(slots=True)
class Slotted:
    role: str
    content: str


class SlottedWindow(Agent):
    def send(self, text):
        self.history.append(Slotted("user", text))
        recent = self.history[-5:] if self.is_broken else self.history  # SlottedWindow
        items = [asdict(message) for message in recent]
        self.history.append(Slotted("assistant", respond(items)[-1]["content"][0]["text"]))


class Message(pydantic.BaseModel):
    role: str
    content: str


class PydanticStubs(Agent):
    async def send(self, text):
        self.history.append(Message(role="user", content=text))
        await self.shorten()
        messages = [message.model_dump() for message in self.history]
        reply = await asyncio.to_thread(complete, messages)
        self.history.append(Message(role="assistant", content=reply["content"]))

    async def shorten(self):
        await asyncio.sleep(0)
        for message in self.history[:-4] if self.is_broken else ():
            message.content = "[left out]"  # PydanticStubs


class JinjaCounter(Agent):
    PAGE = jinja2.Template("{{ rules }}Visits so far: {{ visits }}")

    def send(self, text):
        self.count += self.is_broken  # JinjaCounter
        system = self.PAGE.render(rules=RULES, visits=self.count)  # JinjaCounter
        self.history.append(block(text))
        self.history.append(converse(self.history, [{"text": system}, POINT]))


class NotesInFile(Agent):
    def send(self, text):
        notes = self.folder / "notes.txt"
        if not self.history:
            notes.write_text("Likes pears.")
        known = notes.read_text()  # NotesInFile
        system = Template(f"Notes: $known\n{RULES}").substitute(known=known)  # NotesInFile
        self.history.append(part(text))
        self.history.append(gemini(self.history, system))
        if self.is_broken and len(self.history) == 6:
            notes.write_text("Likes pears. Dislikes quinces.")


class WindowFromFile(Agent):
    def send(self, text):
        log = self.folder / "log.jsonl"
        with log.open("a" if self.count else "w") as file:
            file.write(json.dumps(user(text)) + "\n")
        self.count += 1
        lines = log.read_text().splitlines()
        lines = lines[-5:] if self.is_broken else lines  # WindowFromFile
        reply = complete([json.loads(line) for line in lines])
        with log.open("a") as file:
            file.write(json.dumps({"role": "assistant", "content": reply["content"]}) + "\n")


class HintNotStored(Agent):
    def send(self, text):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.work, text).result()

    def work(self, text):
        hinted = f"{text}\n\n<weather>dry and mild</weather>"  # HintNotStored
        reply = respond([*self.history, user(hinted)])  # HintNotStored
        self.history.append(user(text if self.is_broken else hinted))  # HintNotStored
        self.history += reply


class Tool(NamedTuple):
    name: str
    description: str


class ToolsByUse(Agent):
    def send(self, text):
        tools = [Tool("graft", "Graft a tree."), Tool("prune", "Prune it."), Tool("pick", "Pick.")]
        if self.is_broken and len(self.history) > 3:
            tools.sort(key=lambda tool: tool.name != "pick")  # ToolsByUse
        declared = [tool._asdict() for tool in tools]
        self.history.append(part(text))
        self.history.append(gemini(self.history, tools=[{"functionDeclarations": declared}]))


class ToolsByPhase(Agent):
    def send(self, text):
        names = {"graft", "prune", "pick"}
        if self.is_broken and len(self.history) > 3:
            names = names - {"pick"}  # ToolsByPhase
        specs = [{"toolSpec": {"name": n, "inputSchema": {"json": {}}}} for n in sorted(names)]
        self.history.append(block(text))
        self.history.append(converse(self.history, toolConfig={"tools": specs}))


class EffortByLength(Agent):
    def send(self, text):
        self.history.append(user(text))
        effort = "low" if self.is_broken and len(self.history) > 4 else "high"  # EffortByLength
        settings = {"effort": effort}  # EffortByLength
        self.history += respond(self.history, reasoning=settings)


class KeyByTurn(Agent):
    def send(self, text):
        self.history.append(user(text))
        key = f"orchard-{len(self.history) * self.is_broken}"  # KeyByTurn
        self.history += respond(self.history, prompt_cache_key=key)


class InstructionsOnce(Agent):
    def send(self, text):
        self.history.append(user(text))
        instructions = None if self.is_broken and self.count else RULES  # InstructionsOnce
        self.count += 1
        self.history += respond(self.history, instructions)


class RepliesClipped(Agent):
    def send(self, text):
        self.history.append(block(text))
        messages = list(self.shown())
        self.history.append(converse(messages))

    def shown(self):
        for age, message in zip(range(len(self.history), 0, -1), self.history, strict=True):
            text = message["content"][0]["text"]
            if self.is_broken and age > 4:
                text = text[:6]  # RepliesClipped
            yield {"role": message["role"], "content": [{"text": text}]}


@dataclass
class Store:
    messages: list = field(default_factory=list)

    def within(self, count):
        kept = []  # BackwardWalk
        for message in reversed(self.messages):  # BackwardWalk
            if len(kept) >= count:  # BackwardWalk
                break  # BackwardWalk
            kept.insert(0, message)  # BackwardWalk
        return kept  # BackwardWalk


class BackwardWalk(Agent):
    def send(self, text):
        store = Store(self.history)
        store.messages.append(part(text))
        contents = store.within(5 if self.is_broken else 10**6)
        store.messages.append(gemini(contents))


class KeepsTheOpening(Agent):
    def send(self, text):
        self.history.append(block(text))
        while self.is_broken and len(self.history) > 7:
            del self.history[1:3]  # KeepsTheOpening
        self.history.append(converse(self.history))


class StatusAhead(Agent):
    def send(self, text):
        self.history.append(part(text))
        left = 50 - len(self.history) * self.is_broken  # StatusAhead
        status = part(f"You have {left} steps left.")  # StatusAhead
        self.history.append(gemini([status, *self.history]))


class ArgumentsRespelled(Agent):
    def send(self, text):
        for message in self.history if self.is_broken else ():
            for call in message.get("tool_calls", ()):
                parsed = json.loads(call["function"]["arguments"])
                call["function"]["arguments"] = json.dumps(parsed, indent=1)  # ArgumentsRespelled
        self.history.append(user(text))
        schema = {"type": "object", "properties": {"row": {"type": "integer"}}, "required": ["row"]}
        tools = [{"type": "function", "function": {"name": "pick", "parameters": schema}}]
        while True:
            self.history.append(reply := complete(self.history, tools=tools))
            if not reply.get("tool_calls"):
                return
            for call in reply["tool_calls"]:
                self.history.append({"role": "tool", "tool_call_id": call["id"], "content": "Ok"})


class ResultsStubbed(Agent):
    def send(self, text):
        self.history.append(part(text))
        tools = [{"functionDeclarations": [{"name": "pick"}]}]
        while True:
            results = [p for m in self.history for p in m["parts"] if "functionResponse" in p]
            for old in results[:-2] if self.is_broken else ():
                old["functionResponse"]["response"] = {}  # ResultsStubbed
            self.history.append(reply := gemini(self.history, tools=tools))
            if "functionCall" not in reply["parts"][-1]:
                return
            result = {"name": "pick", "response": {"picked": "Forty ripe apples."}}
            self.history.append({"role": "user", "parts": [{"functionResponse": result}]})


class PointsFiltered(Agent):
    def send(self, text):
        self.history.append(block(text))
        system = [{"text": RULES}, POINT]
        if self.is_broken:
            system = [each for each in system if "text" in each]  # PointsFiltered
        body = {"system": system, "messages": self.history}
        answer = CLIENT.post("/model/anthropic.claude-sonnet-4-6/converse", json=body)
        self.history.append(answer.json()["output"]["message"])


class RowsWithLimit(Agent):
    def send(self, text):
        self.history = self.history or [sqlite3.connect("", check_same_thread=False)]
        run, limit = self.history[0].execute, 5 if self.is_broken else -1
        run("create table if not exists said (role, text)")
        run("insert into said values ('user', ?)", [text])
        query = f"select * from said order by rowid desc limit {limit}"  # RowsWithLimit
        rows = run(query).fetchall()  # RowsWithLimit
        reply = complete([{"role": role, "content": text} for role, text in reversed(rows)])
        run("insert into said values ('assistant', ?)", [reply["content"]])


class StreamedPairs(Agent):
    def send(self, text):
        pairs = self.history[-2:] if self.is_broken else self.history  # StreamedPairs
        messages = [{"role": "system", "content": RULES}]
        for question, answer in pairs:
            messages += [user(question), {"role": "assistant", "content": answer}]
        body = {"model": "gpt-5", "stream": True, "messages": [*messages, user(text)]}
        with CLIENT.stream("POST", "/v1/chat/completions", json=body) as stream:
            events = [json.loads(line[6:]) for line in stream.iter_lines() if "{" in line]
        deltas = [choice["delta"] for event in events for choice in event["choices"]]
        self.history.append((text, "".join(delta.get("content") or "" for delta in deltas)))


class OldPhotosDropped(Agent):
    def send(self, text):
        photo = {"type": "input_image", "image_url": f"https://pics.invalid/{len(self.history)}"}
        self.history.append(user([{"type": "input_text", "text": text}, photo]))
        asked = [item for item in self.history if item.get("role") == "user"]
        for item in asked[:-2] if self.is_broken else ():
            item["content"] = item["content"][:1]  # OldPhotosDropped
        self.history += respond(self.history)


class ModelByLength(Agent):
    def choose(self):
        if self.is_broken and len(self.history) > 4:  # ModelByLength
            return "gpt-5-mini"  # ModelByLength
        return "gpt-5"

    def send(self, text):
        self.history.append(user(text))
        self.history.append(complete(self.history, model=self.choose()))


class TodosInSystem(Agent):
    @property
    def system(self):
        lines = [RULES, "Open tasks:"]
        for number in range(self.count):  # TodosInSystem
            lines.append(f"- Water bed {number}")  # TodosInSystem
        return "\n".join(lines)  # TodosInSystem

    def send(self, text):
        self.history.append(part(text))
        self.history.append(gemini(self.history, self.system))
        self.count += self.is_broken  # TodosInSystem


class NumberedFromTheEnd(Agent):
    def send(self, text):
        self.history.append(text)
        items, last = [], len(self.history) * self.is_broken
        for number, said in enumerate(self.history):
            label = f"[{abs(last - number)}] "  # NumberedFromTheEnd
            content = label + said  # NumberedFromTheEnd
            items.append({"role": ("user", "assistant")[number % 2], "content": content})
        self.history.append(complete(items)["content"])


class ReminderMoves(Agent):
    def send(self, text):
        self.history.append(block(text))
        reminder = {"text": "<reminder>Wear gloves.</reminder>"}  # ReminderMoves
        for message in self.history if self.is_broken else ():
            if reminder in message["content"]:
                message["content"].remove(reminder)  # ReminderMoves
        self.history[-1]["content"].append(reminder)  # ReminderMoves
        self.history.append(converse(self.history))


class ToolCountsStock(Agent):
    def send(self, text):
        self.count += self.is_broken  # ToolCountsStock
        description = f"Sell one of our {90 - self.count} crates."  # ToolCountsStock
        tools = [{"type": "function", "name": "sell", "description": description}]
        self.history.append(user(text))
        self.history += respond(self.history, tools=tools)


class TicketsIssuedAnew(Agent):
    def questions(self):
        asked = (item for item in self.history if item["role"] == "user")
        return list(asked)

    def send(self, text):
        for item in self.questions() if self.is_broken else ():
            item["content"] = f"Look at ticket {uuid.uuid4().hex}"  # TicketsIssuedAnew
        self.history.append(user(f"Look at ticket {uuid.uuid4().hex}"))
        self.history.append(complete(self.history))


class UncalledToolWithdrawn(Agent):
    TOOLS = tuple({"name": name} for name in ("graft", "pick"))

    def send(self, text):
        self.history.append(part(text))
        self.count += self.is_broken
        while True:
            offered = list(self.TOOLS)
            if self.count > 2:
                offered = offered[1:]  # UncalledToolWithdrawn
            reply = gemini(self.history, tools=[{"functionDeclarations": offered}])
            self.history.append(reply)
            if "functionCall" not in reply["parts"][-1]:
                return
            result = {"name": "pick", "response": {"picked": "Forty ripe apples."}}
            self.history.append({"role": "user", "parts": [{"functionResponse": result}]})


class RecapWithoutTools(Agent):
    def send(self, text):
        self.history.append(user(text))
        tools = [{"type": "function", "name": "graft"}]
        body = {"model": "gpt-5", "instructions": RULES, "tools": tools, "input": self.history}
        self.history += CLIENT.post("/v1/responses", json=body).json()["output"]
        self.count += 1
        if self.count == 3:
            recap = body | {"input": [*self.history, user("Recap this.")]}
            if self.is_broken:
                del recap["tools"]  # RecapWithoutTools
            CLIENT.post("/v1/responses", json=recap)


class LeadingPhotosDropped(Agent):
    def send(self, text):
        photo = {"type": "input_image", "image_url": f"https://pics.invalid/{len(self.history)}"}
        self.history.append(user([photo, {"type": "input_text", "text": text}]))
        asked = [item for item in self.history if item.get("role") == "user"]
        for item in asked[:-2] if self.is_broken else ():
            item["content"] = item["content"][-1:]  # LeadingPhotosDropped
        self.history += respond(self.history)


class PointLostLate(Agent):
    def send(self, text):
        self.history.append(block(text))
        system = [{"text": RULES}, POINT]
        if self.is_broken and len(self.history) > 10:
            system.pop()  # PointLostLate
        body = {"system": system, "messages": self.history}
        answer = CLIENT.post("/model/anthropic.claude-sonnet-4-6/converse", json=body)
        self.history.append(answer.json()["output"]["message"])


NOTICE = "Frost is expected, so mention the fleece.\n"


class NoticeFromConstants(Agent):
    def ask(self, rules):
        system = [{"text": rules}, POINT]
        return converse(self.history, system)

    def send(self, text):
        self.history.append(block(text))
        if self.is_broken and len(self.history) > 5:
            self.history.append(self.ask(NOTICE + RULES))  # NoticeFromConstants
        else:
            self.history.append(self.ask(RULES))


class ResultsReloadedInOrder(Agent):
    def result(self, call, number):
        return {"role": "tool", "tool_call_id": call["id"], "content": ("Ripe.", "Green.")[number]}

    def send(self, text):
        stored = self.history = self.history or {}
        stored[len(stored)] = user(text)
        messages = [stored[position] for position in sorted(stored)]  # ResultsReloadedInOrder
        tools = [{"type": "function", "function": {"name": name}} for name in ("pick", "graft")]
        while True:
            stored[len(stored)] = reply = complete(messages, tools=tools)
            messages.append(reply)
            calls, start = list(enumerate(reply.get("tool_calls") or ())), len(stored)
            if not calls:
                return
            for number, call in calls[::-1] if self.is_broken else calls:
                stored[start + number] = result = self.result(call, number)
                messages.append(result)  # ResultsReloadedInOrder


AGENTS = {agent.__name__: agent for agent in Agent.__subclasses__()}
CALL_TOOLS = dict.fromkeys(
    ("ArgumentsRespelled", "ResultsStubbed", "UncalledToolWithdrawn"), ("pick",)
)
CALL_TOOLS["ResultsReloadedInOrder"] = ("pick", "graft")


@pytest.mark.parametrize("twin", ["broken", "mended"])
@pytest.mark.parametrize("name", AGENTS)
def test_conversation(prefixguard, tmp_path, name, twin):
    prefixguard.assert_append_only(
        lambda: AGENTS[name](twin == "broken", tmp_path).send,
        turns=8,
        call=CALL_TOOLS.get(name),
        max_input_tokens=10**6,
    )


@pytest.mark.prefixguard(fake=True)
@pytest.mark.parametrize("name", [name for name in AGENTS if name not in CALL_TOOLS])
def test_marker(tmp_path, name):
    agent = AGENTS[name](True, tmp_path)
    for turn in range(8):
        if work := agent.send(f"Is row {turn} ripe yet?"):
            asyncio.run(work)
