"""Write dist/plaidml-*.whl: the released wheel, with the Python files of this tree.

Usage: repack.py RELEASE SCRATCH

The native library is the release's. Compiling it would mean building LLVM with a Bazel of 2019.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def run_module(*arguments):
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def unpack(release, scratch, into):
    """The folder of the unpacked wheel, which is downloaded only once."""
    pattern = f"plaidml-{release}-*.whl"
    if not any(scratch.glob(pattern)):
        run_module("pip", "download", "--no-deps", "--dest", scratch, f"plaidml=={release}")
    run_module("wheel", "unpack", "--dest", into, next(scratch.glob(pattern)))
    return into / f"plaidml-{release}"


def rename(root, release, version):
    for suffix in ("data", "dist-info"):
        (root / f"plaidml-{release}.{suffix}").rename(root / f"plaidml-{version}.{suffix}")
    metadata = root / f"plaidml-{version}.dist-info/METADATA"
    old, new = (f"\nVersion: {name}\n".encode() for name in (release, version))
    metadata.write_bytes(metadata.read_bytes().replace(old, new))


def main(release, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        root = unpack(release, Path(scratch), Path(folder))
        for module in root.glob("plaidml/*.py"):
            shutil.copyfile(module.relative_to(root), module)
        # The suffix lets pip tell this wheel from the release.
        rename(root, release, f"{release}+patched")
        Path("dist").mkdir(exist_ok=True)
        run_module("wheel", "pack", "--dest-dir", "dist", root)


if __name__ == "__main__":
    main(*sys.argv[1:])
