from pytest_prefixguard.lint.rules.pg202_history_rewrite import rolling
from pytest_prefixguard.lint.rules.rule import Rule

RULE = Rule(
    code="PG202",
    name="old tool results rewritten",
    subject="a rolling edit of old tool results",
    changes="takes in one more result on each turn",
    advice="history-rewrite",
    sources=(rolling.KIND,),
    sinks=(),
    search=rolling.search,
    what="""
        A loop that replaces, shortens or removes tool results, images or other content at a
        distance from the end of the history: all but the newest few, those before the last user
        turn, or those that a walk from the end has already seen a newer one of.

        An edit in batches is clean, and so is an edit of the stored history that waits for a size
        threshold. The same edit of a fresh copy is not, because the copy stays above the threshold.
    """,
    why="""
        Each turn rewrites a result that the last request sent whole, and everything behind that
        result is billed again. That can cost more than the cleared tokens save.
    """,
    example="""
        def prune(history):
            results = [message for message in history if message["role"] == "tool"]
            for result in results[:-2]:
                result["content"] = "[cleared]"
    """,
    instead="""
        def prune(history, tokens):
            if tokens < 100_000:
                return
            results = [message for message in history if message["role"] == "tool"]
            for result in results[:-2]:
                result["content"] = "[cleared]"
    """,
)
