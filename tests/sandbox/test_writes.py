"""Fake replies leave nothing behind, and a write that is refused comes with advice that works."""

import pytest

CACHE = """
    import os, sqlite3, subprocess
    from contextlib import closing
    from pathlib import Path
    import pytest
    from model import agent, ask

    @pytest.mark.prefixguard
    @pytest.mark.parametrize("name", ["replies.db", "~/.cache/agent/replies.db"])
    def test_cached(name):
        with closing(sqlite3.connect(os.path.expanduser(name))) as cache, cache:
            cache.execute("create table if not exists replies(text)")
            if not cache.execute("select * from replies").fetchall():
                cache.execute("insert into replies values (?)", [ask()])
            assert cache.execute("select * from replies").fetchall() == [("real",)]

    def test_rolls_back_on_a_strange_reply(prefixguard):
        if ask() != "real":
            subprocess.run(["./roll-back"], check=True)
        prefixguard.assert_stable(lambda: "Be brief.")

    def test_render_that_caches(prefixguard):
        prefixguard.assert_stable(lambda: Path("leaked").write_text(ask()) and None)

    def test_tools(prefixguard, tmp_path):
        def tool():
            for folder in (Path(), Path.home(), Path.home() / ".cache/agent", tmp_path):
                with (folder / "leaked").open("a") as file:
                    file.write("x")
            subprocess.run(["git", "reset", "--hard"], check=True)

        talk = prefixguard.assert_append_only(lambda: agent(tool), turns=3, call=["work"])
        assert len(talk.requests) == 6
        assert (tmp_path / "leaked").read_text() == "xxx"

    def test_tools_that_make_folders_and_programs(prefixguard, tmp_path):
        (tmp_path / "old").mkdir()
        (tmp_path / "old/file").touch()

        def tool():
            script = "rm -r old; mkdir empty; echo true > run; chmod +x run; ln -s empty link"
            subprocess.run(script, shell=True, cwd=tmp_path)

        prefixguard.assert_append_only(lambda: agent(tool), turns=2, call=["work"])
        assert sorted(os.listdir(tmp_path)) == ["empty", "link", "run"]
        assert os.access(tmp_path / "run", os.X_OK)
        assert os.readlink(tmp_path / "link") == "empty"
"""
OUTSIDE = """
    import os
    from pathlib import Path
    import pytest
    from model import ask

    FOLDER = Path(os.environ["OUTSIDE"])

    def write(name):
        (FOLDER / name).mkdir(exist_ok=True)
        with (FOLDER / name / "log").open("a") as log:
            log.write("x")
        return "Be brief."

    @pytest.mark.prefixguard
    def test_refused():
        ask(write("refused"))

    def test_refused_render(prefixguard):
        prefixguard.assert_stable(lambda: write("render"))

    @pytest.mark.prefixguard(writable=[FOLDER / "marker"])
    def test_marker():
        ask(write("marker"))

    def test_method(prefixguard):
        prefixguard.assert_stable(lambda: write("method"), writable=[FOLDER / "method"])

    @pytest.mark.prefixguard
    def test_flag_and_settings():
        ask(write("flag") + write("settings"))
"""


@pytest.mark.usefixtures("with_and_without_kernel")
@pytest.mark.posix
def test_fake_replies_leave_nothing_behind(machine, hits):
    script = "#!/bin/sh\ngit reset -q --hard && git clean -qfd\n"
    machine.write({"roll-back": script, "notes.txt": "Committed"})
    machine.write({".cache/agent/older": ""}, machine.home)
    machine.commit()
    machine.write({"notes.txt": "Unsaved"})
    machine.run(CACHE).assert_failed_only()
    assert hits.total() == 3
    assert (machine.project / "notes.txt").read_text() == "Unsaved"
    assert not list(machine.top.rglob("leaked"))


@pytest.mark.posix
def test_a_write_outside_is_refused_until_it_is_allowed(machine, hits):
    outside = machine.outside
    machine.write({"pyproject.toml": f"[tool.prefixguard]\nwritable = ['{outside / 'settings'}']"})
    run = machine.run(OUTSIDE, f"--prefixguard-writable={outside / 'flag'}")
    run.assert_failed_only("test_refused", "test_refused_render")
    for test, name in (("test_refused", "refused"), ("test_refused_render", "render")):
        assert "PrefixUnchecked" in run.failures[test]
        assert f"writable=['{outside / name}" in run.failures[test]
    assert (outside / "refused/log").read_text() == "x"
