"""Changes to a patchset, gathered and tried to the side, then made together or not at all."""

import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from patchkit.cache import scratch_folder
from patchkit.files import write_atomically
from patchkit.patchset import edit
from patchkit.patchset.manifest import parse_manifest
from patchkit.patchset.model import MANIFEST, Patchset
from patchkit.patchset.nodes import Document, Node
from patchkit.patchset.render import Value

_LONGEST_ID = 40


class Draft:
    def __init__(self, document: Document) -> None:
        self.folder = document.file.parent
        self.document = document
        self._original = document if document.file.exists() else None
        self._named_at_first = self._named_files()
        self._files: dict[str, bytes] = {}
        self._ids = set(self.step_ids)

    @property
    def step_ids(self) -> list[str]:
        return [step["id"].text() for step in self._steps()]

    @property
    def last_step(self) -> str | None:
        return next(reversed(self.step_ids), None)

    def new_id(self, title: str) -> str:
        """An id that no step has, made of the first words of `title`."""
        plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
        slug = "-".join(re.findall(r"[a-z0-9]+", plain)) or "patch"
        if len(slug) > _LONGEST_ID:
            slug = slug[: _LONGEST_ID + 1].rpartition("-")[0] or slug[:_LONGEST_ID]
        step_id = next(each for each in _numbered(slug) if each not in self._ids)
        self._ids.add(step_id)
        return step_id

    def add_file(self, stem: str, content: bytes) -> str:
        """Store a patch under a name that is free, and return the name."""
        names = (f"{each}.patch" for each in _numbered(stem))
        name = next(
            each for each in names if each not in self._files and self._is_free(each, content)
        )
        self._files[name] = content
        return name

    def rewrite_new_patch(self, step_id: str, content: bytes) -> None:
        """Give other content to the file of a step that this draft added."""
        self._files[self._forms(step_id)[0]] = content

    def replace_form(self, step_id: str, name: str, content: bytes) -> str:
        """Give a step's patch file new content; under a new name if another step uses it too."""
        if self._named_files().count(name) == 1:
            self._files[name] = content
            return name
        renamed = self.add_file(step_id, content)
        self._set_forms(
            step_id, [renamed if each == name else each for each in self._forms(step_id)]
        )
        return renamed

    def add_form(self, step_id: str, content: bytes, *, first: bool) -> str:
        name, forms = self.add_file(step_id, content), self._forms(step_id)
        self._set_forms(step_id, [name, *forms] if first else [*forms, name])
        return name

    def add_step(self, entry: Mapping[str, Value], after: str | None) -> None:
        self.document = edit.insert_step(self.document, entry, after)

    def remove_step(self, step_id: str) -> None:
        self.document = edit.remove_step(self.document, step_id)

    def set_key(self, step_id: str, key: str, value: Value | None) -> None:
        self.document = edit.set_key(self.document, step_id, key, value)

    def reorder(self, ids: Sequence[str]) -> list[str]:
        """Put these steps in this order, in the places that they hold. Returns those moved."""
        wanted = iter(ids)
        present = self.step_ids
        final = [next(wanted) if each in ids else each for each in present]
        moved = [each for each, was in zip(final, present, strict=True) if each != was]
        for place, step_id in enumerate(final):
            if present[place] != step_id:
                self.document = edit.move_step(
                    self.document, step_id, final[place - 1] if place else None
                )
                present.insert(place, present.pop(present.index(step_id)))
        return moved

    @contextmanager
    def staged(self) -> Iterator[Patchset]:
        """The patchset as it would be, in a scratch folder."""
        with scratch_folder() as scratch:
            folder = scratch / self.folder.name
            if self.folder.exists():
                ignored = shutil.ignore_patterns(".git", "__pycache__", MANIFEST)
                shutil.copytree(self.folder, folder, ignore=ignored, copy_function=shutil.copy)
            for name, content in self._files.items():
                write_atomically(folder / name, content)
            yield parse_manifest(replace(self.document, file=folder / MANIFEST))

    def commit(self, folder: Path) -> None:
        """Write it to the patchset's `folder`, or to a copy of that.

        Each new file is complete before the first old one is replaced or goes.
        """
        folder.mkdir(parents=True, exist_ok=True)
        for left_by_a_killed_run in folder.glob(".patchkit-*/"):
            shutil.rmtree(left_by_a_killed_run)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".patchkit-") as drafts:
            ready = {Path(drafts, str(number)): name for number, name in enumerate(self._files)}
            for draft, name in ready.items():
                draft.write_bytes(self._files[name])
            if self.document != self._original:
                edit.write(replace(self.document, file=Path(drafts, MANIFEST)))
                ready[Path(drafts, MANIFEST)] = MANIFEST
            for draft, name in ready.items():
                if (final := (folder / name).resolve()).exists():
                    shutil.copymode(final, draft)
                shutil.move(draft, final)
        for name in set(self._named_at_first) - set(self._named_files()):
            (folder / name).unlink(missing_ok=True)

    def _is_free(self, name: str, content: bytes) -> bool:
        """A file that a run left as it was killed is taken up again."""
        file = self.folder / name
        is_leftover = file.is_file() and name not in self._named_at_first
        return not file.exists() or (is_leftover and file.read_bytes() == content)

    def _steps(self) -> list[dict[str, Node]]:
        return [step.mapping() for step in self.document.root().mapping()["steps"].items()]

    def _forms(self, step_id: str) -> list[str]:
        step = next(step for step in self._steps() if step["id"].text() == step_id)
        return [form.path() for form in step["patch"].items()]

    def _set_forms(self, step_id: str, names: list[str]) -> None:
        self.set_key(step_id, "patch", names if len(names) > 1 else names[0])

    def _named_files(self) -> list[str]:
        steps = [step for step in self._steps() if "patch" in step]
        return [form.path() for step in steps for form in step["patch"].items()]


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))
