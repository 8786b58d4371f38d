"""Hold `analyze` against real recordings: `python benchmarks/recordings.py FOLDER`.

FOLDER has cassettes, and a `usage.json` with what the provider reported for each request.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from pytest_prefixguard.cli import main
from pytest_prefixguard.prefix.cause import BREAKS

folder, counts = Path(sys.argv[1]), Counter()


def count(what, is_right, where):
    counts[what, is_right] += 1
    if not is_right:
        print(f"wrong {what}: {where}")


for file in json.loads((folder / "usage.json").read_text())["files"]:
    ran = CliRunner().invoke(main, ["analyze", str(folder / file["file"]), "--output-format=json"])
    rows = json.loads(ran.stdout)["requests"] if ran.exit_code == 0 else []
    if len(rows) != len(file["requests"]):
        print(file["file"], len(rows), "requests", ran.stderr, repr(ran.exception))
    before = None
    for row, true in zip(rows, file["requests"], strict=False):
        total, read = true["total_input"], true["cache_read"] or 0
        where = f"{file['file']} {row['index']} {true['model']} {read}/{total} {row['cause']}"
        count("usage", (row["input_tokens"], row["cache_read_tokens"]) == (total, read), where)
        if before and read >= 0.98 * before:
            count("no break", row["cause"] not in BREAKS, where)
        # Where the server ran tools, the figures cover several passes of the model.
        if before and not true["server_side_loop"]:
            count("predicted_hit", row["predicted_hit"] == (read > 0), where)
            counts["always a hit", read > 0] += 1
        before = total

for what in ("usage", "no break", "predicted_hit", "always a hit"):
    print(f"{what}: {counts[what, True]} of {counts[what, True] + counts[what, False]}")
