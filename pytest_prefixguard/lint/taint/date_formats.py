"""Whether a date format is finer than a day."""

import re

_TIME_DIRECTIVE = re.compile(r"%[-_0^#]?[HIklMSfpPrRTXcs+]")
_TIME_TOKEN = re.compile(r"HH|hh|mm|ss")  # arrow's and pendulum's


def shows_time_of_day(form: str) -> bool:
    pattern = _TIME_DIRECTIVE if "%" in form else _TIME_TOKEN
    return bool(pattern.search(form.replace("%%", "")))
