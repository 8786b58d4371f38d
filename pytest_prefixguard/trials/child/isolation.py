"""Set a child up in its copy of the project, and keep track of what each run does there."""

import os
import random
import re
import shlex
import shutil
import tempfile
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from pytest_prefixguard import terms
from pytest_prefixguard.capture import Capture, Mode
from pytest_prefixguard.capture.launches import Launch, before_each_launch
from pytest_prefixguard.mutations import date_command, pid, reads, restart, world
from pytest_prefixguard.mutations.catalog import BUILT_IN
from pytest_prefixguard.mutations.clock import DAY, WINDOWS
from pytest_prefixguard.mutations.git.commands import GitUse
from pytest_prefixguard.mutations.git.state import git_state
from pytest_prefixguard.sandbox import confinement, kernel
from pytest_prefixguard.sandbox.archive import Entry, Manifest
from pytest_prefixguard.sandbox.paths import Layout, is_under
from pytest_prefixguard.sandbox.working_copy import WorkingCopy
from pytest_prefixguard.sandbox.write_guard import SYSTEM_FOLDERS
from pytest_prefixguard.trials.child.python_subprocesses import Subprocesses
from pytest_prefixguard.trials.child.random_folders import RandomFolders
from pytest_prefixguard.trials.protocol import Setup

_REFUSAL = re.compile(
    r".*(?:Permission denied|Access is denied|Operation not permitted|readonly database).*"
)
_MOST_PATHS_NAMED = 3
_MACHINE_QUERIES = {"uname", "file", "ldconfig", "sw_vers", "lsb_release", "whoami", "id", "pwd"}


class Isolation:
    """A child's copy and guards. They last as long as `lifetime`, the life of the process."""

    def __init__(self, setup: Setup, scratch: str, lifetime: ExitStack) -> None:
        self.layout = layout = Layout(scratch, setup.snapshot.project, setup.snapshot.home)
        self.side_effects: list[str] = []
        """What runs have done that the user's own process must not do on a fake reply."""
        self._copy = WorkingCopy(layout, setup.snapshot)
        layout.temporary.mkdir()
        reads.claim_own_packages(layout.project)
        os.environ.update(confinement.environment_in_copy(layout, os.environ))
        tempfile.tempdir = None
        os.chdir(layout.in_copy(os.path.realpath(setup.folder)))
        for path in setup.writable:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        # A path that does not exist yet can be made only with a right to its folder.
        allowed = [p if os.path.exists(p) else os.path.dirname(p) for p in setup.writable]
        kernel_helps = kernel.restrict_this_process(
            [scratch, *SYSTEM_FOLDERS, *allowed], setup.https_ban
        )
        start = _starting_world(setup)
        self.orders_sets = world.install(start)
        self._guard = confinement.confine(layout, setup.writable, setup.allow_hosts, kernel_helps)
        self._guard.on_write = self._note_write
        self._guard.on_git_read = git_state.before_reading
        self.random_folders = RandomFolders()
        self._guard.on_mkdir = self.random_folders.note
        if git := shutil.which("git"):
            git_state.install(os.path.abspath(git), layout, self._guard.paused)
        self._prepare_date = date_command.install(Path(scratch))
        self._subprocesses = Subprocesses(layout, setup, start, kernel_helps, self._guard.paused)
        lifetime.enter_context(before_each_launch(self._prepare))
        lifetime.enter_context(
            Capture(Mode.OFFLINE, subprocesses=True, allow_hosts=setup.allow_hosts)
        )
        _apply_mutations_from_birth(setup, lifetime)

    def unwatched(self) -> AbstractContextManager[None]:
        return self._guard.paused()

    def checkpoint(self) -> Manifest:
        git_state.undo_changes()
        with self._guard.paused():
            return self._copy.checkpoint()

    def restore(self, checkpoint: Manifest, *, thoroughly: bool = False) -> list[str]:
        """Go back to a checkpoint, and return the paths that had changed.

        Native code writes unseen, so only `thoroughly`, which looks at every file, finds its
        writes.
        """
        git_state.undo_changes()
        self._copy.may_have_changed |= thoroughly
        with self._guard.paused():
            changed = self._copy.restore(checkpoint)
        # Git rewrites its index even when it only reads.
        changed = [path for path in changed if not path.endswith(os.path.join(".git", "index"))]
        self.side_effects += [f"writes {self.layout.as_original(path)}" for path in changed[:1]]
        return changed

    def changes_since(self, checkpoint: Manifest) -> dict[str, Entry | None]:
        """Return what has changed, keyed by the user's own paths. The bytes stay in our archive."""
        self._copy.may_have_changed = True
        now = self.checkpoint()
        changed = (path for path in {*now, *checkpoint} if now.get(path) != checkpoint.get(path))
        return {self.layout.as_original(path): now.get(path) for path in changed}

    def with_changes(self, checkpoint: Manifest, changes: dict[str, Entry | None]) -> Manifest:
        merged = checkpoint | {self.layout.in_copy(path): entry for path, entry in changes.items()}
        return {path: entry for path, entry in merged.items() if entry}

    def advice_on_refusals(self, output: str) -> str:
        """To be added to the error of a run that a refused write may have stopped."""
        paths = list(dict.fromkeys(reversed(self._guard.refused)))[:_MOST_PATHS_NAMED]
        if not paths and not (refusal := _REFUSAL.search(output)):
            return ""
        said = "" if paths or not refusal else f" ({self.layout.as_original(refusal[0].strip())})"
        first = shlex.quote(paths[0]) if paths else "PATH"
        option = terms.option("writable", str(paths or "[...]"), on_command_line=first)
        return (
            f". Mutated runs may write only to their copy of the project and the home folder{said}"
            f"; write under {terms.TEMPORARY_FOLDER}, or allow it with {option}"
        )

    def _note_write(self, path: str) -> None:
        if is_under(path, self.layout.copy):
            self._copy.may_have_changed = True
            self._copy.opened_for_writing.add(path)
        self.side_effects.append(f"writes {self.layout.as_original(path)}")

    def _prepare(self, launch: Launch) -> None:
        confinement.aim_at_copy(self.layout, launch)
        use = GitUse.of(launch)
        if not use.only_reads and not _only_asks_about_machine(launch):
            self._copy.may_have_changed = True
            self.side_effects.append(f"starts {Path(launch.program.partition(' ')[0]).name}")
        git_state.before_launch(launch, use)
        self._prepare_date(launch)
        self._subprocesses.prepare(launch)


def _only_asks_about_machine(launch: Launch) -> bool:
    """Whether a command only asks about the machine.

    The standard library runs these for `platform` and `ctypes`, and so do most SDKs.
    """
    if launch.shell:
        return launch.words in (["ver"], ["command /c ver"], ["cmd /c ver"])  # on Windows
    return Path(launch.program).name in _MACHINE_QUERIES


def _starting_world(setup: Setup) -> world.World:
    startup = setup.restart
    moment = setup.day + WINDOWS[startup.window if startup else 0]
    if startup and "clock" in startup.varied:
        moment += restart.time_offset(startup.process)
    still_for = DAY if startup and "clock" not in startup.varied else 0
    return world.World(moment, still_for, sets_backwards=bool(startup and startup.is_mutated))


def _apply_mutations_from_birth(setup: Setup, lifetime: ExitStack) -> None:
    random.seed(setup.number)
    if startup := setup.restart:
        restart.shift_addresses(startup.process)
        if "pid" not in startup.varied:
            lifetime.enter_context(pid.pretending(getpid=setup.parent_pid))
        for name in sorted(startup.varied) if startup.is_mutated else ():
            lifetime.enter_context(BUILT_IN[name].apply())
