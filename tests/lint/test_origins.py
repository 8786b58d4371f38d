import pytest

from pytest_prefixguard.lint.origins import volatile_origins

FILES = {
    "agent.py": """\
        import time
        STARTED = time.time()
        NAMES = {"a", "b"}
        def text():
            return f"{STARTED}"
        def send(client):
            client.messages.create(system=", ".join(NAMES))
    """,
    "test_agent.py": """\
        import agent, pytest
        def test_lambda(prefixguard):
            prefixguard.assert_stable(lambda: agent.text())
        @pytest.mark.prefixguard
        def test_marked(client):
            agent.send(client)
    """,
}


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("agent.py", 4, ("PG001", 2, "<module>", "time.time()")),
        ("test_agent.py", 3, ("PG001", 2, "<module>", "time.time()")),
        ("test_agent.py", 4, ("PG101", 3, "<module>", '{"a", "b"}')),
    ],
)
def test_origins_of_one_function(project, name, line, expected):
    root = project.write(FILES).root
    (origin,) = volatile_origins(root / name, line, root)
    assert origin.path == root / "agent.py"
    assert (origin.code, origin.line, origin.function, origin.text) == expected
