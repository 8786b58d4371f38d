"""A session's snapshot and child processes, set up from pytest's configuration."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest

from pytest_prefixguard.guard.progress import Progress
from pytest_prefixguard.mutations.clock import DAY
from pytest_prefixguard.sandbox import kernel
from pytest_prefixguard.sandbox.snapshot import Snapshot, take_snapshot
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.parent.coordinator import Coordinator, TestResult
from pytest_prefixguard.trials.parent.pool import Pool
from pytest_prefixguard.trials.parent.process import Launcher
from pytest_prefixguard.trials.parent.scratch import ScratchFolder
from pytest_prefixguard.trials.protocol import Job, Setup, TestKey, plan_for


class Children:
    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        environ: Mapping[str, str],
        path: Sequence[str],
    ) -> None:
        self.snapshot: Snapshot | str | None = None
        """Or the reason why none could be taken."""
        self.expected_tests: list[TestKey] = []
        self._config, self._options, self._path = config, options, path
        worker = {k: v for k, v in os.environ.items() if k.startswith("PYTEST_XDIST_")}
        self._environ = {**environ, **worker}
        self._day = (int(time.time()) // DAY + 1) * DAY
        self._progress = Progress(config)
        self._folder: ScratchFolder | None = None
        self._pool: Pool | None = None
        self._https_ban: int | None = None

    def take_snapshot(self, shared: Path | None = None) -> None:
        """Take the project's snapshot. Under xdist it goes to the folder that the workers share."""
        config, environ = self._config, self._environ
        git = shutil.which("git", path=environ.get("PATH", os.defpath))
        home = Path(environ.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())
        try:
            folder = (shared or self._scratch_folder().path) / "snapshot"
            start = config.invocation_params.dir
            self.snapshot = take_snapshot(config.rootpath, start, git, folder, home)
        except OSError as error:
            self.snapshot = f"the project could not be copied for mutated runs: {error}"

    def run(self, job: Job, writable: tuple[str, ...]) -> dict[TestKey, TestResult]:
        if self.snapshot is None:
            self.take_snapshot()
        if not isinstance(self.snapshot, Snapshot):
            return {test: TestResult(error=str(self.snapshot), is_lost=True) for test in job.tests}
        root = self._config.rootpath
        paths = (os.path.realpath(root / os.path.expanduser(path)) for path in writable)
        plan = None if self._config.option.prefixguard_off else plan_for(self._options)
        try:
            pool = self._pool_for(self.snapshot)
        except OSError as error:
            reason = f"a child process could not start: {error}"
            return {test: TestResult(error=reason, is_lost=True) for test in job.tests}
        with self._progress.showing(job.tests):
            return Coordinator(pool, plan, tuple(paths)).run(job)

    def close(self) -> None:
        try:
            if self._pool:
                with self._progress.showing([]):
                    self._pool.close()
        finally:
            if self._folder:
                self._folder.close()
            if self._https_ban is not None:
                os.close(self._https_ban)
            self._pool = self._folder = self._https_ban = None

    def _scratch_folder(self) -> ScratchFolder:
        self._folder = self._folder or ScratchFolder()
        return self._folder

    def _pool_for(self, snapshot: Snapshot) -> Pool:
        if self._pool is None:
            progress = self._progress
            launcher = Launcher(self._environ, self._path, self._scratch_folder(), progress.refresh)
            if not self._options.allow_hosts:
                self._https_ban = kernel.https_ban(self._environ)
            self._pool = Pool(
                self._setup(snapshot), launcher, self._options.timeout, progress.begin
            )
            self._pool.include(self.expected_tests)
        return self._pool

    def _setup(self, snapshot: Snapshot) -> Setup:
        config = self._config
        args = [os.fspath(arg) for arg in config.invocation_params.args]
        for plugin in config.invocation_params.plugins or ():
            if isinstance(plugin, str):
                args = ["-p", plugin, *args]
        # These take effect before a child's hooks can change them.
        overrides = ["--debug={scratch}/debug"] if config.option.debug else []
        if config.pluginmanager.has_plugin("cacheprovider"):
            overrides += ["-o", "cache_dir={scratch}/cache"]
        return Setup(
            args=["--no-cov", *args] if hasattr(config.option, "no_cov") else args,
            folder=config.invocation_params.dir,
            root=config.rootpath,
            snapshot=snapshot,
            day=self._day,
            allow_hosts=self._options.allow_hosts,
            overrides=overrides,
            https_ban=self._https_ban,
            worker_input=getattr(config, "workerinput", None),
        )
