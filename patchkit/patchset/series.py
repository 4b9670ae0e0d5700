"""The layouts in which other tools keep patches: quilt's series, and folders of files."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import InvalidInputError, suggestion
from patchkit.patchset.nodes import Document

_SUFFIXES = (".patch", ".diff", ".mbox")
_PHASES = ("base", "hipified")
_ENTRY = re.compile(r"(.+?)((?:\s+-\S*(?:\s+\d+)?)*)(?:\s+#+\s*(.*))?")
_STRIP = re.compile(r"\s+-p\s*(\d{1,2}|ab)")


@dataclass(frozen=True)
class Listed:
    file: Path
    strip: int | None = None
    """None if the layout does not say."""
    comment: str = ""
    folder: str = ""
    is_hipified: bool = False
    """Whether it is made for the tree as it is after the conversion to HIP."""


def find_series(source: Path) -> Path | None:
    """The quilt series that `source` is or holds."""
    if source.is_file():
        return (
            source
            if re.fullmatch(r"(.+\.)?series(\.\w+)?", source.name)
            and source.suffix not in _SUFFIXES
            else None
        )
    places = (source / each / "series" for each in ("", "patches", "debian/patches"))
    return next((place for place in places if place.is_file()), None)


def read_series(series: Path) -> Iterator[Listed]:
    comment: list[str] = []
    for number, line in enumerate(map(str.strip, Document.read(series).text.splitlines()), 1):
        if line.startswith("#"):
            text = line.lstrip("# ")
            is_disabled_patch = re.fullmatch(r"\S+\.(patch|diff)( -\S+)*", text)
            comment = [] if is_disabled_patch else [*comment, text]
        elif entry := _ENTRY.fullmatch(line):
            name, options, remark = entry.groups("")
            strip = _strip_level(options, f"{series}:{number}")
            file = _listed_file(name, series, number)
            yield Listed(file, strip, " ".join(filter(None, [*comment, remark])))
        if not line.startswith("#"):
            comment = []


def _strip_level(options: str, place: str) -> int:
    if unknown := _STRIP.sub("", options).strip():
        raise InvalidInputError(
            f"{place}: the option {unknown} is not supported",
            hint="Only -pN is. `quilt refresh` rewrites a reversed patch as a forward one.",
        )
    level = _STRIP.findall(options) or ["1"]
    return 1 if level[-1] == "ab" else int(level[-1])


def _listed_file(name: str, series: Path, line: int) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InvalidInputError(
            f"{series}:{line}: the path {name} leaves the series' folder",
            hint="Copy the patch into that folder.",
        )
    if not (file := series.parent / name).is_file():
        present = (str(each.relative_to(series.parent)) for each in series.parent.rglob("*"))
        raise InvalidInputError(
            f"{series}:{line}: the patch {name} is missing",
            hint=suggestion(name, present) or "Put it there, or remove the line.",
        )
    return file


def patches_in(folder: Path) -> list[Path]:
    """In the order of their names, with 2 before 10."""

    def order(file: Path) -> list[str]:
        return [
            part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", file.name)
        ]

    return sorted((f for f in folder.iterdir() if f.suffix in _SUFFIXES and f.is_file()), key=order)


def read_phases(source: Path, project_names: Collection[str]) -> list[Listed]:
    """TheRock's layout: REPOSITORY/base and REPOSITORY/hipified, or nothing if this is not it.

    A submodule's folder is named by its path, and the top repository's by the project.
    """
    found = [
        each
        for phase in _PHASES
        for each in source.rglob(phase)
        if each.is_dir() and patches_in(each)
    ]
    repositories = {each.parent.relative_to(source).parts for each in found}
    top = _top_folder(source, repositories, project_names)
    listed = []
    for phase in _PHASES:
        for parts in sorted(repositories, key=lambda parts: (parts != top, parts)):
            folder = source.joinpath(*parts, phase)
            inside = "/".join(parts[len(top) :] if parts[: len(top)] == top else parts)
            listed += [
                Listed(file, folder=inside, is_hipified=phase == "hipified")
                for file in (patches_in(folder) if folder in found else ())
            ]
    return listed


def _top_folder(
    source: Path, repositories: Collection[tuple[str, ...]], project_names: Collection[str]
) -> tuple[str, ...]:
    candidates = sorted(parts for parts in repositories if len(parts) == 1)
    named = [parts for parts in candidates if parts[0] in (*project_names, source.parent.name)]
    if () in repositories or not candidates:
        return ()
    if len(named or candidates) > 1:
        raise InvalidInputError(
            f"{source}: cannot tell which of {', '.join(parts[0] for parts in candidates)} "
            "holds the top repository's patches",
            hint="Name the folder of one revision, or import each folder on its own with --in.",
        )
    return (named or candidates)[0]
