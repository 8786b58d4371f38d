import pytest
from broken_agent import Agent


@pytest.mark.prefixguard
def test_fixes_a_typo(client):
    assert Agent(client).send("Fix the typo in the README.") == "Fixed."
