"""The examiner of the user's own process, which mutates nothing and looks verdicts up."""

import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from pytest_prefixguard.atomic import write_atomically
from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.trials.examiner import Check
from pytest_prefixguard.trials.judging import lapse_in
from pytest_prefixguard.trials.options import Options
from pytest_prefixguard.trials.pytest_internals import key_of
from pytest_prefixguard.trials.records import WHOLE_TEST, Setup, TestKey, Verdict, Verdicts
from pytest_prefixguard.trials.restarts import plan_for
from pytest_prefixguard.trials.rounds import Outcome, Round, tomorrow


class VerdictBook:
    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        environ: Mapping[str, str],
        path: Sequence[str],
    ) -> None:
        self._config = config
        self._options = options
        self._environ = environ
        self._path = path
        self._outcomes: dict[TestKey, Outcome] = {}

    def fill(self, items: Sequence[pytest.Item], shared: str | None) -> None:
        """Under xdist the first worker to get here runs the children, while the others wait."""
        # The order of the source, whatever order the parent will take.
        ordered = sorted(items, key=lambda item: (item.path, item.location[1] or 0, key_of(item)))
        tests = list(dict.fromkeys(map(key_of, ordered)))
        if shared is None or not os.path.isdir(shared):  # a worker may be on another machine
            self._outcomes = self._run(tests, {})
            return
        from filelock import FileLock

        book = Path(shared, "verdicts")
        with FileLock(Path(shared, "lock")):
            if book.exists():
                self._outcomes = pickle.loads(book.read_bytes())
                return
            self._outcomes = self._run(tests, {})
            with suppress(OSError):  # on a full disk, each worker finds out for itself
                write_atomically(book, pickle.dumps(self._outcomes))

    async def examine(self, item: pytest.Item, check: Check) -> tuple[tuple[Prefix, ...], Verdict]:
        __tracebackhide__ = True
        return await check.render(), self._look_up(key_of(item), check.index)

    def whole_test(self, item: pytest.Item) -> Verdict:
        return self._look_up(key_of(item), WHOLE_TEST)

    def _look_up(self, test: TestKey, index: int) -> Verdict:
        outcome = self._outcomes.get(test)
        # The children missed a test that asks for the fixture as it runs. They also stop short
        # in one that expects a failure which only comparing them could show.
        if outcome is None or (index not in outcome.verdicts and _may_get_further(outcome)):
            known = {test: outcome.verdicts} if outcome else {}
            outcome = self._outcomes[test] = self._run([test], known)[test]
        if index in outcome.verdicts:
            return outcome.verdicts[index]
        if outcome.is_lost:
            return Verdict(problem=outcome.error)
        return Verdict(
            problem="the test did not get to this check in a child process, where mutations run: "
            f"{outcome.error or 'it took another path'}"
        )

    def _run(self, tests: list[TestKey], known: Verdicts) -> dict[TestKey, Outcome]:
        config = self._config
        args = [os.fspath(arg) for arg in config.invocation_params.args]
        for plugin in config.invocation_params.plugins or ():
            if isinstance(plugin, str):
                args = ["-p", plugin, *args]
        # These take effect before a child's hooks can change them.
        overrides = ["--debug={root}/debug"] if config.option.debug else []
        if config.pluginmanager.has_plugin("cacheprovider"):
            overrides += ["-o", "cache_dir={root}/cache"]
        setup = Setup(
            args=["--no-cov", *args] if hasattr(config.option, "no_cov") else args,
            folder=config.invocation_params.dir,
            project=config.rootpath,
            day=tomorrow(),
            overrides=overrides,
            allow_hosts=self._options.allow_hosts,
        )
        children = Round(setup, self._environ, self._path, self._options.timeout)
        return children.run(tests, known, plan_for(self._options))


class Unmutated:
    """With `--prefixguard-off`: only what one run in the usual world can show."""

    async def examine(self, item: pytest.Item, check: Check) -> tuple[tuple[Prefix, ...], Verdict]:
        __tracebackhide__ = True
        prefixes, options = await check.render(), check.options
        held = check.talk.conversation if check.talk else None
        return prefixes, Verdict(lapse=lapse_in(held, options) if held else None)

    def whole_test(self, item: pytest.Item) -> Verdict:
        return Verdict()


def _may_get_further(outcome: Outcome) -> bool:
    return not outcome.is_lost and any(verdict.failed for verdict in outcome.verdicts.values())
