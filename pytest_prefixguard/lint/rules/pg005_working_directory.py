from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse


def _fires(use: SourceUse) -> bool:
    return "[test]" not in use.path and use.in_working_directory()


RULE = Rule(
    code="PG005",
    name="working directory's contents in the prefix",
    subject="a listing of the working directory",
    changes="changes as files come and go",
    advice="env-in-prefix",
    hooks=Hooks(_fires),
    sources=(volatility.WORKSPACE,),
    what="""
        A listing of the directory that the agent works in, sorted or not, that reaches a system
        prompt or a tool definition. That directory is `.`, `os.getcwd()`, `Path.cwd()`, or a value
        named like `workspace` or `work_dir`. Other folders are taken to be fixed; see PG102.
    """,
    why="""
        The first file that the agent creates changes the listing, and the whole history is billed
        again.
    """,
    example="""
        import os

        def build_system_prompt():
            return "Files here: " + ", ".join(sorted(os.listdir(".")))
    """,
    instead="""
        import os

        def list_files():  # offered to the model as a tool
            return sorted(os.listdir("."))

        def build_system_prompt():
            return "Call list_files to see the files here."
    """,
)
