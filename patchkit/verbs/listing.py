"""`patchkit list`: the patchsets that can be found."""

from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import InvalidInputError
from patchkit.patchset.catalog import find_patchsets
from patchkit.patchset.manifest import read_manifest
from patchkit.patchset.model import Patchset


@dataclass(frozen=True)
class Listed:
    name: str
    folder: Path
    patchset: Patchset | None
    """None if it cannot be read. `lint` says why."""


def list_patchsets(folder: Path | None = None) -> tuple[Listed, ...]:
    """Every patchset, looking in `folder` first. A broken one does not hide the others."""
    return tuple(Listed(name, path, _read(path)) for name, path in find_patchsets(folder).items())


def _read(folder: Path) -> Patchset | None:
    try:
        return read_manifest(folder)
    except InvalidInputError:
        return None
