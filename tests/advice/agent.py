"""A sound agent on the real SDK, each step of which a case can replace, and the list of cases."""

import copy
from typing import NamedTuple

import anthropic

INSTRUCTIONS = "You answer questions about ferries. Be brief and exact. " * 100
MODEL = "claude-sonnet-4-6"
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
ALL_TOOLS = [{"name": name, "input_schema": SCHEMA} for name in ("rain", "wind")]


class Case(NamedTuple):
    subject: object
    advice: str
    is_broken: bool
    check: str
    options: dict


CASES = {}


def _case(advice, is_broken, check, options):
    def register(subject):
        CASES[subject.__name__] = Case(subject, advice, is_broken, check, options)
        return subject

    return register


def gets(advice, check="assert_append_only", **options):
    """It must be given this advice, and no other."""
    return _case(advice, True, check, options)


def follows(advice, check="assert_append_only", **options):
    """It does as this advice says, and must pass."""
    return _case(advice, False, check, options)


def in_blocks(history):
    return [
        {**m, "content": [{"type": "text", "text": m["content"]}]}
        if isinstance(m["content"], str)
        else copy.deepcopy(m)
        for m in history
    ]


class Agent:
    client = anthropic.Anthropic(api_key="key")
    system = INSTRUCTIONS

    def __init__(self):
        self.history, self.turn = [], 0

    def begin_turn(self, history, text):
        history.append({"role": "user", "content": text})

    def prepare(self, request, history):
        """Change the request before it is sent."""

    def result(self, call):
        return f"{call['name']} at turn {self.turn}: " + "calm. " * 50

    def result_block(self, call):
        return {"type": "tool_result", "tool_use_id": call["id"], "content": self.result(call)}

    def store_results(self, history, calls):
        history.append({"role": "user", "content": list(map(self.result_block, calls))})

    def store_reply(self, history, reply):
        blocks = [block.model_dump(exclude_none=True) for block in reply.content]
        history.append({"role": "assistant", "content": blocks})  # thinking included

    def send(self, request):
        return self.client.messages.create(**request)

    def blocks(self, kind):
        lists = (m["content"] for m in self.history if isinstance(m["content"], list))
        return [block for blocks in lists for block in blocks if block["type"] == kind]

    def __call__(self, text):
        self.turn += 1
        self.begin_turn(self.history, text)
        while True:
            request = {"model": MODEL, "max_tokens": 2000, "system": self.system}
            request |= {"tools": ALL_TOOLS, "cache_control": {"type": "ephemeral"}}
            request["messages"] = self.history
            self.prepare(request, self.history)
            reply = self.send(request)
            self.store_reply(self.history, reply)
            calls = [block.model_dump() for block in reply.content if block.type == "tool_use"]
            if not calls:
                return
            self.store_results(self.history, calls)


class MarksItsOwn(Agent):
    """It sets breakpoints on blocks, rather than at the top level of the request."""

    def marked(self, history):
        return history

    def prepare(self, request, history):
        del request["cache_control"]
        request["messages"] = self.marked(in_blocks(history))
