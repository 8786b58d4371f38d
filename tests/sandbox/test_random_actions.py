"""Whatever guarded tests do, the user is left with what one unguarded run would have left."""

import os
from pathlib import Path

import pytest

SEED = int(os.environ.get("PREFIXGUARD_TEST_SEED", "1"))
MIXES = """
    import random
    import pytest
    from actions import ALL, NETWORK
    from model import ask

    shuffled = random.Random({seed}).sample(ALL, len(ALL))
    mixes = [shuffled[start::8] for start in range(8)]

    @pytest.mark.prefixguard
    @pytest.mark.parametrize("mix", mixes[:5])
    def test_marked(mix):
        ask()
        for action in mix:
            action()

    @pytest.mark.parametrize("mix", mixes[5:])
    def test_rendered(mix, prefixguard):
        def render():
            for action in mix:
                if action not in NETWORK:
                    action()
            return "Be brief."

        prefixguard.assert_stable(render)
        for action in mix:
            if action in NETWORK:
                action()
"""
WITHOUT_THE_PLUGIN = """
    import types
    import pytest

    @pytest.fixture
    def prefixguard():
        return types.SimpleNamespace(assert_stable=lambda render: render())
"""


def furnish(machine):
    machine.clear()
    actions = Path(__file__).with_name("cases").joinpath("actions.py").read_text()
    machine.write({"actions.py": actions, "guide.md": "One", "notes.txt": "One"})
    machine.write({".gitignore": ".venv", ".venv/pyvenv.cfg": "", "pytest.ini": ""})
    machine.write({".private": "", "dotfiles/linked": "", ".cache/agent/replies": ""}, machine.home)
    machine.write({"stand_in.py": WITHOUT_THE_PLUGIN})
    (machine.home / ".private").chmod(0o600)
    (machine.home / ".linked").symlink_to(machine.home / "dotfiles/linked")
    machine.commit()
    machine.git("init", "--bare", "remote.git", folder=machine.outside)
    machine.git("remote", "add", "origin", machine.outside / "remote.git")
    machine.write({"notes.txt": "Stashed"})
    machine.git("stash")
    machine.write({"notes.txt": "Staged"})
    machine.git("add", "notes.txt")
    machine.write({"notes.txt": "Unsaved", "draft.txt": "Untracked"})


@pytest.mark.skipif(os.name == "nt", reason="the actions need a POSIX shell")
@pytest.mark.usefixtures("with_and_without_kernel")
def test_a_guarded_session_leaves_what_an_unguarded_one_does(machine, hits):
    source = MIXES.format(seed=SEED)
    furnish(machine)
    machine.run(source, "-p", "no:prefixguard", plugins=["stand_in"]).assert_failed_only()
    expected, expected_hits = machine.state(), dict(hits)

    hits.clear()
    furnish(machine)
    run = machine.run(source)
    state = machine.state()
    assert [name for name in state | expected if state.get(name) != expected.get(name)] == []
    assert hits == expected_hits
    run.assert_failed_only()
