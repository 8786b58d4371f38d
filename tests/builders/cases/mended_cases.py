"""Faults from the other files after their mend, and the same machinery put to harmless use."""

import dataclasses
import functools
import itertools
import json
import logging
import os
import pickle
import platform
import random
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from pathlib import Path

import cachetools
import git
import jinja2
import pydantic
import pytest
import time_machine
from freezegun import freeze_time

holds = pytest.mark.holds

RULES = "You plan trips."
STOPS = frozenset({"dune", "fjord", "glen", "heath", "isle", "marsh"})
SORTED_AT_IMPORT = ", ".join(sorted(STOPS))


@pytest.fixture
def guides(tmp_path):
    for stop in STOPS:
        (tmp_path / f"{stop}.md").write_text(f"About the {stop}.")
    return tmp_path


@holds
def test_set_sorted_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Stops: {SORTED_AT_IMPORT}")


@holds
def test_duplicates_removed_in_order(prefixguard):
    prefixguard.assert_stable(lambda: list(dict.fromkeys(["Be brief.", "Be kind.", "Be brief."])))


@holds
def test_keys_from_a_set_dumped_sorted(prefixguard):
    prefixguard.assert_stable(lambda: json.dumps(dict.fromkeys(STOPS, 1), sort_keys=True))


@holds
def test_tools_sorted_after_a_race(prefixguard):
    def render():
        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(dict, name=stop, description="Plan it.") for stop in STOPS]
            tools = [job.result() for job in as_completed(jobs)]
        return sorted(tools, key=lambda tool: tool["name"])

    prefixguard.assert_stable(render)


@holds
def test_results_of_a_thread_pools_map(prefixguard):
    def render():
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(str.title, sorted(STOPS)))

    prefixguard.assert_stable(render)


@holds
def test_schema_of_a_pydantic_model(prefixguard):
    class Trip(pydantic.BaseModel):
        pace: StrEnum("Pace", ["slow", "brisk"])
        booked: datetime = pydantic.Field(default_factory=datetime.now)

    prefixguard.assert_stable(lambda: [{"name": "plan", "input_schema": Trip.model_json_schema()}])


@holds
def test_new_objects_after_a_reload(prefixguard):
    saved = pickle.dumps({"system": RULES, "tools": [{"name": "plan", "description": "Plan it."}]})
    prefixguard.assert_stable(lambda: pickle.loads(saved))


@holds
def test_context_whose_volatile_fields_are_not_printed(prefixguard):
    @dataclasses.dataclass
    class Context:
        today: date = dataclasses.field(default_factory=date.today)
        started: float = dataclasses.field(default_factory=time.time)
        trace: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

    prefixguard.assert_stable(lambda: f"{RULES} Today is {Context().today}.")


@holds
def test_template_that_prints_only_the_date(prefixguard):
    template = jinja2.Template("Today is {{ now.strftime('%d %B') }}.")
    prefixguard.assert_stable(lambda: template.render(now=datetime.now(), pid=os.getpid()))


@holds
def test_date_cut_from_a_timestamp(prefixguard):
    prefixguard.assert_stable(lambda: f"Today is {datetime.now(UTC).isoformat()[:10]}.")


@holds
def test_time_rounded_down_to_the_day(prefixguard):
    prefixguard.assert_stable(lambda: f"Day {time.time() // 86400}")


@holds
def test_tomorrow(prefixguard):
    prefixguard.assert_stable(lambda: f"Tomorrow is {datetime.now() + timedelta(days=1):%F}.")


@holds
def test_date_read_in_a_thread(prefixguard):
    def render():
        with ThreadPoolExecutor(1) as pool:
            return f"Today is {pool.submit(date.today).result()}."

    prefixguard.assert_stable(render)


@holds
def test_date_read_before_the_render(prefixguard):
    prompt = f"Today is {date.today()}."
    prefixguard.assert_stable(lambda: prompt)


@holds
def test_date_inside_freeze_time(prefixguard):
    with freeze_time("2024-03-05 00:00:01"):
        prefixguard.assert_stable(lambda: f"Today is {date.today()}.")


@holds
def test_date_under_time_machine(prefixguard):
    with time_machine.travel(datetime(2024, 3, 5, 23, 50, tzinfo=UTC), tick=False):
        prefixguard.assert_stable(lambda: f"Today is {datetime.now(UTC).date()}.")


@holds
def test_clock_that_the_caller_passes_in(prefixguard):
    def render(clock=lambda: datetime(2024, 3, 5, 10, 15)):
        return f"The timetable was printed at {clock():%H:%M}."

    prefixguard.assert_stable(render)


@holds
def test_fixed_text_behind_a_ttl_cache(prefixguard):
    load = cachetools.cached(cachetools.TTLCache(1, ttl=30))(lambda: RULES)
    prefixguard.assert_stable(load)


@functools.cache
def own_source():
    return Path(__file__).read_text()


@holds
def test_tracked_file_read_on_each_render(prefixguard):
    prefixguard.assert_stable(lambda: Path(__file__).read_text())


@holds
def test_tracked_file_behind_lru_cache(prefixguard):
    prefixguard.assert_stable(own_source)


@holds
def test_platform_and_python_version(prefixguard):
    prefixguard.assert_stable(lambda: f"{platform.system()}, Python {sys.version_info[:2]}")


@holds
def test_pid_and_trace_that_are_only_logged(prefixguard):
    def render():
        logging.getLogger("planner").warning("%s in %s", uuid.uuid4(), os.getpid())
        return RULES

    prefixguard.assert_stable(render)


@holds
def test_temporary_file_whose_name_is_not_printed(prefixguard):
    def render():
        with tempfile.NamedTemporaryFile("w+") as scratch:
            scratch.write(RULES)
            scratch.seek(0)
            return scratch.read()

    prefixguard.assert_stable(render)


@holds
def test_shuffled_and_then_sorted(prefixguard):
    prefixguard.assert_stable(lambda: sorted(random.sample(list(STOPS), len(STOPS))))


@holds
def test_walk_sorted_in_place(prefixguard, guides):
    def render():
        found = []
        for _, folders, files in os.walk(guides):
            folders.sort()
            found += sorted(files)
        return found

    prefixguard.assert_stable(render)


@holds
def test_scandir_sorted_by_name(prefixguard, guides):
    def render():
        with os.scandir(guides) as entries:
            return sorted(entry.name for entry in entries if entry.is_file())

    prefixguard.assert_stable(render)


@holds
def test_counter_in_the_newest_turn(prefixguard):
    hints = itertools.count()

    def render():
        turn = {"role": "user", "content": f"Hints used: {next(hints)}"}
        return {"model": "claude-sonnet-4-6", "system": RULES, "messages": [turn]}

    prefixguard.assert_stable(render)


@holds
def test_git_offered_as_a_tool(prefixguard):
    tool = {"name": "git_status", "description": "Say whether the tree is clean or dirty."}
    prefixguard.assert_stable(lambda: {"system": RULES, "tools": [tool]})


@holds
def test_whether_this_is_a_repository(prefixguard):
    command = "git rev-parse --is-inside-work-tree"
    prefixguard.assert_stable(lambda: f"Repository: {subprocess.getoutput(command)}")


@holds
def test_gitpython_branch_name(prefixguard):
    def render():
        with git.Repo(".") as repository:
            return f"On {repository.active_branch.name}"

    prefixguard.assert_stable(render)


@holds
def test_mutations_replaced_by_ones_that_do_not_apply(prefixguard):
    prefixguard.assert_stable(lambda: f"Worker {os.getpid()}", mutations=["repeat", "clock"])


@holds
def test_constant_under_every_opt_in_mutation(prefixguard):
    extra = ["midnight", "timezone", "cwd", "git-branch", "git-missing"]
    prefixguard.assert_stable(lambda: RULES, extra_mutations=extra)


@holds
def test_git_state_that_is_unused_when_git_times_out(prefixguard):
    def render():
        try:
            subprocess.run(["git", "status"], capture_output=True, timeout=1)
        except subprocess.TimeoutExpired:
            logging.getLogger("planner").warning("git is slow")
        return RULES

    prefixguard.assert_stable(render)


@holds
def test_forbidden_text_that_is_absent(prefixguard):
    prefixguard.assert_stable(lambda: RULES, forbid=r"\d\d:\d\d")
