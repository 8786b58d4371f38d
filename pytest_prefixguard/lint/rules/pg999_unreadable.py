from pytest_prefixguard.lint.rules.rule import Rule

RULE = Rule(
    code="PG999",
    name="unreadable code",
    subject="code",
    changes="",
    advice="mend the syntax or the encoding, or list the file under `exclude`",
    what="""
        Code that holds a sink, or that a flow passes through, and that cannot be decoded or
        parsed. Code that no prompt depends on is never parsed, and so never reported.
    """,
    why="""
        The linter cannot vouch for a prompt whose code it could not read.
    """,
    example="""
        def build_system_prompt(name):
            return "You help " + name +
    """,
    instead="""
        def build_system_prompt(name):
            return "You help " + name
    """,
)
