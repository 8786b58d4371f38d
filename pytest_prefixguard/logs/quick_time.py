"""A record's time without parsing the record, so that sorting a log costs little."""

import re

from pytest_prefixguard.logs.entry import seconds_or_none

_SCALAR = rb'(?:"(?:[^"\\]++|\\.)*+"|[-+.\w]++)'
_FIELD = rb'\s*"[^"\\]*+"\s*:\s*%s\s*' % _SCALAR
_TIME = rb'\s*"(timestamp|startTime|start_time|started_at|startedDateTime)"\s*:\s*(%s)\s*' % _SCALAR
# A field is at the top level if only plain values stand between it and either end of the record.
_AT_THE_START = re.compile(rb"\{(?:%s,)*?%s[,}]" % (_FIELD, _TIME))
_AT_THE_END = re.compile(rb",%s(?:,%s)*+\}\s*\Z" % (_TIME, _FIELD))
_OPENS_A_REQUEST = re.compile(rb'\{\s*"(?:request|body|model|messages|system|max_tokens)"')
_REACH = 1000


class QuickTime:
    """Finds record times in one file.

    A shortcut is trusted once a parsed record has confirmed it.
    """

    def __init__(self) -> None:
        self._is_trusted: dict[bytes, bool] = {}
        self._way = b""
        self.time: float | None = None

    def finds(self, data: bytes) -> bool:
        """Whether `time` now holds the record's time."""
        self._way, self.time = b"", None
        if found := _AT_THE_START.match(data, 0, _REACH) or _AT_THE_END.search(data[-_REACH:]):
            self._way, self.time = found[1], seconds_or_none(found[2].strip(b'"').decode("latin-1"))
        elif (found := _OPENS_A_REQUEST.match(data)) and b'"timestamp"' not in data:
            self._way = found[0]
        return self._is_trusted.get(self._way, False)

    def check(self, time: float | None, *, is_one_record: bool) -> None:
        """Compare the latest find with what parsing gave."""
        if self._way:
            self._is_trusted.setdefault(self._way, is_one_record and time == self.time)
