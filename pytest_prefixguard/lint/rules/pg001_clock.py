from datetime import datetime, timedelta
from time import struct_time

from pytest_prefixguard.lint.rules.rule import Rule
from pytest_prefixguard.lint.taint import volatility
from pytest_prefixguard.lint.taint.date_formats import shows_time_of_day
from pytest_prefixguard.lint.taint.hooks import Hooks, SourceUse

_DAY_PARTS = frozenset(
    "date year month day days weekday isoweekday isocalendar toordinal tzinfo tzname "
    "utcoffset dst tm_year tm_mon tm_mday tm_wday tm_yday tm_zone tm_gmtoff tm_isdst "
    "to_date_string day_name month_name normalize quarter timezone timezone_name "
    "[0] [1] [2]".split()
)
_TIME_PARTS = frozenset({"hour", "minute", "second", "time", "tm_hour", "tm_min"})
_CONVERTERS = frozenset({"ctime", "asctime", "localtime", "gmtime", "formatdate"})


def _fires(use: SourceUse) -> bool:
    if "[test]" in use.path:  # a deadline or a cache's age chooses no words by the hour
        return use.part in _TIME_PARTS
    is_standard = use.name.startswith(("datetime.", "time."))
    if is_standard and use.asks_for_what_none_has(datetime, timedelta, struct_time, float, str):
        return False
    if use.function in _CONVERTERS and use.arguments:
        return False
    if use.name.endswith("time.strftime"):
        forms = use.strings()
        return use.arguments == 1 and (not forms or any(map(shows_time_of_day, forms)))
    if use.clipped and not use.name.startswith("time."):
        return False
    return use.part not in (*_DAY_PARTS, "[order]", "[size]")


RULE = Rule(
    code="PG001",
    name="clock in the prefix",
    subject="the current time",
    changes="changes as the clock moves",
    advice="clock-in-prefix",
    hooks=Hooks(_fires),
    sources=(volatility.CLOCK,),
    what="""
        A clock reading finer than a day that reaches a system prompt or a tool definition.
        Precision travels with the value: `.date()`, `%Y-%m-%d` and `%Z` are clean.
    """,
    why="""
        The prefix changes each time the printed time does, and everything behind it, the whole
        history included, is billed again at the full price.
    """,
    example="""
        from datetime import datetime

        def ask(client, history):
            system = f"You book ferries. It is {datetime.now():%H:%M}."
            return client.messages.create(system=system, messages=history)
    """,
    instead="""
        from datetime import datetime

        def ask(client, history, question):
            history.append({"role": "user", "content": f"[{datetime.now():%H:%M}] {question}"})
            return client.messages.create(system="You book ferries.", messages=history)
    """,
)
