"""The files on disk that the standalone command reads and writes."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.errors import InvalidInputError
from patchkit.files import write_atomically
from patchkit.hipify.outputs import Conversion
from patchkit.hipify.twins import is_twin

_SKIPPED_FOLDERS = frozenset((".git", ".hg", ".svn", "__pycache__"))


@dataclass
class Selection:
    """The files that the arguments name, by their paths from the folder that holds them all."""

    root: Path
    files: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    bystanders: set[str] = field(default_factory=set)
    """The neighbours of named files: they tell which headers are the project's own."""

    @classmethod
    def around(cls, paths: list[Path], destination: Path | None) -> "Selection":
        if not paths:
            raise InvalidInputError("there is nothing to convert", hint="Name a file or a folder.")
        for path in paths:
            if not (path.is_file() or path.is_dir() or path.is_symlink()):
                raise InvalidInputError(f"{path} is neither a file nor a folder")
        places = [p.resolve() if p.is_dir() else p.parent.resolve() / p.name for p in paths]
        folders = [place if place.is_dir() else place.parent for place in places]
        root = Path(os.path.commonpath(folders))
        is_inside = root.is_relative_to(Path.cwd()) or not paths[0].is_absolute()
        tree = cls(Path(os.path.relpath(root)) if is_inside else root)
        for place in places:
            name = place.relative_to(root).as_posix()
            if place.is_symlink():
                tree.links.add(name)
            elif place.is_dir():
                tree._walk(
                    str(place), _prefix(name), str(destination.resolve()) if destination else None
                )
            else:
                tree.named.add(name)
        tree.files |= tree.named
        for folder in {Path(name).parent for name in tree.named}:
            neighbours = (each for each in (root / folder).iterdir() if each.is_file())
            tree.bystanders.update((folder / each.name).as_posix() for each in neighbours)
        return tree

    def _walk(self, folder: str, prefix: str, skipped: str | None) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    self.links.add(prefix + entry.name)
                elif entry.is_file():
                    self.files.add(prefix + entry.name)
                elif (
                    entry.is_dir() and entry.name not in _SKIPPED_FOLDERS and entry.path != skipped
                ):
                    self._walk(entry.path, f"{prefix}{entry.name}/", skipped)

    def shown(self, name: str) -> str:
        return _prefix(str(self.root).rstrip("/")) + name

    def read(self, name: str) -> bytes:
        with open(self.shown(name), "rb", buffering=0) as file:  # noqa: PTH123 - Path is slow.
            return file.read()

    def write(self, folder: Path, conversion: Conversion) -> None:
        self._refuse_lost_work(folder, conversion)
        for output in conversion.outputs:
            if folder is self.root and output.path == output.source:
                _replace(self.shown(output.path), output.content)
            else:
                write_atomically(folder / output.path, output.content)
                shutil.copymode(self.root / output.source, folder / output.path)

    def copy(self, destination: Path, conversion: Conversion) -> None:
        self._refuse_overlap(destination)
        self.write(destination, conversion)
        for name in sorted((self.files | self.links) - {each.path for each in conversion.outputs}):
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).unlink(missing_ok=True)
            shutil.copy(self.root / name, destination / name, follow_symlinks=False)

    def _refuse_overlap(self, destination: Path) -> None:
        root, folder = self.root.resolve(), destination.resolve()
        if folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"{destination} is not a folder")
        sources = {f"{root}/{name}" for name in self.files}
        if folder.exists() and any(str((folder / n).resolve()) in sources for n in self.files):
            raise InvalidInputError(
                f"writing to {destination} would replace the files that are being converted",
                hint="Choose another folder, or use --in-place.",
            )

    def _refuse_lost_work(self, folder: Path, conversion: Conversion) -> None:
        """A twin may fall on a file that lies outside the arguments, which nothing has read."""
        for output in conversion.outputs:
            path = folder / output.path
            if output.path != output.source and path.exists() and not is_twin(path.read_bytes()):
                raise InvalidInputError(
                    f"the twin of {self.shown(output.source)} would replace {path},"
                    " which patchkit did not write",
                    hint=f"Exclude {output.source}, or remove {path}.",
                )


def _replace(path: str, content: bytes) -> None:
    """`write_atomically` for a file that exists and is no symlink, in a third of the time."""
    descriptor, draft = tempfile.mkstemp(prefix=".patchkit-", dir=path.rpartition("/")[0] or ".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        shutil.copymode(path, draft)
        os.replace(draft, path)  # noqa: PTH105 - Path is slow.
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def _prefix(folder: str) -> str:
    return "" if folder == "." else f"{folder}/"
