"""Does a file still use a name that its library has dropped? Usage: mentions.py REGEX FILE

Exit 0: no. 1: yes. 125: there is no such file. 2: the probe broke.
"""

import re
import sys
from pathlib import Path


def judge(pattern, file):
    if not Path(file).exists():
        return 125, f"there is no {file}"
    for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), 1):
        if found := re.search(pattern, line.partition("#")[0]):
            return 1, f"{file}:{number} has `{found[0]}`"
    return 0, f"{file} no longer has it"


try:
    status, evidence = judge(*sys.argv[1:])
except Exception as error:  # Left alone, a crash would exit 1, which is an answer.
    status, evidence = 2, f"the probe broke: {error!r}"
print(evidence)
sys.exit(status)
