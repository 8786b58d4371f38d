"""Agents that each have one fault, which `broken=False` mends. Each yields its conversations."""

import json
import random
from functools import partial
from itertools import pairwise

TURNS = 7
WORDS = (
    "the a of to and in is for with before after customer order refund parcel invoice address "
    "should must never always check confirm explain send wait return late damaged missing paid"
).split()


def prose(seed, lines):
    choose = random.Random(seed).choices
    return "\n".join(" ".join(choose(WORDS, k=14)).capitalize() + "." for _ in range(lines))


GUIDE = prose("guide", 100)


def clock(turn):
    return f"The time is 09:{turn:02}."


def message(role, content):
    return {"role": role, "content": content}


def tool(name, note="", fields=("id", "reason")):
    schema = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    function = {"name": name, "description": prose(name, 3) + note, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = [tool(name) for name in ("find_order", "refund", "track")]


def question(turn, topic=""):
    return message("user", prose(f"question {turn} {topic}", 2))


def exchange(turn, topic="", *, result=None, indent=None):
    """A finished turn: the question, a tool call, its result and the answer."""
    function = {"name": "track", "arguments": json.dumps({"id": str(turn)})}
    call = {"id": f"call_{turn}", "type": "function", "function": function}
    found = result or json.dumps({"notes": prose(f"result {turn} {topic}", 6)}, indent=indent)
    return [
        question(turn, topic),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": found},
        message("assistant", prose(f"answer {turn} {topic}", 2)),
    ]


def history(turns, topic=""):
    return [each for turn in turns for each in exchange(turn, topic)]


def request(turn, *, system=GUIDE, tools=TOOLS, past=None, topic=""):
    past = history(range(turn), topic) if past is None else past
    return {"tools": tools, "messages": [message("system", system), *past, question(turn, topic)]}


def with_notes(turn, notes):
    """The request of a turn, with a note ahead of the question in each turn that has one."""
    messages = [message("system", GUIDE)]
    for number in range(turn + 1):
        asked, *rest = exchange(number)
        messages.append(message("user", notes.get(number, "") + asked["content"]))
        messages += rest if number < turn else []
    return {"tools": TOOLS, "messages": messages}


def clock_in_system_prompt(turn, broken):
    if broken:
        return request(turn, system=f"{clock(turn // 2)}\n{GUIDE}")
    return with_notes(turn, {number: clock(number) for number in range(turn + 1)})


def clock_at_end_of_system_prompt(turn, broken):
    return request(turn, system=f"{GUIDE}\n{clock(turn if broken else 0)}")


def tool_order(turn, broken):
    start = turn // 3 if broken else 0
    return request(turn, tools=TOOLS[start:] + TOOLS[:start])


def tool_definition(turn, broken):
    note = f" {9 - turn // 3} calls are left." if broken else " Calls are limited."
    return request(turn, tools=[*TOOLS, tool("search", note)])


def tool_added(turn, broken):
    return request(turn, tools=TOOLS[:2] if broken and turn < 3 else TOOLS)


def key_order(turn, broken):
    """The order of a schema's keys is rendered. That of a message's own keys is not."""
    if broken:
        fields = ("id", "reason") if turn < 4 else ("reason", "id")
        return request(turn, tools=[*TOOLS, tool("search", fields=fields)])
    past = [dict(sorted(each.items(), reverse=turn >= 4)) for each in history(range(turn))]
    return request(turn, past=past)


def sliding_window(turn, broken):
    return request(turn, past=history(range(max(turn - 3, 0) if broken else 0, turn)))


def rewritten_result(turn, broken):
    """Old results are cut short. The twin cuts each before it is first sent."""
    results = ["[cut]" if number < turn - 2 or not broken else None for number in range(turn)]
    past = [each for n, result in enumerate(results) for each in exchange(n, result=result)]
    return request(turn, past=past)


def reformatted_result(turn, broken):
    """The history is loaded from a store that indents JSON."""
    indent = None if broken and turn < 4 else 2
    return request(turn, past=[each for n in range(turn) for each in exchange(n, indent=indent)])


def unstored_context(turn, broken):
    turns = [turn] if broken else range(turn + 1)
    return with_notes(turn, {number: prose(f"context {number}", 8) + "\n" for number in turns})


def message_spelling(turn, broken):
    """A question is stored as a list of parts. The fault also gives it a trailing space."""
    past = history(range(turn))
    if turn >= 3:
        past[0]["content"] = [{"type": "text", "text": past[0]["content"] + " " * broken}]
    return request(turn, past=past) | {"top_p": 1 - turn / 100, "seed": turn}


def one_conversation(agent, broken):
    yield [agent(turn, broken) for turn in range(TURNS)]


def user_ahead_of_guide(broken):
    for name in ("Ada", "Grace", "Edsger"):
        lines = [f"You are helping {name}.", GUIDE]
        system = "\n".join(lines if broken else lines[::-1])
        yield [request(turn, system=system, topic=name) for turn in range(3)]


def clock_in_one_shot_requests(broken):
    for number in range(4):
        lines = [clock(number), GUIDE]
        system = message("system", "\n".join(lines if broken else lines[::-1]))
        yield [{"messages": [system, question(0, number)]}]


def question_ahead_of_document(broken):
    for number in range(4):
        lines = [question(0, number)["content"], GUIDE]
        yield [{"messages": [message("user", "\n".join(lines if broken else lines[::-1]))]}]


def same_or_other_documents(broken):
    """Documents with nothing in common miss the cache too, and no change would mend that."""
    for number in range(3):
        document = GUIDE if broken else prose(f"document {number}", 100)
        yield [{"messages": [message("user", f"Review {number}:\n{document}")]}]


def randomly_edited(seed):
    """One conversation in which about half of the turns change something, anywhere, for good."""
    chance, tools, lines, past = random.Random(seed), list(TOOLS), GUIDE.splitlines(), []
    for turn in range(10):
        match chance.randrange(12) if turn else None:
            case 0:
                lines.insert(chance.randrange(len(lines) + 1), clock(turn))
            case 1:
                tools.insert(chance.randrange(len(tools) + 1), tool(f"tool_{turn}"))
            case 2:
                index = chance.randrange(len(tools))
                tools[index] = tool(tools[index]["function"]["name"], clock(turn))
            case 3 if len(past) > 2:
                del past[chance.randrange(len(past) - 1)]
            case 4:
                chance.choice(past)[chance.choice((0, 2, 3))]["content"] += f" ({turn})"
            case 5:
                past[:-1] = [exchange(turn, "summary")]
        messages = [dict(each) for finished in past for each in finished]
        yield request(turn, system="\n".join(lines), tools=list(tools), past=messages)
        past.append(exchange(turn))


def with_tool_steps(turns):
    """Each turn's request, and after it the one that hands the model its tool's result."""
    turns = list(turns)
    yield turns[0]
    for sent, following in pairwise(turns):
        yield sent | {"messages": sent["messages"] + following["messages"][-4:-2]}
        yield following


CAUSES = {
    clock_in_system_prompt: "system-changed",
    clock_at_end_of_system_prompt: "system-changed",
    tool_order: "tools-changed",
    tool_definition: "tools-changed",
    tool_added: "tools-changed",
    key_order: "tools-changed",
    sliding_window: "history-rewritten",
    rewritten_result: "history-rewritten",
    reformatted_result: "history-rewritten",
    unstored_context: "history-rewritten",
    message_spelling: "history-rewritten",
}
UNSHARED = (
    user_ahead_of_guide,
    clock_in_one_shot_requests,
    question_ahead_of_document,
    same_or_other_documents,
)
FAULTS = {
    **{
        agent.__name__: (partial(one_conversation, agent), cause) for agent, cause in CAUSES.items()
    },
    **{agent.__name__: (agent, "not-shared") for agent in UNSHARED},
}
