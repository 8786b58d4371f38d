"""`cwd`: the process runs in another directory."""

import os
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from tempfile import TemporaryDirectory

from pytest_prefixguard.mutations import reads
from pytest_prefixguard.mutations.mutation import Mutation
from pytest_prefixguard.sandbox.patching import wrap_function

_left: list[str] = []


def _getcwd(original: Callable[[], str]) -> str:
    return original() if reads.note("cwd") or not _left else _left[-1]


def install() -> None:
    wrap_function(os, "getcwd", _getcwd)


@contextmanager
def _elsewhere() -> Iterator[None]:
    _left.append(os.getcwd())
    try:
        elsewhere = TemporaryDirectory(prefix="elsewhere-", ignore_cleanup_errors=True)
        with elsewhere as folder, chdir(folder):
            yield
    finally:
        _left.pop()


MUTATION = Mutation(
    "cwd", "with the working directory", apply=_elsewhere, reads=frozenset({"cwd"}), alone=True
)
