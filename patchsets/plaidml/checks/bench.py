"""Run plaidbench, and fail on an error or a wrong answer, both of which it exits 0 on.

imdb_lstm is the one network whose weights plaidbench brings along; the others download theirs.
"""

import json
import subprocess
import sys
from pathlib import Path

options = ["--examples", "16", "--results", "results", "--print-stacktraces"]
plaidbench = Path(sys.executable).with_name("plaidbench")
subprocess.run([plaidbench, *options, "keras", "imdb_lstm"], check=True)

result = json.loads(Path("results/result.json").read_text())
if not result.get("correct"):
    sys.exit(f"error: plaidbench's output is not the expected one: {result}")
print(f"imdb_lstm: {1000 * result['duration_per_example']:.1f} ms an example")
