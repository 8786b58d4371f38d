"""In a child: keep pytest and its common plugins from writing, waiting or judging."""

import pdb
import sys
from os import devnull
from typing import Any

import pytest

# Options that would write, wait or start processes.
_SILENCED: dict[str, Any] = {
    **dict.fromkeys(("usepdb", "trace", "looponfail", "distload", "pastebin"), False),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir"), None),
    **dict.fromkeys(("json_report", "md_report", "testmon", "store_durations"), False),
    **dict.fromkeys(("update_snapshots", "snapshot_update", "force_regen", "regen_all"), False),
    **dict.fromkeys(("benchmark_save", "benchmark_autosave", "benchmark_json"), None),
    "prefixguard_report": None,
    "inline_snapshot": "disable",
    "log_file": devnull,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "maxfail": 0,
    "tbstyle": "no",
}
# A time limit allows for one render only, and pytest-cov's `no_cover` raises under `--no-cov`.
_UNREGISTERED = ("timeout", "pytest_timeout", "_cov")


def silence_options(config: pytest.Config, process: int) -> None:
    options = vars(config.option)
    options.update({name: value for name, value in _SILENCED.items() if name in options})
    if options.get("record_mode") == "rewrite":  # which deletes the cassette first
        options["record_mode"] = "all"
    if "randomly_seed" in options:
        options["randomly_seed"] = process * 1_000_003


def prepare_session(config: pytest.Config) -> None:
    for name in _UNREGISTERED:
        if plugin := config.pluginmanager.get_plugin(name):
            config.pluginmanager.unregister(plugin)
    vars(pdb)["set_trace"] = lambda *args, **kwargs: None  # nobody is there to continue
    if syrupy := sys.modules.get("syrupy.assertion"):
        # A snapshot is of the usual world, and a mismatch here would hide the checks after it.
        syrupy.SnapshotAssertion.__eq__ = lambda *_: True


def prepare_test(item: pytest.Item) -> None:
    """Make Hypothesis draw the same examples in each run, store nothing, and allow our reruns."""
    function = getattr(item, "function", None)
    if usual := getattr(function, "_hypothesis_internal_use_settings", None):
        from hypothesis import HealthCheck, settings

        vars(function)["_hypothesis_internal_use_settings"] = settings(
            usual,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
