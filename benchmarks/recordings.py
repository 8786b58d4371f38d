"""Hold `analyze` against real recordings: `python benchmarks/recordings.py FOLDER`.

FOLDER has cassettes. If it also has a `usage.json` with what the provider reported for each
request, our reading of the usage is checked too. Otherwise that reading is taken as the truth.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.prefix.cause import BREAKS

folder, counts = Path(sys.argv[1]), defaultdict(Counter)


def count(what, is_right, where=None):
    counts[what][is_right] += 1
    if where and not is_right:
        print(f"wrong {what}: {where}")


def analyze(path):
    ran = CliRunner().invoke(main, ["analyze", str(path), "--output-format=json"])
    if ran.exit_code:
        print(path, ran.stderr, repr(ran.exception))
    return [] if ran.exit_code else json.loads(ran.stdout)["requests"]


def as_we_read_it(row):
    read = None if row["estimated"] else row["cache_read_tokens"]
    return {"total_input": row["input_tokens"], "cache_read": read}


def check_usage(path, rows, reported):
    count("number of requests", len(rows) == len(reported), path)
    for row, true in zip(rows, reported, strict=False):
        # usage.json has 0 for a count that the provider left out, which we call unknown.
        read = 0 if row["estimated"] else row["cache_read_tokens"]
        is_right = (row["input_tokens"], read) == (true["total_input"], true["cache_read"])
        count("usage", is_right, f"{path} {row['index']}")


def check_verdicts(path, rows, reported):
    """Files without any read are counted apart: there "always a hit" is always wrong."""
    group = "" if any(true["cache_read"] for true in reported) else ", in files without a read"
    for row, before, true in zip(rows[1:], reported, reported[1:], strict=False):
        total, read = true["total_input"], true["cache_read"]
        if read is None:
            continue
        where = f"{path} {row['index']} {read}/{total} {row['cause']}"
        if read >= 0.98 * before["total_input"] > 0:
            count("no break", row["cause"] not in BREAKS, where)
        # Where the server ran tools, the figures cover several passes of the model.
        if not true.get("server_side_loop"):
            count(f"predicted_hit{group}", row["predicted_hit"] == (read > 0), where)
            count(f"always a hit{group}", read > 0)


if (folder / "usage.json").exists():
    for file in json.loads((folder / "usage.json").read_text())["files"]:
        rows = analyze(folder / file["file"])
        check_usage(file["file"], rows, file["requests"])
        check_verdicts(file["file"], rows, file["requests"])
else:
    for path in sorted(folder.rglob("*.y*ml")):
        rows = analyze(path)
        check_verdicts(path.relative_to(folder), rows, list(map(as_we_read_it, rows)))

for what, results in sorted(counts.items()):
    print(f"{what}: {results[True]} of {results.total()}")
