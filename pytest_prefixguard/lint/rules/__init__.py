"""The rules. Each `pg*` module here defines one, as `RULE`."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module

from pytest_prefixguard.lint.rules.rule import Rule

_MODULES = {
    name.partition("_")[0].upper(): name.removesuffix(".py")
    for name in sorted(os.listdir(__path__[0]))
    if name.startswith("pg")
}


class _Rules(Mapping[str, Rule]):
    """Imports a rule when it is first used: hooks need the solver, which a cached run does not."""

    def __getitem__(self, code: str) -> Rule:
        rule: Rule = import_module(f"{__name__}.{_MODULES[code]}").RULE
        return rule

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


RULES: Mapping[str, Rule] = _Rules()
