"""Carry what a child did in one of its folders over to a folder of the user's process."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from pytest_prefixguard.sandbox.archive import State, link
from pytest_prefixguard.sandbox.paths import as_original, is_under
from pytest_prefixguard.system.files import is_link, remove_file


class Change(NamedTuple):
    name: str
    """Relative to the folder."""
    state: State | None
    """None if the path was removed."""
    content: bytes = b""


def states_in(folder: Path) -> dict[str, State]:
    states: dict[str, State] = {}
    for parent, folders, files in os.walk(folder):
        here = {name: State.of(os.path.join(parent, name)) for name in (*folders, *files)}
        folders[:] = [name for name in folders if not here[name].link_target]  # junctions too
        states |= {os.path.relpath(os.path.join(parent, n), folder): s for n, s in here.items()}
    return states


def changes_since(before: dict[str, State], folder: Path) -> list[Change]:
    """List the changes in an order that can be applied: removals bottom up, then the rest."""
    after = states_in(folder)
    changes = [
        Change(name, None)
        for name in sorted(before, reverse=True)
        if name not in after or stat.S_IFMT(after[name].mode) != stat.S_IFMT(before[name].mode)
    ]
    for name, state in sorted(after.items()):
        # SQLite writes the index of its log through a memory map, which changes no timestamp.
        witness = name.removesuffix("-shm") + "-wal" if name.endswith("-shm") else name
        if state == before.get(name) and after.get(witness) == before.get(witness):
            continue
        path, target = folder / name, state.link_target
        if target:
            is_inside = is_under(target, str(folder))
            target = os.path.relpath(target, path.parent) if is_inside else as_original(target)
            changes.append(Change(name, State.link_to(target)))
        elif stat.S_ISDIR(state.mode):
            changes.append(Change(name, state))
        elif stat.S_ISREG(state.mode):
            changes.append(Change(name, state, path.read_bytes()))
    return changes


def apply_changes(changes: list[Change], folder: Path) -> None:
    for name, state, content in changes:
        path = folder / name
        # A file is written in place, since a database connection may have it open.
        is_rewritten = state and stat.S_ISREG(state.mode) and os.access(path, os.W_OK)
        is_linked = os.path.lexists(path) and is_link(path.lstat())
        if is_linked or not (path.is_dir() or is_rewritten):
            remove_file(path)
        elif state is None and not os.listdir(path):
            path.rmdir()
        if state is None:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if state.link_target:
            link(state.link_target, str(path))
        elif stat.S_ISDIR(state.mode):
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(state.mode))
