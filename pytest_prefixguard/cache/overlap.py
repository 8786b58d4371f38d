"""How much text prompts have in common, wherever it stands in them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import and_

from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.prefix.block import BYTES_PER_TOKEN
from pytest_prefixguard.prefix.difference import shared_length
from pytest_prefixguard.providers import Request
from pytest_prefixguard.providers.contents import is_opaque, system_of, tools_of

_WORD = re.compile(r"\W*\w{1,24}")
_NUMBER = re.compile(r"\w*\d\w*")
_FEW_WORDS = 30
_SAMPLE_LENGTH = 48  # characters, which two texts do not share by chance


@lru_cache(maxsize=16)
def _phrases(text: str) -> Counter[tuple[str, ...]]:
    """Runs of three words. Any two long texts share most of their single words."""
    words = _WORD.findall(text)
    return Counter(zip(words, [*words[1:], ""], [*words[2:], "", ""], strict=False))


def common_characters(texts: Sequence[str]) -> int:
    common = reduce(and_, map(_phrases, texts))
    return sum(len(phrase[0]) * count for phrase, count in common.items())


def common_tokens(prompts: Sequence[Prefix]) -> int:
    return common_characters([prompt.text for prompt in prompts]) // BYTES_PER_TOKEN


def sampled_common(old: str, new: str, samples: int) -> int:
    """About how many characters of `new` are in `old` too. It is quick enough for large logs."""
    start = shared_length(old, new)
    most = min(len(old), len(new)) - start
    end = bisect_left(range(1, most + 1), True, key=lambda n: not old.endswith(new[-n:]))
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    step = max(len(new) // samples, _SAMPLE_LENGTH)
    places, found, shift = range(step // 2, len(new) - _SAMPLE_LENGTH, step), 0, 0
    for at in places:
        piece = new[at : at + _SAMPLE_LENGTH]
        # Most pieces stand as far from their old place as the one before them did.
        if old.startswith(piece, max(at + shift, 0)):
            found += 1
        elif (position := old.find(piece)) >= 0:
            found, shift = found + 1, position - at
    return start + end + min(len(new) * found // max(len(places), 1), len(old))


def stands_early(a: Prefix, b: Prefix) -> bool:
    """Whether the first difference stands ahead of most of the text that the two share."""
    return 2 * shared_length(a.text, b.text) < common_characters([a.text, b.text])


def has_own_prompt(a: Request, b: Request) -> bool:
    """Whether the system prompts are two texts, as of an agent and its helper, or two versions."""
    if (texts := (system_of(a), system_of(b)))[0] == texts[1]:
        return False
    if is_opaque(a) or is_opaque(b):
        return tools_of(a).keys() != tools_of(b).keys()
    return _have_little_in_common(*sorted(texts, key=len))


@lru_cache(maxsize=64)
def _have_little_in_common(shorter: str, longer: str) -> bool:
    half = len(shorter) // 2
    if not shorter or longer.startswith(shorter[: half + 1]) or longer.endswith(shorter[half:]):
        return not shorter
    shorter, longer = _NUMBER.sub("0", shorter), _NUMBER.sub("0", longer)
    if len(words := re.findall(r"\w+", shorter)) < _FEW_WORDS and len(longer) < 20 * len(shorter):
        known = set(re.findall(r"\w+", longer))
        return 2 * sum(word in known for word in words) < len(words)
    return 2 * common_characters([shorter, longer]) < len(shorter)
