import json
import re
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_prefixguard.prefix import Block, Prefix, Section, first_difference

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
blocks = st.builds(
    Block,
    section=st.sampled_from([Section.MODEL, Section.SYSTEM, Section.MESSAGES]),
    label=st.just("block"),
    text=st.text("a1:\né\udc80", max_size=3),
    is_json=st.just(False),
    role=st.sampled_from(["", "a"]),
    continues_message=st.booleans(),
    breakpoint=st.sampled_from(["", "5m"]),
)
prefixes = st.lists(blocks, max_size=3).map(lambda found: Prefix(tuple(found)))


def system(*texts):
    return Prefix(tuple(Block(Section.SYSTEM, f"system[{i}]", t) for i, t in enumerate(texts)))


def tool(**definition):
    text = json.dumps(definition, separators=(",", ":"))
    return Prefix((Block(Section.TOOLS, "tools[0]", text, True),))


@quick
@given(prefixes)
def test_json_form_loses_nothing(prefix):
    assert Prefix.from_json(json.loads(json.dumps(prefix.blocks))).blocks == prefix.blocks


@quick
@given(prefixes, st.data())
def test_digests_agree_with_the_comparison(a, data):
    unmarked = Prefix(tuple(block._replace(breakpoint="") for block in a.blocks))
    b = data.draw(prefixes | st.just(unmarked))
    assert (a.digest == b.digest) == (a == b) == (first_difference(a, b) is None)


def test_a_block_split_in_two_is_another_prefix():
    assert system("ab") != system("a", "b") != system("a\nb")


def test_text_and_tokens_leave_out_the_model():
    model = Block(Section.MODEL, "model", "claude")
    prefix = Prefix((model, *system("12345678", "éé").blocks))
    assert (prefix.text, prefix.tokens, prefix.is_empty) == ("12345678\néé", 3, False)
    assert Prefix((model,)).is_empty


def test_longest_literal_is_masked_first():
    masked = system("/t/a/x and /t/b").masked(literals={"/t": "<root>", "/t/a": "<tmp_path>"})
    assert masked.text == "<tmp_path>/x and <root>/b"


def test_literal_is_found_through_json_escapes():
    masked = tool(description="in C:\\tmp").masked(literals={"C:\\tmp": "<tmp>"})
    assert masked == tool(description="in <tmp>")


def test_pattern_stays_within_one_json_string():
    def masked(run, limit):
        return tool(description=f"run {run}", limit=limit).masked([r"run .*"])

    assert masked(1, 5) == masked(2, 5)
    assert masked(1, 5) != masked(2, 6)


def test_numbers_can_be_masked():
    assert tool(seed=1234).masked([r"\d{4}"]) == tool(seed=9876).masked([r"\d{4}"])


def test_keys_masked_alike_keep_both_values():
    assert tool(k1="a", k2="z").masked([r"k\d"]) != tool(k1="b", k2="z").masked([r"k\d"])


def test_pattern_that_can_match_nothing_adds_nothing():
    assert system("a1b").masked([r"\d*"]).text == "a<masked>b"


def test_find_reads_json_strings_unescaped():
    found = tool(description='One.\nSay "hi".').find(re.compile(r'(?m)^Say "\w+"'))
    assert found == ("tools[0]", 2, 'Say "hi".', 'Say "hi"')
    assert system("nothing").find("hi!") is None


def test_without_a_cause_later_changes_still_show():
    a, b = (Prefix(tool(name=x).blocks + system(x).blocks) for x in "ab")
    allowed = {"tools-changed"}
    assert first_difference(a.without(allowed), b.without(allowed)).cause == "system-changed"


def test_import_leaves_deepdiff_unloaded():
    code = "import sys, pytest_prefixguard.prefix; print('deepdiff' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
