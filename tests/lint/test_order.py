"""Findings depend neither on the order of the sinks nor on how workers share them."""

import random
import sys

import pytest

from pytest_prefixguard.lint import analysis, workers
from pytest_prefixguard.lint.resolve.project import Project
from pytest_prefixguard.lint.settings import Settings
from pytest_prefixguard.lint.taint import memo

SIZE = 3


def tangled_program(rng):
    """Functions, fields, classes and loops that feed one another, with a sink in each."""

    def value(*names):
        n, name = rng.randrange(SIZE), rng.choice(names)
        return rng.choice(
            [
                f"f{n}({name})",
                f"f{n}({name}, {rng.choice(['True', 'False'])})",
                f"f{n}({name})['a']",
                f"{{'a': f{n}({name}), 'b': {name}}}",
                f"{name}.render()",
                f"{name}.v{n % 3}",
                f"C{n}({name})",
                f"C{n}({name}).v{n % 3}",
                f"G{n}",
                name,
                rng.choice(["time.time()", "uuid.uuid4()", "'text'"]),
            ]
        )

    code = "import time, uuid\n"
    for n in range(SIZE):
        base = f"C{rng.randrange(n)}" if n and rng.random() < 0.5 else "object"
        code += f"""
def f{n}(x, flag=False):
    y = {value("x")}
    for _ in range(3):
        client.messages.create(system=y)
        if flag:
            x = {value("x", "y")}
        y = {value("x", "y")} or {value("x", "y")}
    client.messages.create(system={value("x", "y")})
    return {value("x", "y")} or y
class C{n}({base}):
    def __init__(self, x):
        self.v{n % 3} = {value("x", "self")}
    def render(self):
        self.v{rng.randrange(3)} = {value("self")}
        client.messages.create(system={value("self")})
        return {value("self")}
G{n} = {value("None")}
"""
    return code


def analysed(root, code):
    found = analysis.analyse(Project({str(root / "a.py"): code.encode()}), Settings(root))
    return found._replace(findings=sorted(found.findings))


@pytest.fixture(autouse=True)
def every_path_of_one_sink_at_a_time(monkeypatch):
    monkeypatch.setattr(analysis, "_BYTES_FOR_A_TASK", 50)
    monkeypatch.setattr(analysis, "one_for_each_prompt", lambda routes: [r.finding for r in routes])


@pytest.mark.parametrize("limit", [memo.MOST_DEPENDENCIES, 12])
@pytest.mark.parametrize("seed", range(6))
def test_shuffled_sinks_give_the_same_paths(tmp_path, monkeypatch, seed, limit):
    monkeypatch.setattr(memo, "MOST_DEPENDENCIES", limit)
    rng = random.Random(seed)
    code = tangled_program(rng)
    expected = analysed(tmp_path, code)

    def shuffled(work, tasks, size):
        return [work(rng.sample(range(tasks), tasks))]

    monkeypatch.setattr(workers, "share", shuffled)
    assert analysed(tmp_path, code) == expected
    monkeypatch.setattr(memo, "_MOST_BITS", -1)  # an empty memo for each sink
    assert analysed(tmp_path, code) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("shards", [2, 3, 7])
def test_any_number_of_shards_gives_the_same_paths(tmp_path, monkeypatch, shards):
    code = tangled_program(random.Random(shards))
    expected = analysed(tmp_path, code)
    monkeypatch.setattr(workers, "processes_for", lambda size: shards)
    assert analysed(tmp_path, code) == expected
    assert expected.findings


def test_memoised_queries_count_towards_the_limit(tmp_path, monkeypatch):
    code = "".join(f"def f{n}(x): return f{n + 1}(x) or D{n}\nD{n} = {{}}\n" for n in range(20))
    code += "client.messages.create(system=f0(1)['a'])\n" * 2
    assert not analysed(tmp_path, code).cut_short
    monkeypatch.setattr(memo, "MOST_DEPENDENCIES", 5)
    assert [place.line for place in analysed(tmp_path, code).cut_short] == [41, 42]
