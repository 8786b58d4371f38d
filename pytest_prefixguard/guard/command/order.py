"""What the user asked for, as it is handed to the session and to each child."""

import json
import os
from typing import Any, NamedTuple, Self

_VARIABLE = "PREFIXGUARD_COMMAND"


class Order(NamedTuple):
    words: list[str]
    say: list[str]
    call: list[tuple[str, dict[str, Any] | None]]
    flags: list[str]
    """The plugin's flags."""

    def export(self) -> None:
        # In hexadecimal, since a child rewrites the paths that it finds in a variable.
        os.environ[_VARIABLE] = json.dumps(self).encode().hex()

    @classmethod
    def from_environment(cls) -> Self:
        return cls(*json.loads(bytes.fromhex(os.environ[_VARIABLE])))
