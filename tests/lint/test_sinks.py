"""Sinks that users add, and which sink a finding names."""

import pytest

SETTINGS = "[tool.prefixguard.extend-models.sinks]\n{}"


@pytest.mark.parametrize(
    ("model", "code"),
    [
        ('names.prompt = ["*preamble"]', "def Make_Preamble():\n    return time.ctime()"),
        ('names.tools = ["toolbelt_*"]', "def toolbelt_for(a, b):\n    return list({a, b})"),
        ('calls.prompt = ["oracle.*(0)"]', "oracle.consult(time.ctime())"),
        ('calls.prompt = ["consult(brief)"]', "consult(brief=time.ctime())"),
    ],
)
def test_any_name_in_the_models_is_found(project, model, code):
    assert not project.write({"a.py": f"import time\n{code}"}).findings()
    assert project.write({"pyproject.toml": SETTINGS.format(model)}).findings()


def test_a_finding_names_the_main_request(project):
    code = """
        import time
        def rules():
            return f"It is {time.time()}"
        def make_title(client, history):
            client.messages.create(system=f"{rules()} Name this chat.", messages=history)
        def answer(client, history):
            text = f"{rules()} Answer."
            client.messages.create(system=text, messages=history)
    """
    assert [f["sink"]["line"] for f in project.write({"a.py": code}).findings()] == [9]
