"""Watch the first render or conversation of a check, which the parent may not be able to repeat."""

from pathlib import Path

from pytest_prefixguard.prefix import Prefix
from pytest_prefixguard.sandbox.archive import Entry
from pytest_prefixguard.sandbox.folder_changes import (
    Change,
    apply_changes,
    changes_since,
    states_in,
)
from pytest_prefixguard.trials.check import Check
from pytest_prefixguard.trials.child.isolation import Isolation
from pytest_prefixguard.trials.protocol import FirstRun, Handover

_SYSTEM_FOLDER = "gettempdir"


class CheckFiles:
    """The files that a check starts from, and those that it writes.

    Each render of a check starts from the files that the test had when it called the check.
    """

    def __init__(self, isolation: Isolation, check: Check) -> None:
        self.first_run = FirstRun()
        self.first_prefixes: tuple[Prefix, ...] = ()
        self._isolation, self._check = isolation, check
        self._checkpoint = isolation.checkpoint()
        self._random_folders = (
            isolation.random_folders.existing() if check.conversation_check else {}
        )
        self._temporary_before = {
            name: states_in(folder) for name, folder in self._folders_to_resume().items()
        }
        self._system_before = (
            states_in(isolation.layout.temporary) if check.conversation_check else {}
        )
        self._is_first = True
        self._has_unseen_writes = False
        isolation.side_effects.clear()

    def undo(self) -> None:
        self._isolation.restore(self._checkpoint, thoroughly=self._has_unseen_writes)

    def after_run(
        self, prefixes: tuple[Prefix, ...] = (), error: BaseException | None = None
    ) -> None:
        """Record what the first run sent and wrote. Later calls do nothing."""
        is_first, self._is_first = self._is_first, False
        if is_first:
            self.first_prefixes = prefixes
        if not is_first or not self._check.got_fake_replies():
            return
        isolation = self._isolation
        seen = list(isolation.side_effects)
        self._has_unseen_writes = bool(isolation.restore(self._checkpoint, thoroughly=True))
        effects = [*seen, *isolation.side_effects]
        if error and isolation.advice_on_refusals(str(error)):
            effects.append("may write outside the project")
        if self._check.is_command:
            effects.append("is a command")
        if effects:
            originals = {isolation.layout.copy: ""}
            self.first_run.side_effect = effects[0]
            self.first_run.prefixes = tuple(prefix.masked((), originals) for prefix in prefixes)
            self.first_run.conversation = (
                conversation_check.conversation
                if (conversation_check := self._check.conversation_check)
                else None
            )
            self.first_run.files = self._changes_in(self._check.temporary_folders())

    def written(self) -> tuple[dict[str, list[Change]], dict[str, Entry | None]]:
        """All that has changed since the check began, for another process to take over."""
        system = changes_since(self._system_before, self._isolation.layout.temporary)
        temporary = {**self._changes_in(self._folders_to_resume()), _SYSTEM_FOLDER: system}
        return temporary, self._isolation.changes_since(self._checkpoint)

    def take_over(self, handover: Handover) -> None:
        """Remove the files of an earlier try, and write those of the handover."""
        self._isolation.restore(
            self._isolation.with_changes(self._checkpoint, handover.copied_files)
        )
        for name, folder in self._folders_to_resume().items():
            stale = states_in(folder).keys() - self._temporary_before.get(name, {})
            _replace(stale, handover.temporary_files.get(name, []), folder)
        # Libraries keep their own files here too, so only the first process's entries are touched.
        folder, changes = self._isolation.layout.temporary, handover.temporary_files[_SYSTEM_FOLDER]
        entries = {Path(change.name).parts[0] for change in changes}
        added = states_in(folder).keys() - self._system_before
        _replace({path for path in added if Path(path).parts[0] in entries}, changes, folder)

    def _folders_to_resume(self) -> dict[str, Path]:
        """Those that have another path in another process."""
        return self._check.temporary_folders() | self._random_folders

    def _changes_in(self, folders: dict[str, Path]) -> dict[str, list[Change]]:
        return {
            name: changes_since(self._temporary_before.get(name, {}), folder)
            for name, folder in folders.items()
        }


def _replace(stale: set[str], changes: list[Change], folder: Path) -> None:
    """Replace a folder's files.

    A file that is to be written again stays, since a database may have it open.
    """
    removed = sorted(stale - {change.name for change in changes}, reverse=True)
    apply_changes([*(Change(path, None) for path in removed), *changes], folder)
