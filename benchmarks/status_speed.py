"""`status` of 50 patches on PyTorch against `git am -3`: python -m benchmarks.status_speed"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests import sources
from tests.repos import Repo

PATCHES = 50
MOST = 3.0


def timed(command: list[object], folder: Path) -> tuple[float, float, bytes]:
    """The seconds by the clock and of CPU that a command takes, and its output."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, start_cpu = time.monotonic(), cpu()
    out = subprocess.run(list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, check=True)
    return time.monotonic() - start, cpu() - start_cpu, out.stdout


def prepare(work: Path) -> tuple[Repo, list[Path]]:
    """An upstream, and patches that all apply although it has shifted their lines since."""
    repo = Repo.create(work / "pytorch")
    tarball = sources.download(sources.PYTORCH_1_13_1)
    unpack = ["tar", "-xf", tarball, "--strip-components=1", "--no-same-owner"]
    subprocess.run(unpack, cwd=repo.path, check=True)
    repo.git("config", "gc.auto", "0")
    repo.git("-c", "core.bigFileThreshold=1", "add", "--all", "--force")
    base = repo.commit(message="PyTorch 1.13.1")

    listed = repo.git("ls-files", "aten/*.cpp", "aten/*.cu", "torch/*.py").split("\n")
    large = [path for path in listed if (repo.path / path).stat().st_size > 8000]
    paths = random.Random(0).sample(large, PATCHES)
    for number, path in enumerate(paths):
        lines = (repo.path / path).read_bytes().splitlines(keepends=True)
        lines.insert(len(lines) // 2, b"    check_for_rocm(%d);\n" % number)
        repo.write({path: b"".join(lines)})
        repo.git("commit", "-q", "-m", f"Fix {number}", "--", path)
    mails = repo.git("format-patch", "-o", work / "patchsets/big", base).split("\n")
    for mail in map(Path, mails):
        mail.write_bytes(mail.read_bytes() + f"base-commit: {base}\n".encode())
    repo.git("reset", "-q", "--hard", base)
    repo.commit({path: b"\n\n" + (repo.path / path).read_bytes() for path in paths}, "Drift")
    repo.git("tag", "target")

    steps = [{"id": f"fix-{n}", "patch": Path(mail).name} for n, mail in enumerate(mails)]
    manifest = {"format": 1, "upstream": str(repo.path), "steps": steps}
    (work / "patchsets/big/patchset.yaml").write_text(json.dumps(manifest))
    return repo, list(map(Path, mails))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        repo, mails = prepare(work)
        am = ["git", "-c", "user.name=a", "-c", "user.email=a@invalid", "am", "-3", "-q", *mails]
        status = [sys.executable, "-m", "patchkit", "status", "big@target", "--json"]
        ours, theirs = [], []
        for run in range(runs):
            os.environ["XDG_CACHE_HOME"] = str(work / f"cache-{run}")
            ours.append(timed(status, work))
            theirs.append(timed([*am, "--whitespace=nowarn"], repo.path))
            repo.git("reset", "-q", "--hard", "target")
    verdicts = Counter(step["verdict"] for step in json.loads(ours[0][2])["targets"][0]["steps"])
    print(f"verdicts: {dict(verdicts)}; medians of {runs} runs, each with an empty cache")
    ratios = []
    for column, title in enumerate(("by the clock", "CPU")):
        mine, peer = (statistics.median(run[column] for run in each) for each in (ours, theirs))
        ratios.append(mine / peer)
        print(f"{title}: status {mine:.2f} s, git am -3 {peer:.2f} s, {mine / peer:.2f} times")
    sys.exit(ratios[0] >= MOST or verdicts != {"needed": PATCHES})


if __name__ == "__main__":
    main()
