"""Put this process in its copy for good. A child and each of its Python subprocesses do so."""

import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from pytest_prefixguard.capture.launches import Launch
from pytest_prefixguard.sandbox import paths
from pytest_prefixguard.sandbox.git import FIXED_DATES
from pytest_prefixguard.sandbox.imports import CopyFinder
from pytest_prefixguard.sandbox.network_guard import NetworkGuard
from pytest_prefixguard.sandbox.paths import Layout
from pytest_prefixguard.sandbox.ports import PortTable
from pytest_prefixguard.sandbox.write_guard import WriteGuard


def confine(
    layout: Layout, writable: Collection[str], allowed_hosts: Collection[str], kernel_helps: bool
) -> WriteGuard:
    paths.current = layout
    sys.dont_write_bytecode = True
    CopyFinder(layout).install()
    PortTable(Path(layout.scratch, "ports")).install()
    NetworkGuard(allowed_hosts).install()
    guard = WriteGuard(layout, writable, kernel_helps=kernel_helps)
    guard.install()
    return guard


def environment_in_copy(layout: Layout, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a process in the copy.

    Programs are still found in the user's own folders; data goes to the copy.
    """
    moved = {}
    for name, value in environment.items():
        value = layout.with_project_moved(value)
        is_search_path = name.endswith("PATH") and (os.pathsep in value or name == "PYTHONPATH")
        names_python = value == sys.prefix
        moved[name] = value if is_search_path or names_python else layout.with_home_moved(value)
    return {
        **moved,
        **FIXED_DATES,
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(layout.temporary)),
        "USERPROFILE" if os.name == "nt" else "HOME": layout.in_copy(layout.home),
        "PYTHONDONTWRITEBYTECODE": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CEILING_DIRECTORIES": os.path.dirname(layout.scratch),
        "GIT_DEFAULT_REF_FORMAT": "files",
        "GIT_OPTIONAL_LOCKS": "0",
    }


def aim_at_copy(layout: Layout, launch: Launch) -> None:
    """Rewrite a launch's paths into the project, so that they point to the copy."""
    launch.words = [layout.with_project_moved(word) for word in launch.words]
    launch.folder = Path(layout.moved(str(launch.folder)))
    launch.environment = {k: layout.with_project_moved(v) for k, v in launch.environment.items()}
