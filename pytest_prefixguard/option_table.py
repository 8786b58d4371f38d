"""Every option of the plugin, listed once. Flags, the settings file and validation all read this.

Each pytest run imports this module, so it imports nothing of ours.
"""

from typing import Literal, NamedTuple

Kind = Literal[
    "mutations", "mutation reasons", "cause reasons", "patterns", "paths", "hosts",
    "count", "tokens", "seconds", "scope", "script", "switch",
]  # fmt: skip


class Option(NamedTuple):
    kind: Kind
    metavar: str = ""
    """Empty for an option that only code can give, which has no flag and no key in the file."""
    help: str = ""
    adds_up: bool = False
    """Each layer of settings adds to the one beneath, rather than replacing it."""
    narrowest: Literal["session", "marker", "method"] = "method"
    """The narrowest place at which it can be given."""


OPTIONS = {
    "mutations": Option(
        "mutations", "NAMES", "use these mutations, comma-separated, in place of the defaults"
    ),
    "extra_mutations": Option("mutations", "NAMES", "add these mutations, comma-separated", True),
    "skip": Option("mutation reasons", "NAME=REASON", "leave a mutation out", True),
    "allow": Option(
        "cause reasons", "CAUSE=REASON", "tolerate a cause, such as tools-changed", True
    ),
    "mask": Option("patterns", "REGEX", "ignore text that the tests themselves vary", True),
    "forbid": Option("patterns", "REGEX", "fail where a prefix contains this", True),
    "stable_across": Option("scope", "WHAT", "for conversations: processes (default) or turns"),
    "restarts": Option("count", "N", "processes to compare where chance is involved (default: 4)"),
    "clear_at_least": Option(
        "tokens", "TOKENS", "accept a history edit that frees this many tokens"
    ),
    "max_lost_tokens": Option("tokens", "TOKENS", "accept a history edit that loses at most this"),
    "max_input_tokens": Option(
        "tokens", "TOKENS", "fail a conversation whose requests grow past this"
    ),
    "grow_to": Option("count", "TOKENS", "how far long-history grows (default: 150000)"),
    "max_tokens": Option("tokens", "TOKENS", "fail where a prefix is larger than this"),
    "writable": Option("paths", "PATH", "let mutated runs write there for real", True),
    "timeout": Option(
        "seconds", "SECONDS", "how long one mutated run may take (default: 60)", narrowest="session"
    ),
    "allow_hosts": Option(
        "hosts",
        "HOSTS",
        "other machines that mutated runs may reach, comma-separated",
        narrowest="session",
    ),
    "replies": Option("script"),
    "fake": Option("switch", narrowest="marker"),
}
SESSION_KEYS = frozenset(name for name, option in OPTIONS.items() if option.metavar)
MARKER_KEYS = frozenset(name for name, option in OPTIONS.items() if option.narrowest != "session")
METHOD_KEYS = frozenset(name for name, option in OPTIONS.items() if option.narrowest == "method")
