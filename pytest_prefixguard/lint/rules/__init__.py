"""The rules. Each `pg*.py` file here defines one, as `RULE`."""

import os
from importlib import import_module

from pytest_prefixguard.lint.rules.rule import Rule

_MODULES = sorted(name[:-3] for name in os.listdir(__path__[0]) if name.startswith("pg"))

RULES: dict[str, Rule] = {
    rule.code: rule for rule in (import_module(f"{__name__}.{name}").RULE for name in _MODULES)
}
