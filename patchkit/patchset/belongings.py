"""Which of a patchset's files belong to some steps alone."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from patchkit.patchset.model import Patches, Patchset, Run, Step


def own_files(patchset: Patchset, ids: Collection[str], rest: str) -> list[str]:
    """The patches and scripts that can go with the steps `ids`, from the patchset's folder.

    `rest` is the manifest without those steps. A file stays if that, or a script that stays, so
    much as mentions it; and so does any file outside the folder.
    """
    folder = patchset.folder
    going = {file for step in patchset.steps if step.id in ids for file in _files(step, folder)}
    going = {file for file in going if _is_inside(file, folder) and file != patchset.manifest}
    while going and (used := _still_used(going, folder, rest)):
        going -= used  # What stays may itself use more.
    return sorted(str(file.relative_to(folder)) for file in going)


def _still_used(going: set[Path], folder: Path, manifest: str) -> set[Path]:
    staying = [file for file in folder.rglob("*") if file not in going and file.is_file()]
    linked = {file.resolve() for file in staying if file.is_symlink()}
    scripts = (f for f in staying if f.suffix in (".py", ".sh") or os.access(f, os.X_OK))
    text = "\n".join([manifest, *(file.read_text(errors="replace") for file in scripts)])
    return {file for file in going if file.resolve() in linked or _is_mentioned(file, text)}


def delete_files(patchset: Patchset, names: Iterable[str]) -> None:
    """Delete files of `patchset`, and the folders that this leaves empty."""
    for name in names:
        (patchset.folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (patchset.folder / folder).rmdir()


def _files(step: Step, folder: Path) -> Iterator[Path]:
    if isinstance(step.action, Patches):
        yield from (form.file for form in step.action.forms)
    command = step.action.command if isinstance(step.action, Run) else ()
    for argument in (*command, *(step.probe.run if step.probe else ())):
        if argument.startswith("{patchset}/"):
            yield folder / argument.removeprefix("{patchset}/")


def _is_inside(file: Path, folder: Path) -> bool:
    is_below = file.parent.resolve().is_relative_to(folder.resolve()) and ".." not in file.parts
    return is_below and file.is_relative_to(folder) and file.is_file()


def _is_mentioned(file: Path, text: str) -> bool:
    by_name = rf"(?<![\w.-]){re.escape(file.name)}(?![\w-])"
    by_import = rf"^\s*(from|import) .*\b{re.escape(file.stem)}\b"
    pattern = f"{by_name}|{by_import}" if file.suffix == ".py" else by_name
    return re.search(pattern, text, re.MULTILINE) is not None
