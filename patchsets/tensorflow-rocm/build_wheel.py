"""Finish a `bazel build` command with this release's pip target, and leave the wheel in dist/.

Usage: build_wheel.py bazel build OPTION...
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = "tensorflow/tools/pip_package"
OUTPUTS = Path("bazel-bin", PACKAGE)
NAME = "tensorflow_rocm"


def run(*command):
    print("+", *command, flush=True)
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def build(command, dist):
    if re.search(r'\bname = "wheel"', Path(PACKAGE, "BUILD").read_text(encoding="utf-8")):
        run(*command, f"--repo_env=WHEEL_NAME={NAME}", f"//{PACKAGE}:wheel")
        for wheel in OUTPUTS.glob("wheel_house/*.whl"):
            shutil.copyfile(wheel, dist / wheel.name)
    else:  # Older releases build a script, which then makes the wheel.
        run(*command, f"//{PACKAGE}:build_pip_package")
        run(OUTPUTS / "build_pip_package", dist, "--rocm", "--project_name", NAME)


def main(command):
    # Bazel fetches a Python of its own, which must match the one that will install the wheel.
    os.environ["TF_PYTHON_VERSION"] = "{}.{}".format(*sys.version_info)
    dist = Path("dist").absolute()
    dist.mkdir(exist_ok=True)
    try:
        build(command, dist)
    finally:
        subprocess.run([command[0], "shutdown"])  # Its server would hold on to gigabytes.


if __name__ == "__main__":
    main(sys.argv[1:])
