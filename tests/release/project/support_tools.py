"""The shop's tools. Two are resident; the rest are found through tool search when needed."""

from pathlib import Path


def tool(name, description, *parameters, **options):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"name": name, "description": description, "input_schema": schema, **options}


TOOLS = [
    {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"},
    tool("look_up_order", "An order's items and each step of its delivery.", "order"),
    tool("remember", "Keep a fact about this customer for later conversations.", "fact"),
    # These stay outside the cached prefix until the model asks for them.
    tool("refund", "Refund an order in full.", "order", defer_loading=True),
    tool("change_address", "Send an order elsewhere.", "order", "address", defer_loading=True),
    tool("escalate", "Hand the case to a person.", "reason", defer_loading=True),
]


class Shop:
    def __init__(self, memory_file):
        self.memory_file = Path(memory_file)

    def recall(self):
        return self.memory_file.read_text("utf-8") if self.memory_file.exists() else "Nothing yet."

    def remember(self, fact):
        with self.memory_file.open("a", encoding="utf-8") as memory:
            memory.write(f"- {fact}\n")
        return "Kept."

    def look_up_order(self, order):
        scans = [{"depot": f"Depot {number}", "status": "in transit"} for number in range(40)]
        return {"order": order, "items": ["kettle"], "scans": scans}

    def refund(self, order):
        return {"order": order, "refunded": True}

    def change_address(self, order, address):
        return {"order": order, "address": address}

    def escalate(self, reason):
        return {"queued": True, "reason": reason}
