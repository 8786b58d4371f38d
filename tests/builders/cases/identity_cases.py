"""Ids, counters and orders that change between renders or processes, and ones that do not."""

import asyncio
import glob
import hashlib
import itertools
import json
import os
import random
import secrets
import tempfile
import uuid
from contextlib import contextmanager
from os import getpid
from pathlib import Path
from unittest import mock

import pytest

breaks, holds = pytest.mark.breaks, pytest.mark.holds

ALLERGENS = {"celery", "egg", "gluten", "lupin", "milk", "mustard", "sesame", "soy"}
RUN_ID = uuid.uuid4().hex
PID_AT_IMPORT = os.getpid()


@pytest.fixture
def recipes(tmp_path):
    for name in ("bread", "curry", "flan", "pho", "stew"):
        (tmp_path / f"{name}.md").write_text(f"How to make {name}.")
    return tmp_path


def tool(name, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": f"Look up {name}.", "input_schema": schema}


@breaks("repeat", exactly=True)
def test_uuid(prefixguard):
    def render():
        trace = uuid.uuid4()  # blamed
        return f"Trace {trace}\nYou run a help desk."

    prefixguard.assert_stable(render)


@breaks("repeat")
def test_shortened_uuid_beside_one_that_is_only_logged(prefixguard):
    def render():
        log = [uuid.uuid4()]
        ticket = uuid.uuid4().hex[:8]  # blamed
        log.append(uuid.uuid4())
        return f"Ticket {ticket}"

    prefixguard.assert_stable(render)


@breaks("repeat")
def test_secret_token(prefixguard):
    prefixguard.assert_stable(lambda: f"Boundary: {secrets.token_hex(8)}")  # blamed


@breaks("repeat")
def test_random_number(prefixguard):
    prefixguard.assert_stable(lambda: f"Variant {random.randrange(10**9)}")  # blamed


@breaks("repeat")
def test_shuffled_examples(prefixguard):
    def render():
        examples = [f"Example {number}" for number in range(12)]
        random.shuffle(examples)  # blamed
        return examples

    prefixguard.assert_stable(render)


@breaks("repeat")
def test_counter(prefixguard):
    hints = itertools.count(1)
    prefixguard.assert_stable(lambda: f"Hints used: {next(hints)}")


@breaks("repeat")
def test_temporary_directory(prefixguard):
    def render():
        with tempfile.TemporaryDirectory() as folder:  # blamed
            return f"Write scratch files to {folder}."

    prefixguard.assert_stable(render)


@breaks("pid", exactly=True)
def test_pid(prefixguard):
    prefixguard.assert_stable(lambda: f"Worker {os.getpid()}")  # blamed


@breaks()
def test_pid_imported_by_name(prefixguard):
    prefixguard.assert_stable(lambda: f"Worker {getpid()}")  # blamed


@breaks("restart")
def test_pid_read_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Worker {PID_AT_IMPORT}")


@breaks("restart")
def test_uuid_made_at_import(prefixguard):
    prefixguard.assert_stable(lambda: f"Run {RUN_ID}")


@breaks("restart")
def test_object_address(prefixguard):
    prefixguard.assert_stable(lambda: f"Call {tool} to look things up.")


@breaks("restart")
def test_builtin_hash(prefixguard):
    prefixguard.assert_stable(lambda: f"Prompt version {hash('help desk')}")


@breaks("restart", exactly=True)
def test_joined_set(prefixguard):
    prefixguard.assert_stable(lambda: f"Warn about {', '.join(ALLERGENS)}.")


@breaks("restart", cause="tools-changed")
def test_tools_from_a_set(prefixguard):
    prefixguard.assert_stable(lambda: [tool(name) for name in ALLERGENS])


@breaks("restart", cause="tools-changed")
def test_set_as_a_schemas_enum(prefixguard):
    prefixguard.assert_stable(lambda: [tool("menu", avoid={"enum": ALLERGENS})])


@breaks("restart", cause="tools-changed")
def test_schema_keys_from_a_set(prefixguard):
    def render():
        flags = {name: {"type": "boolean"} for name in ALLERGENS}
        return {"system": "You take orders.", "tools": [tool("menu", **flags)]}

    prefixguard.assert_stable(render)


@breaks("listing-order")
def test_listdir(prefixguard, recipes):
    prefixguard.assert_stable(lambda: f"Recipes: {os.listdir(recipes)}")  # blamed


@breaks("listing-order")
def test_glob(prefixguard, recipes):
    prefixguard.assert_stable(lambda: f"Recipes: {glob.glob('*.md', root_dir=recipes)}")  # blamed


@breaks("listing-order")
def test_pathlib_rglob(prefixguard, recipes):
    prefixguard.assert_stable(lambda: [p.read_text() for p in recipes.rglob("*.md")])  # blamed


@breaks("listing-order")
def test_iterdir(prefixguard, recipes):
    prefixguard.assert_stable(lambda: [path.name for path in recipes.iterdir()])  # blamed


@breaks("listing-order")
def test_walk(prefixguard, recipes):
    prefixguard.assert_stable(lambda: [str(files) for _, _, files in os.walk(recipes)])  # blamed


@breaks("listing-order")
def test_listing_sorted_on_a_key_with_ties(prefixguard, recipes):
    prefixguard.assert_stable(lambda: sorted(os.listdir(recipes), key=len))  # blamed


@breaks("cwd", exactly=True)
def test_working_directory_when_asked_for(prefixguard):
    prefixguard.assert_stable(lambda: f"You are in {Path.cwd()}.", extra_mutations=["cwd"])


@contextmanager
def other_tenant():
    with mock.patch.dict(os.environ, TENANT="harbour"):
        yield


@breaks("other_tenant")
def test_users_own_mutation(prefixguard):
    prefixguard.assert_stable(
        lambda: f"You serve {os.environ.get('TENANT', 'everyone')}.", extra_mutations=[other_tenant]
    )


@holds
def test_sorted_set(prefixguard):
    prefixguard.assert_stable(lambda: f"Warn about {', '.join(sorted(ALLERGENS))}.")


@holds
def test_set_for_membership_and_size(prefixguard):
    def render():
        found = [item for item in ("rice", "soy", "egg") if item in ALLERGENS]
        return f"{found} are among {len(ALLERGENS)} allergens."

    prefixguard.assert_stable(render)


@holds
def test_set_of_small_integers(prefixguard):
    prefixguard.assert_stable(lambda: f"Open decks: {list({3, 1, 2})}")


@holds
def test_dict_dumped_without_sort_keys(prefixguard):
    prefixguard.assert_stable(lambda: json.dumps({"zone": "B", "fare": 4, "bikes": True}))


@holds
def test_fixed_but_unsorted_tools(prefixguard):
    prefixguard.assert_stable(lambda: [tool("wind"), tool("rain"), tool("tide")])


@holds
def test_sorted_listing(prefixguard, recipes):
    prefixguard.assert_stable(lambda: [path.read_text() for path in sorted(recipes.glob("*.md"))])


@holds
def test_size_of_a_listing(prefixguard, recipes):
    prefixguard.assert_stable(lambda: f"You know {len(os.listdir(recipes))} recipes.")


@holds
def test_results_of_gather(prefixguard):
    async def render():
        return await asyncio.gather(asyncio.sleep(0.002, "Wind."), asyncio.sleep(0, "Rain."))

    prefixguard.assert_stable(render)


@holds
def test_name_based_uuid_and_content_hash(prefixguard):
    def render():
        name = uuid.uuid5(uuid.NAMESPACE_DNS, "desk.example")
        return f"Desk {name}, version {hashlib.sha256(b'rules').hexdigest()}"

    prefixguard.assert_stable(render)


@holds
def test_seeded_generator(prefixguard):
    prefixguard.assert_stable(lambda: f"Examples: {random.Random(7).sample(range(100), 5)}")


@holds
def test_tmp_path(prefixguard, tmp_path):
    prefixguard.assert_stable(lambda: f"Save reports under {tmp_path / 'reports'}.")


@holds
def test_working_directory(prefixguard):
    prefixguard.assert_stable(lambda: f"You are in {Path.cwd()}.")


@holds
@pytest.mark.parametrize("allergen", {"egg", "milk", "soy"}, ids=lambda _: "any")
def test_parameters_in_hash_order(prefixguard, allergen):
    prefixguard.assert_stable(lambda: f"Warn about {allergen}.")


@holds
def test_masked_id(prefixguard):
    prefixguard.assert_stable(lambda: f"Test run {uuid.uuid4().hex}", mask=[r"[0-9a-f]{32}"])
