"""A patchset that comes with patchkit is never edited: the user gets a copy."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from patchkit.errors import InvalidInputError
from patchkit.patchset import edit
from patchkit.patchset.catalog import own_folders, shipped_folder
from patchkit.patchset.manifest import locate, read_manifest
from patchkit.patchset.model import MANIFEST, Patchset
from patchkit.patchset.nodes import Document


def editable_folder(patchset: Patchset, folder: Path | None = None) -> Path:
    """Where `editable` will find or put `patchset`."""
    parent, own = patchset.folder.parent.resolve(), own_folders(folder)
    if parent != shipped_folder().resolve() or parent in (each.resolve() for each in own):
        return patchset.folder
    return own[0] / patchset.name


def editable(patchset: Patchset, folder: Path | None = None) -> Patchset:
    """`patchset` if it is the user's own; else a copy in the first of their folders.

    The caller can tell from `folder` that a copy was made, and should say so.
    """
    home = editable_folder(patchset, folder)
    if home == patchset.folder:
        return patchset
    if home.exists():
        raise InvalidInputError(
            f"{patchset.name} comes with patchkit, so it is edited as a copy, but {home} exists",
            hint="Move that away, or name another folder with --patchsets DIR.",
        )
    document = Document.read(patchset.manifest)
    written = document.root().mapping()["upstream"].text()
    if (upstream := locate(written, patchset.folder)) != locate(written, home):
        document = edit.set_key(document, None, "upstream", upstream)
    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.parent, prefix=".patchkit-") as drafts:
        draft = Path(drafts, patchset.name)
        shutil.copytree(patchset.folder, draft, ignore=shutil.ignore_patterns("__pycache__"))
        for path in (draft, *draft.rglob("*")):  # An installation may be read-only.
            path.chmod(path.stat().st_mode | 0o200)
        edit.write(replace(document, file=draft / MANIFEST))
        draft.rename(home)
    return replace(read_manifest(home), upstream=patchset.upstream, sha256=patchset.sha256)
