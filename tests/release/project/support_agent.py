"""A support agent whose every request extends the one before, and whose size stays level."""

import json
from datetime import datetime
from pathlib import Path

import anthropic
from support_tools import TOOLS, Shop

MODEL = "claude-sonnet-4-6"
# Nothing here changes between turns, users or processes. State is fetched by tools.
SYSTEM = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
PLACEHOLDER = "[Result cleared. Call the tool again if you need it.]"

CLEAR_ABOVE = 12_000  # input tokens
CLEAR_AT_LEAST = 4_000
KEEP_RESULTS = 3
COMPACT_ABOVE = 9_000  # input tokens that clearing cannot free


class SupportAgent:
    def __init__(self, memory_file, client=None):
        self.client = client or anthropic.Anthropic()
        self.shop = Shop(memory_file)
        self.history = []
        self.input_tokens = 0

    def send(self, text):
        self.make_room()
        # Memory is read once. What the agent writes to it shows in the next conversation.
        opening = "" if self.history else f"What you remember:\n{self.shop.recall()}\n\n"
        # The time goes into the new turn, and is stored as it was sent.
        self.history.append(
            {"role": "user", "content": f"{opening}[{datetime.now():%H:%M}] {text}"}
        )
        while True:
            reply = self.request(self.history)
            blocks = [block.model_dump(exclude_none=True) for block in reply.content]
            self.history.append({"role": "assistant", "content": blocks})
            if reply.stop_reason != "tool_use":
                return blocks[-1]["text"]
            results = [self.run(block) for block in blocks if block["type"] == "tool_use"]
            self.history.append({"role": "user", "content": results})

    def request(self, messages, **options):
        reply = self.client.messages.create(
            model=MODEL,
            max_tokens=1000,
            tools=TOOLS,
            # One breakpoint for the part that all conversations share, and one that moves on.
            system=[{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
            cache_control={"type": "ephemeral"},
            messages=messages,
            **options,
        )
        usage = reply.usage
        self.input_tokens = (
            usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        )
        return reply

    def run(self, call):
        result = getattr(self.shop, call["name"])(**call["input"])
        return {"type": "tool_result", "tool_use_id": call["id"], "content": json.dumps(result)}

    def old_results(self):
        lists = [m["content"] for m in self.history if isinstance(m["content"], list)]
        results = [block for blocks in lists for block in blocks if block["type"] == "tool_result"]
        return [result for result in results[:-KEEP_RESULTS] if result["content"] != PLACEHOLDER]

    def make_room(self):
        """Each edit re-bills all that follows it, so edit seldom and free a lot."""
        if self.input_tokens < CLEAR_ABOVE:
            return
        old = self.old_results()
        freed = sum(len(result["content"]) - len(PLACEHOLDER) for result in old) // 4
        if freed >= CLEAR_AT_LEAST and self.input_tokens - freed < COMPACT_ABOVE:
            for result in old:
                result["content"] = PLACEHOLDER
        else:
            self.compact()

    def compact(self):
        # The same tools and system, so that this request still reads them from the cache.
        ask = {"role": "user", "content": "Sum up this conversation for a colleague."}
        summary = self.request([*self.history, ask], tool_choice={"type": "none"}).content[-1].text
        self.history = [
            {"role": "user", "content": f"The conversation so far:\n{summary}"},
            {"role": "assistant", "content": "Understood."},
        ]
