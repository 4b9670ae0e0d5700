"""The TensorFlow recipe's commands. Bazel is a stand-in: the real build has never been run."""

from pathlib import Path

import pytest

from tests.repos import Repo

PACKAGE = "tensorflow/tools/pip_package"
BAZEL = f"""#!/bin/sh
echo "$*" >> calls
out=bazel-bin/{PACKAGE}
mkdir -p $out/wheel_house
case "$*" in
  *--fail*) exit 7 ;;
  *:wheel) touch $out/wheel_house/new.whl ;;
  *:build_pip_package) cp packager $out/build_pip_package ;;
esac
"""


@pytest.fixture
def build_wheel(script):
    def run(target, *options):
        packager = '#!/bin/sh\ntouch "$1/old.whl"\n'
        rules = f'rule(\n    name = "{target}",\n)\n'
        Repo(".").write({f"{PACKAGE}/BUILD": rules, "bazel": BAZEL, "packager": packager})
        for program in ("bazel", "packager"):
            Path(program).chmod(0o755)
        done = script("tensorflow-rocm/build_wheel.py", "./bazel", "build", *options)
        return done.returncode, Path("calls").read_text().splitlines()

    return run


@pytest.mark.parametrize(("target", "wheel"), [("wheel", "new"), ("build_pip_package", "old")])
def test_the_pip_target_is_the_one_that_the_release_has(build_wheel, target, wheel):
    code, (build, last) = build_wheel(target, "--config=rocm")
    assert (code, last) == (0, "shutdown")
    assert build.startswith("build --config=rocm ")
    assert build.endswith(f" //{PACKAGE}:{target}")
    assert [file.name for file in Path("dist").iterdir()] == [f"{wheel}.whl"]


def test_a_failed_bazel_fails_the_build_and_leaves_no_server(build_wheel):
    code, calls = build_wheel("wheel", "--fail")
    assert (code, calls[-1]) == (7, "shutdown")


def test_a_dry_run_shows_configure_answered_and_bazel_aimed_at_the_gpus(world):
    shown = world.run("build", "tensorflow-rocm", "--gfx", "gfx906,gfx90a", "--dry-run").out
    configure = next(line for line in shown.splitlines() if line.endswith("./configure"))
    assert {"TF_NEED_ROCM=1", "TF_NEED_CUDA=0"} <= set(configure.split())
    bazel = next(line for line in shown.splitlines() if " bazel build " in line)
    assert {"--config=rocm", "TF_ROCM_AMDGPU_TARGETS=gfx906,gfx90a"} <= set(bazel.split())
