"""Renaming, respacing, padding and moving code change no finding that ends in a real SDK call.

Each case of `cases/*.txt` with such a call is rewritten. Names may lower confidence, so findings of
any confidence count. `PREFIXGUARD_SEEDS=20` tries more rewrites.
"""

import ast
import builtins
import io
import os
import random
import re
import shutil
import tokenize
from pathlib import PurePosixPath

import pytest

SDK_CALL = re.compile(r"(messages|completions|responses)\.(create|stream)\(")
SEEDS = range(int(os.environ.get("PREFIXGUARD_SEEDS", "1")))
# Names that suggest anything but a prompt.
MISLEADING = """
    estimate_repair warnings errors log_line debug_info count_tokens is_ready has_more print_banner
    validate_input save_row cache_key file_path user_id tool_result summary compact preview metrics
    logger_of result response output title to_dict_of cleanup retry report_usage x tmp
""".split()
# Cases in which a name is the only evidence, such as that of an object whose class is unknown.
BY_NAME = ["a callee that is only guessed", "a store that a tool adds to", "a stand-in that recurs"]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def own_names(trees, templates):
    """Functions, variables and modules whose names nothing outside the code depends on."""
    modules = {PurePosixPath(name).stem for name in trees}
    folders = {part for name in trees for part in PurePosixPath(name).parts[:-1]}
    bound, fixed = set(modules), {"self", "cls", *folders, *dir(builtins)}
    fixed.update(re.findall(r"\w+", templates))
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                bound.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bound.add(name)
            case ast.Attribute(attr=name) | ast.keyword(arg=name):
                fixed.add(name)
            case ast.Constant(value=str(text)):
                fixed.update(re.findall(r"\w+", text))
            case ast.ClassDef(body=body):
                members = [getattr(s, "targets", [getattr(s, "target", s)])[0] for s in body]
                fixed.update(getattr(each, "id", getattr(each, "name", "")) for each in members)
            case ast.Import(names=names):
                fixed.update({part for each in names for part in each.name.split(".")} - modules)
            case ast.ImportFrom(module=module, names=names, level=0):
                if module.split(".")[0] not in modules | folders:
                    fixed.update(module.split("."), (each.name for each in names))
    return sorted(name for name in bound - fixed if not name.startswith("__"))


def rename(files, trees, rng):
    old = own_names(trees, " ".join(text for name, text in files.items() if name not in trees))
    taken = set(re.findall(r"\w+", " ".join([*files, *files.values()])))
    free = [name for name in MISLEADING if name not in taken]
    rng.shuffle(free)
    new = dict(zip(old, free, strict=False))
    # `warnings.py` would be a module of the standard library.
    stems = {PurePosixPath(name).stem for name in trees}
    new |= {stem: f"{new[stem]}_module" for stem in stems & new.keys()}

    def renamed(text):
        return re.sub(r"(?<![\\!])\b\w+\b(?![\"'][^\s,)\]}])", lambda m: new.get(m[0], m[0]), text)

    return {
        renamed(name[:-3]) + ".py": ast.parse(renamed(ast.unparse(tree)))
        for name, tree in trees.items()
    }


def pad(files, trees, rng):
    for tree in trees.values():
        for function in [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)]:
            for number in range(rng.choice([1, 5, 80])):
                at = rng.randrange(bool(ast.get_docstring(function)), len(function.body) + 1)
                filler = f"filler_{number} = divmod({number}, 7)"
                function.body[min(at, len(function.body) - 1) : 0] = ast.parse(filler).body
        tree.body += ast.parse("".join(f"def spare_{n}(): return {n}\n" for n in range(30))).body
    return trees


def move(files, trees, rng):
    """Shuffle each run of undecorated functions, so that uses come before definitions."""
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if isinstance(node, ast.Module | ast.ClassDef):
            names = [getattr(statement, "name", None) for statement in node.body]
            movable = [
                isinstance(s, FUNCTIONS) and not s.decorator_list and names.count(s.name) == 1
                for s in node.body
            ]
            for run in re.finditer(b"\1+", bytes(movable)):
                part = slice(*run.span())
                node.body[part] = rng.sample(node.body[part], len(run[0]))
    return trees


def respace(code, rng):
    """Other spaces around operators, and line breaks and comments inside brackets."""
    tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    lines, depth, in_string, previous = code.split("\n"), 0, 0, None
    gaps = []
    for token in tokens:
        kind = tokenize.tok_name[token.type]
        is_inside = previous and previous.end[0] == token.start[0] and previous.string.strip()
        if is_inside and not in_string and tokenize.OP in (previous.type, token.type):
            may_break = previous.string in "([{,+=:" or token.string in ")]}+"
            breaks = (
                ["\n", "  # a note\n      "] if depth and may_break and token.string != ":" else []
            )
            is_number = tokenize.NUMBER in (previous.type, token.type)
            is_dot = "." in (previous.string, token.string)
            if not (is_number or is_dot or previous.string == token.string == ":"):
                gaps.append((previous.end, token.start, rng.choice(["", "", " ", "   ", *breaks])))
        in_string += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
        previous = token
    for (row, start), (_, end), gap in reversed(gaps):
        lines[row - 1] = lines[row - 1][:start] + gap + lines[row - 1][end:]
    respaced = "\n".join(lines) + "\n"
    assert ast.dump(ast.parse(respaced)) == ast.dump(ast.parse(code))
    return respaced


def rewritten(files, steps, rng):
    trees = {name: ast.parse(text) for name, text in files.items() if name.endswith(".py")}
    result = {name: text for name, text in files.items() if name not in trees}
    for step in (rename, pad, move):
        trees = step(files, trees, rng) if step in steps else trees
    for name, tree in trees.items():
        result[name] = respace(ast.unparse(tree), rng) if respace in steps else ast.unparse(tree)
    folder = "services/backend/" if move in steps else ""
    return {folder + name: text.encode() for name, text in result.items()}


def faults(project, files):
    for path in project.root.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    findings = project.write(files).findings("--no-cache", "--confidence=low")
    return [(f["code"], f["severity"], bool(SDK_CALL.search(f["sink"]["note"]))) for f in findings]


def test_rewriting_changes_no_finding(project, case, request):
    text = "".join(case.values())
    if not SDK_CALL.search(text) or "!PG" not in text or "prefixguard:" in text:
        return
    try:
        plain = rewritten(case, (), None)
    except SyntaxError:
        return
    before = faults(project, plain)
    if not all(at_sdk_call for *_, at_sdk_call in before):
        return
    is_by_name = any(title in request.node.name for title in BY_NAME)
    steps = (respace, pad, move) if is_by_name else (rename, respace, pad, move)
    for seed in SEEDS:
        if sorted(faults(project, rewritten(case, steps, random.Random(seed)))) == sorted(before):
            continue
        for tried in [*([step] for step in steps), steps]:
            files = rewritten(case, tried, random.Random(seed))
            if sorted(after := faults(project, files)) != sorted(before):
                code = b"\n".join(files.values()).decode()
                names = [step.__name__ for step in tried]
                pytest.fail(f"{names}, seed {seed}: {before} became {after}\n{code}", pytrace=False)
