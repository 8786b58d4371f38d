import os
import shutil
import sys
import venv

import pytest

AGENT = ("--", sys.executable, "agent.py")
TURNS = ("--say", "hello", "--say", "where is my order?", "--say", "thanks")
CHAT = """
history = []
for line in {lines}:
    history.append(user(line))
    {edit}
    history.append(ask({system}, history))
"""


def chat(lines="sys.stdin", edit="pass", system="RULES"):
    return CHAT.format(lines=lines, edit=edit, system=system)


def origin(output):
    return next(line for line in output.splitlines() if line.startswith("origin"))


def test_a_stable_program_leaves_no_trace_and_sees_no_key(run, write_agent, project):
    (project / "conftest.py").write_text("raise SystemExit('conftest')")
    (project / "pytest.ini").write_text("[pytest]\naddopts = --nonsense")
    start = "open('log', 'w').close()\nassert os.environ['OPENAI_API_KEY'] != 'secret'"
    write_agent(start + "\nassert 'pytest' not in sys.modules" + chat())
    code, output = run(*TURNS, *AGENT, OPENAI_API_KEY="secret", PYTEST_ADDOPTS="--nonsense")
    assert code == 0, output
    assert output.startswith("stable: ")
    assert "main agent (agent.py:8)" in output
    assert "3 requests" in output
    assert "could not apply" not in output
    assert not (project / "log").exists()


def test_a_program_that_starts_pytest_has_the_fixture_of_time_machine(run, write_agent):
    write_agent("""
        def test_agent(time_machine):
            time_machine.move_to(0)
            assert datetime.date.today().year <= 1970
            ask(RULES, [user("hi")])

        if __name__ == "__main__":
            import pytest
            sys.exit(pytest.main(["-p", "time_machine", __file__]))
    """)
    code, output = run("--mutations", "repeat", *AGENT)
    assert code == 0, output


def test_of_two_clock_reads_the_one_in_the_prompt_is_blamed(run, write_agent):
    write_agent("""
        now = datetime.datetime.now()
        print("started", datetime.datetime.now())
        ask(f"It is {now}. {RULES}", [user("hi")])
    """)
    code, output = run(*AGENT)
    assert code == 1, output
    assert "when the clock moves" in output
    assert "now = datetime" in origin(output)
    assert "started" not in output
    assert "pytest" not in output


@pytest.mark.parametrize(
    ("value", "mutation"),
    [
        ("f'{datetime.datetime.now():%H:%M}'", "clock"),
        ("subprocess.getoutput('git status --short')", "git-dirty"),
    ],
)
def test_the_world_changes_between_turns(run, write_agent, value, mutation):
    write_agent(chat(edit=f"history[0] = user({value} + RULES)"))
    code, output = run(*TURNS, *AGENT)
    assert code == 1, output
    assert f"mutation  {mutation}" in output
    assert "history[0] = " in origin(output)


def test_the_line_that_cuts_the_history_is_traced(run, write_agent):
    write_agent(chat(edit="history = history[-3:]"))
    code, output = run(*TURNS, "--say", "and", "--say", "more", *AGENT)
    assert code == 1, output
    assert "history[-3:]" in origin(output)


def test_tools_finish_in_another_order(run, write_agent):
    write_agent("""
        import asyncio
        tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
        results = []
        async def use(call):
            results.append(call["function"]["name"])
        async def use_all(calls):
            await asyncio.gather(*map(use, calls))
        history = []
        for line in sys.stdin:
            history += [user(line)]
            history += [reply := ask(RULES + "".join(results[-2:] or "ab"), history, tools=tools)]
            asyncio.run(use_all(calls := reply["tool_calls"]))
            history += [{"role": "tool", "tool_call_id": c["id"], "content": "ok"} for c in calls]
            history += [ask(RULES + "".join(results[-2:]), history, tools=tools)]
    """)
    code, output = run(*TURNS, "--call", "a", "--call", "b", *AGENT)
    assert code == 1, output
    assert "task-order" in output


def test_a_program_may_read_to_the_end_and_prompt_forever(run, write_agent):
    write_agent(chat(lines="sys.stdin.readlines()") + "while True: print('> ', sys.stdin.read())")
    code, output = run("--say", "hello", "--say", "bye", "--mutations", "clock", *AGENT)
    assert code == 0, output
    assert "2 requests" in output


@pytest.mark.posix
def test_a_program_installed_in_another_environment_is_blamed(run, write_agent, tmp_path):
    venv.create(tool := tmp_path / "tool", symlinks=True)
    packages = next(tool.glob("lib/*/site-packages"))
    source = "def main():\n    ask(f'{datetime.datetime.now():%H:%M} {RULES}', [user('hi')])"
    write_agent(source, packages / "shop.py")
    script = tool / "bin/shop"
    script.write_text(f"#!{tool}/bin/python\nimport sys\nfrom shop import main\nsys.exit(main())")
    script.chmod(0o755)
    code, output = run("--", script)
    assert code == 1, output
    assert "shop.py:15 in main" in origin(output)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(("system", "expected"), [("Be brief.", 0), ("$(git rev-parse HEAD)", 1)])
@pytest.mark.posix
def test_a_program_that_is_not_python(run, project, system, expected):
    (project / "agent.sh").write_text(rf"""
        curl -s "$OPENAI_BASE_URL/chat/completions" -d "{{\"model\": \"gpt-4o\", \"messages\": [
            {{\"role\": \"system\", \"content\": \"{system}\"}},
            {{\"role\": \"user\", \"content\": \"hi\"}}]}}"
    """)
    code, output = run("--", "bash", "agent.sh")
    assert code == expected, output
    assert "could not apply: clock, listing-order" in output
    assert "check.py" not in output


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--", "no-such-program"], "no-such-program could not be started"),
        (["--", "sh", "-c", "echo out of order; exit 3"], "    out of order"),
        (["--", "pwd"], "sent no model request"),
        (["--timeout", "4", "--", "sleep", "60"], "raise --timeout"),
        (["--skip", "clok=why", "--", "true"], "did you mean 'clock'?"),
        (["--call", "bash=ls", "--", "true"], "as a JSON object"),
        ([], "Missing argument"),
    ],
)
@pytest.mark.posix
def test_what_cannot_be_checked_exits_with_two(run, words, said):
    code, output = run(*words)
    assert code == 2, output
    assert said in output
    assert "Traceback" not in output


def test_settings_come_from_the_file(run, write_agent, project):
    (project / "pyproject.toml").write_text("[tool.prefixguard]\nforbid = ['rules of the']")
    write_agent("ask(RULES, [user('hi')])")
    code, output = run("--mutations", "repeat", *AGENT)
    assert code == 1, output
    assert "forbidden text" in output


def test_a_marked_test_blames_a_line_of_its_subprocess(guarded, pytester, write_agent):
    lines = "[f'Question number {n}' for n in range(5)]"
    write_agent(chat(lines, edit="history = history[-3:]"), pytester.path / "agent.py")
    run = guarded("""
        import subprocess, sys, pytest

        @pytest.mark.prefixguard(fake=True)
        def test_agent():
            subprocess.run([sys.executable, "agent.py"], check=True)
    """)
    assert "history[-3:]" in run.row("test_agent", "origin")


def test_a_slow_program_is_not_run_again_once_a_mutation_has_failed(run, write_agent):
    write_agent("""
        subprocess.run(["sleep", "3.1"])
        started = datetime.datetime.now()
        ask(f"It is {datetime.datetime.now():%H:%M}. {RULES}", [user("hi")])
    """)
    code, output = run("--skip=repeat=the test is quicker", *AGENT)
    assert code == 1, output
    assert "It is" in origin(output)
    assert "passed" not in output


def test_a_module_without_bytecode_is_compiled_once(run, write_agent, project, tmp_path):
    (library := tmp_path / "library").mkdir()
    (library / "shop.py").write_text("NAME = 'Shop'")
    write_agent(f"""
        def note(event, args):
            if event == "compile" and args[1].endswith("shop.py"):
                open({str(tmp_path / "out/compiled")!r}, "a").write("once ")
        sys.addaudithook(note)
        sys.path.append({str(library)!r})
        import shop
        ask(shop.NAME + RULES, [user("hi")])
    """)
    code, output = run("--writable", tmp_path / "out/compiled", *AGENT)
    assert code == 0, output
    assert (tmp_path / "out/compiled").read_text() == "once "
    assert os.listdir(library) == ["shop.py"]


def test_a_slow_program_is_blamed_for_the_git_call_behind_the_first_change(run, write_agent):
    write_agent("""
        root = subprocess.getoutput("git rev-parse --show-toplevel")
        lines = subprocess.getoutput("git status --short").splitlines()
        branch = subprocess.getoutput("git branch --show-current")
        diff = subprocess.getoutput("git diff --stat")
        subprocess.run(["sleep", "3.1"])
        ask(f"{len(lines)} files have changed.\\n{RULES}\\n{diff}", [user("hi")])
    """)
    code, output = run("--mutations=git-dirty", *AGENT)
    assert code == 1, output
    assert "git status" in origin(output)
    assert "passes with --stable-across turns" in output


def test_a_program_that_is_cut_off_gets_a_warning(run, write_agent, tmp_path):
    write_agent(f"""
        ask(RULES, [user("hi")])
        if not os.path.exists(once := {str(tmp_path / "out/once")!r}):
            open(once, "w").close()
            subprocess.run(["sleep", "60"])
    """)
    code, output = run("--mutations=repeat", "--writable", tmp_path / "out/once", *AGENT)
    assert code == 0, output
    assert "warning: the program was still running 8 s after its last reply" in output
    assert "sent one request, so no history was checked" in output


def test_a_tool_gets_the_given_arguments_and_output_is_quoted_as_it_is(run, write_agent):
    write_agent("""
        tools = [{"type": "function", "function": {"name": "bash"}}]
        sys.exit(ask(RULES, [user("hi")], tools=tools)["tool_calls"][0]["function"]["arguments"])
    """)
    command = "pytest --prefixguard-all skip=1 # write under tmp_path"
    code, output = run("--call", f'bash={{"command": "{command}"}}', *AGENT)
    assert code == 2, output
    assert output.startswith("unchecked: the program ended with exit code 1")
    assert command in output
