"""Which findings are shown by default."""

import pytest

HEAD = "import time\nfrom dataclasses import dataclass\nRULES = 'Be brief. ' * 300\n"
ONE_SHOT = """
def ask(client, question):
    {}
    client.messages.create(system=text, messages=[{{"role": "user", "content": question}}])
"""
NAMED_LIST = """
def ask(llm, question):
    sent = [{{"role": "system", "content": time.ctime()}}, {{"role": "user", "content": question}}]
    reply = llm.generate(sent)
    {}
"""
RECORD = (
    "@dataclass\nclass Outcome:\n    system_message: str\nOutcome(system_message=time.ctime())\n"
)
AFAR = """
def a(): return time.ctime()
def b(): return a()
def c(): return b()
def d(): return c()
"""
RECORD_ID = """
import uuid
def new_id(): return uuid.uuid4().hex
def label(): return "Desk " + new_id()
class Desk:
    def __init__(self): self.label = ""
    def get(self): return self.label
def ask(client, history):
    desk = Desk()
    desk.label = label()
    client.messages.create(system=desk.get(), messages=history)
"""
AFTER_AN_ERROR = """
class Chat:
    def ask(self, history):
        try:
            self.client.messages.create(system=f"Mode: {self.mode}", messages=history)
        except ValueError:
            self.mode = "plain"
"""
CLOCK_MESSAGE = "{'role': 'system', 'content': time.ctime()}"

LOW = {
    "a notice on a screen": f"import textual\ndef tick(view):\n    view.rows = [{CLOCK_MESSAGE}]",
    "from afar into one request": AFAR + ONE_SHOT.format("text = d() + RULES"),
    "the id of a record": RECORD_ID,
    "state that an error sets": AFTER_AN_ERROR,
    "a message that is handed over": f"def tick(bus):\n    bus.publish({CLOCK_MESSAGE})",
    "a one-off request": "def suggest_replies(ask):\n    ask(system_prompt=time.ctime())",
    "an unread constant": "SYSTEM_PROMPT = time.ctime()",
    "a printed field": RECORD + "def show(outcome):\n    print(outcome.system_message)",
    "a field that is shown at once": RECORD.partition("Outcome(")[0]
    + "def show():\n    p.run(x); print(Outcome(system_message=time.ctime()).system_message)",
    "a stored key": "def save(db):\n    db.insert({'system_prompt': time.ctime()})",
    "a settings row": "db.insert({'model': m, 'tools': list({a, b}), 'owner': o})",
    "last in one request": ONE_SHOT.format("text = RULES + f'Now: {time.time()}.'"),
    "added last": ONE_SHOT.format("text = RULES; text += time.ctime()"),
    "last in a template": ONE_SHOT.format("text = 'It is {now}.'.format(now=time.time())"),
    "a list that is only sent": NAMED_LIST.format("return reply"),
}
HIGH = {
    "from afar ahead of a history": AFAR + "client.messages.create(system=d(), messages=history)",
    "an SDK call, whatever its function's name": "def suggest_replies(history):\n"
    "    client.messages.create(system=time.ctime(), messages=history)",
    "a builder that nothing calls": "def build_system_prompt():\n    return time.ctime()",
    "a field that is sent": RECORD + "def send(x):\n    Agent(instructions=x.system_message)",
    "a keyword of a library": "run(system_prompt=time.ctime())",
    "first in one request": ONE_SHOT.format("text = f'Now: {time.time()}' + RULES"),
    "first in a string": ONE_SHOT.format("now = time.time(); text = f'{now} {RULES}'"),
    "added first": ONE_SHOT.format("text = time.ctime(); text += RULES"),
    "first in a template": ONE_SHOT.format(f"text = '{{now}}{'.' * 500}'.format(now=time.time())"),
    "a list that grows": NAMED_LIST.format("sent.append(reply)"),
    "a list that leaves": NAMED_LIST.format("return sent"),
}


def confidences(project, files):
    return [f["confidence"] for f in project.write(files).findings("--confidence=low")]


@pytest.mark.parametrize("name", LOW)
def test_low(project, name):
    assert confidences(project, {"a.py": HEAD + LOW[name]}) == ["low"]


@pytest.mark.parametrize("name", HIGH)
def test_high(project, name):
    assert confidences(project, {"a.py": HEAD + HIGH[name]}) == ["high"]


@pytest.mark.parametrize(
    ("path", "confidence"),
    [("tests/a.py", "low"), ("test_a.py", "low"), ("examples/a.py", "low"), ("latest.py", "high")],
)
def test_where_the_source_is(project, path, confidence):
    app = "def ask(text):\n    client.messages.create(system=text, messages=history)"
    files = {"app.py": app, path: "import time\nfrom app import ask\nask(time.ctime())"}
    assert confidences(project, files) == [confidence]


def test_an_example_that_is_asked_for_is_shown(project):
    timed = "import time\ndef build_system_prompt():\n    return time.ctime()\n"
    project.write({"pyproject.toml": "", "app.py": "", "examples/a.py": timed})
    assert project.findings("app.py", "examples/a.py") == []
    assert project.sources("examples/a.py") == [("PG001", "examples/a.py", 3)]
