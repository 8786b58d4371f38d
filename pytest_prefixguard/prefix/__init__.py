"""What a provider caches, and where two such prefixes first differ. No I/O.

    prefix.text, prefix.digest, prefix.tokens, prefix.is_empty
    prefix.masked([re.compile(r"run-\\d+")], {"/tmp/abc": "<tmp_path>"})
    prefix.without({"tools-changed"})            # for `allow`: later changes still show
    prefix.find(re.compile("secret"))            # for `forbid`: a Found, or None
    Prefix.from_json(rows)                       # its blocks, as a trace has them
    first_difference(a, b)                       # a Difference, or None
    first_difference(a, b, extends=True)         # None also where b only appends to a

Equal digests mean no difference, and are much cheaper to find out than where one is.
"""

from pytest_prefixguard.prefix.block import Block, Section
from pytest_prefixguard.prefix.cause import Cause
from pytest_prefixguard.prefix.difference import Difference, first_difference
from pytest_prefixguard.prefix.model import Found, Prefix

__all__ = ["Block", "Cause", "Difference", "Found", "Prefix", "Section", "first_difference"]
