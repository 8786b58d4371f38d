"""dulwich and pygit2 run no git, so their questions are put to the scratch clone here."""

import inspect
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_prefixguard.mutations.patching import calling_frame, when_imported, wrap_method

Locate = Callable[[Path, bool], Path | None]
"""From a folder, and whether it is only read, to the checkout to use; None where it has none."""

_DULWICH_READS = "status describe active_branch"
_PYGIT2_READS = "status describe"
# Code that is told of a clean clone must not go on to discard the user's real changes.
_DULWICH_WRITES = "reset checkout checkout_branch switch restore clean stash_push pull merge"
_PYGIT2_WRITES = (
    "reset checkout checkout_head checkout_index checkout_tree merge cherrypick stash stash_pop "
    "stash_apply apply create_commit amend_commit create_tag create_branch set_head"
)


def install(locate: Locate) -> None:
    when_imported("dulwich.porcelain", partial(_patch_dulwich, locate))
    when_imported("pygit2", partial(_patch_pygit2, locate))


def _stand_in(locate: Locate, folder: Any, only_reads: bool) -> str | None:
    """Where to ask instead, if the folder belongs to one of the user's repositories."""
    is_inner_call = calling_frame()[0].partition(".")[0] in ("dulwich", "pygit2")
    if is_inner_call or not isinstance(folder, str | bytes | os.PathLike):
        return None
    path = Path(os.fsdecode(folder)).resolve()
    checkout = locate(path, only_reads)
    if checkout is None or path.is_relative_to(checkout):
        return None
    if not only_reads:
        raise PermissionError(f"prefixguard does not let a mutated run change {path}")
    return str(checkout)


def _patch_dulwich(locate: Locate, porcelain: ModuleType) -> None:
    def call(only_reads: bool, original: Any, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        repo = bound.arguments.get("repo") or "."
        if stand_in := _stand_in(locate, getattr(repo, "path", repo), only_reads):
            bound.arguments["repo"] = stand_in
        return original(*bound.args, **bound.kwargs)

    _wrap_all(porcelain, _DULWICH_READS, _DULWICH_WRITES, call)


def _patch_pygit2(locate: Locate, pygit2: ModuleType) -> None:
    def call(only_reads: bool, original: Any, repo: Any, *args: Any, **kwargs: Any) -> Any:
        if stand_in := _stand_in(locate, repo.workdir, only_reads):
            repo = pygit2.Repository(stand_in)
        return original(repo, *args, **kwargs)

    _wrap_all(pygit2.Repository, _PYGIT2_READS, _PYGIT2_WRITES, call)


def _wrap_all(owner: Any, reads: str, writes: str, call: Callable[..., Any]) -> None:
    for names, only_reads in ((reads, True), (writes, False)):
        for name in names.split():
            if inspect.isroutine(getattr(owner, name, None)):
                wrap_method(owner, name, partial(call, only_reads))
