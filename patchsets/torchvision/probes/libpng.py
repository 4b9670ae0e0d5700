"""Does setup.py give the linker a sound path to libpng?

It runs the current folder's setup.py on two make-believe machines, and looks at the extension that
links libpng. Both bring their own libpng-config, /etc/os-release and third-party modules, so the
host has no say in the answer. Nothing is compiled or written.

Exit 0: sound on both. 1: wrong on one. 125: this revision does not use libpng. 2: the probe broke.
"""

import builtins
import io
import os
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import traceback
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

ABSENT, PRESENT, BROKEN, UNTESTABLE = 0, 1, 2, 125

REFUSAL = "libpng-config: --libdir option is disabled in Debian/Ubuntu"
LIBPNG_CONFIG = """#!/bin/sh
for option; do case $option in
  --version) echo 1.6.39 ;;
  --I_opts | --cflags) echo -I/usr/include/libpng16 ;;
  --libdir) echo {libdir}; exit {libdir_status} ;;
  --L_opts) echo {l_opts} ;;
  --ldflags) echo {l_opts} -lpng16 ;;
  --libs) echo -lpng16 ;;
  --prefix) echo {prefix} ;;
  *) echo 'Options: --version --prefix --libdir --libs --cflags --I_opts --L_opts --ldflags' ;;
esac; done
"""
# With these, setup.py is the only file of the tree that can change the answer.
FILES = {"version.txt": "0.0.0\n", "README.md": "", "README.rst": "", "debian_version": "12.0\n"}
DEBIAN = 'NAME="Debian GNU/Linux"\nID=debian\nVERSION="12 (bookworm)"\n'
FEDORA = 'NAME="Fedora Linux"\nID=fedora\nVERSION="40"\n'


class Nothing:
    """Whatever else setup.py takes from a stand-in module: false, however it is used."""

    def __getattr__(self, name):
        return self

    def __call__(self, *args, **kwargs):
        return self

    def __bool__(self):
        return False

    def __mro_entries__(self, bases):
        return ()


class StandIns:
    """An importer for the third-party modules that setup.py uses."""

    PACKAGES = ("distutils", "packaging", "pkg_resources", "setuptools", "torch", "wheel")

    def __init__(self):
        self.extensions = None
        extensions = dict.fromkeys(("Extension", "CppExtension", "CUDAExtension"), self.extension)
        self.contents = {
            "distutils.spawn": {"find_executable": shutil.which},
            "packaging.version": {"parse": self.release, "Version": self.release},
            "pkg_resources": {"parse_version": self.release, "DistributionNotFound": LookupError},
            "setuptools": {"setup": self.setup, **extensions},
            "torch": {"__version__": "2.0.0", "version": SimpleNamespace(hip=None, cuda=None)},
            "torch.utils.cpp_extension": {"CUDA_HOME": None, "ROCM_HOME": None, **extensions},
        }

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in self.PACKAGES:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return ModuleType(spec.name)

    def exec_module(self, module):
        vars(module).update(self.contents.get(module.__name__, {}))
        module.__getattr__ = lambda name: self.missing(module, name)

    def missing(self, module, name):
        if name.startswith("__"):
            raise AttributeError(name)
        child = f"{module.__name__}.{name}"
        return import_module(child) if child in self.contents else Nothing()

    def setup(self, ext_modules=(), **metadata):
        self.extensions = list(ext_modules)

    @staticmethod
    def extension(name, sources=(), **options):
        unset = {"libraries": [], "library_dirs": [], "extra_link_args": []}
        return SimpleNamespace(name=name, sources=sources, **{**unset, **options})

    @staticmethod
    def release(text):
        return tuple(map(int, re.findall(r"[0-9]+", text)))


def opener(files, real_open=open):
    """An `open` that reads `files` by their base names, and discards all that is written."""

    def stand_in(file, mode="r", *args, **kwargs):
        if isinstance(file, int):
            return real_open(file, mode, *args, **kwargs)
        if "r" not in mode:
            return real_open(os.devnull, mode.replace("x", "w"), *args, **kwargs)
        if (text := files.get(Path(os.fsdecode(file)).name)) is not None:
            return io.BytesIO(text.encode()) if "b" in mode else io.StringIO(text)
        return real_open(file, mode, *args, **kwargs)

    return stand_in


def lay_out(prefix, *, debian):
    """Install a stand-in libpng under `prefix`: Debian's, or one as its authors ship it."""
    (prefix / "lib").mkdir(parents=True)
    (prefix / "bin").mkdir()
    script = prefix / "bin/libpng-config"
    script.write_text(
        LIBPNG_CONFIG.format(
            prefix=shlex.quote("/usr" if debian else str(prefix)),
            libdir=shlex.quote(REFUSAL if debian else f"{prefix}/lib"),
            libdir_status=int(debian),
            l_opts=shlex.quote("" if debian else f"-L{prefix}/lib"),
        )
    )
    script.chmod(0o755)


def libpng_search_path(stand_ins, prefix, os_release):
    """Where setup.py tells the linker to look for libpng, or None if it does not link it."""
    os.environ.clear()
    os.environ["PATH"] = str(prefix / "bin")
    stand_ins.extensions = None
    real_open = open
    builtins.open = io.open = opener({**FILES, "os-release": os_release})
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            runpy.run_path(str(Path("setup.py").absolute()), run_name="__main__")
    finally:
        builtins.open = io.open = real_open
    if stand_ins.extensions is None:
        raise RuntimeError("setup.py never called setup()")
    for extension in stand_ins.extensions:
        flags = extension.extra_link_args
        if any("png" in name for name in [*extension.libraries, *flags]):
            folders = [str(folder or "") for folder in extension.library_dirs]
            return folders + [flag.removeprefix("-L") for flag in flags]
    return None


def judge(scratch):
    if not Path("setup.py").exists():
        return UNTESTABLE, "there is no setup.py"
    sys.platform, sys.argv = "linux", ["setup.py", "build"]
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(Path.cwd()))
    sys.meta_path.insert(0, stand_ins := StandIns())
    for name in [name for name in sys.modules if name.partition(".")[0] in StandIns.PACKAGES]:
        del sys.modules[name]
    lay_out(scratch / "debian", debian=True)
    lay_out(scratch / "custom", debian=False)
    on_debian = libpng_search_path(stand_ins, scratch / "debian", DEBIAN)
    elsewhere = libpng_search_path(stand_ins, scratch / "custom", FEDORA)

    if on_debian is None and elsewhere is None:
        if b"libpng-config" in Path("setup.py").read_bytes():
            return BROKEN, "setup.py names libpng-config, but linked no libpng under this probe"
        return UNTESTABLE, "setup.py does not link libpng"
    if on_debian is None:
        return PRESENT, "on Debian, setup.py leaves libpng out"
    for folder in on_debian:
        # A bare -L swallows the argument after it.
        if not folder.strip() or "--libdir" in folder:
            return PRESENT, f"on Debian, the linker is told to search {folder!r}"
    if str(scratch / "custom/lib") not in map(os.path.normpath, elsewhere or []):
        return PRESENT, "the linker would not find a libpng that has a prefix of its own"
    return ABSENT, "the linker finds libpng on Debian, and in a prefix of its own"


def main():
    try:
        with tempfile.TemporaryDirectory() as scratch:
            status, evidence = judge(Path(scratch))
        print(evidence)
    except BaseException:  # Left alone, a crash or setup.py's own exit would read as an answer.
        traceback.print_exc()
        return BROKEN
    return status


if __name__ == "__main__":
    sys.exit(main())
