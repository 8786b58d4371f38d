"""Plain agent loops on the real SDKs, each step of which a case can replace."""

import copy
import json

import anthropic
import openai

SYSTEM = "You answer questions about ferries. Be brief and exact. " * 100
MARK = {"type": "ephemeral"}
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = [{"name": name, "description": name, "input_schema": SCHEMA} for name in ("wind", "rain")]


def mark_last(messages):
    messages = copy.deepcopy(messages)
    if isinstance(messages[-1]["content"], str):
        messages[-1]["content"] = [{"type": "text", "text": messages[-1]["content"]}]
    messages[-1]["content"][-1]["cache_control"] = MARK
    return messages


class Claude:
    client = anthropic.Anthropic(api_key="sk-secret-key")
    model = "claude-sonnet-4-6"

    def __init__(self):
        self.history, self.turn = [], 0

    def system(self):
        return SYSTEM

    def tools(self):
        return TOOLS

    def messages(self):
        return mark_last(self.history)

    def params(self):
        return {}

    def result(self, call):
        return f"{call['name']} at turn {self.turn}: " + "calm. " * 50

    def between_turns(self):
        pass

    def create(self):
        fields = {"model": self.model, "system": self.system(), "tools": self.tools()}
        fields |= {"messages": self.messages(), **self.params()}
        return self.client.messages.create(max_tokens=2000, **fields)

    def __call__(self, text):
        self.between_turns()
        self.turn += 1
        self.history.append({"role": "user", "content": text})
        while True:
            blocks = [block.model_dump(exclude_none=True) for block in self.create().content]
            self.history.append({"role": "assistant", "content": blocks})
            calls = [block for block in blocks if block["type"] == "tool_use"]
            if not calls:
                return blocks[-1]["text"]
            results = [
                {"type": "tool_result", "tool_use_id": call["id"], "content": self.result(call)}
                for call in calls
            ]
            self.history.append({"role": "user", "content": results})

    def results(self):
        lists = (m["content"] for m in self.history if isinstance(m["content"], list))
        return [block for blocks in lists for block in blocks if block["type"] == "tool_result"]


class Chat:
    client = openai.OpenAI(api_key="sk-secret-key")

    def __init__(self):
        self.history = [{"role": "system", "content": SYSTEM}]

    def messages(self):
        return self.history

    def params(self):
        return {}

    def between_turns(self):
        pass

    def __call__(self, text):
        self.between_turns()
        self.history.append({"role": "user", "content": text})
        tools = [{"type": "function", "function": {"name": "wind", "parameters": SCHEMA}}]
        while True:
            fields = {"model": "gpt-5", "messages": self.messages(), "tools": tools}
            reply = self.client.chat.completions.create(**fields | self.params())
            message = reply.choices[0].message
            self.history.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                port = json.loads(call.function.arguments)["port"]
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": port})
