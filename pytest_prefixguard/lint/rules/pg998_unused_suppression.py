from pytest_prefixguard.lint.rules.rule import Rule

RULE = Rule(
    code="PG998",
    name="unused suppression",
    subject="a suppression",
    changes="",
    advice="remove the comment, or move it to the line of the source or the sink",
    what="""
        A `# prefixguard: ignore[...]` comment that suppresses nothing, or names no rule.
    """,
    why="""
        A comment that outlives its finding hides the next fault on that line.
    """,
    example="""
        def build_system_prompt():
            return "You book ferries."  # prefixguard: ignore[PG001]
    """,
    instead="""
        def build_system_prompt():
            return "You book ferries."
    """,
)
