"""Writing groups of commits into a draft of their patchset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from patchkit.errors import PatchkitError
from patchkit.patchset.draft import Draft
from patchkit.patchset.fingerprint import file_digest
from patchkit.patchset.mail import Author
from patchkit.patchset.model import Patches, Patchset, Step
from patchkit.patchset.patch import Patch
from patchkit.patchset.writing import as_patch_file
from patchkit.verbs.record import Record, StepRecord
from patchkit.verbs.save.groups import Group
from patchkit.verdict.model import Verdict


class Action(StrEnum):
    ADDED = "added"
    UPDATED = "updated"
    NEW_FORM = "new-form"
    MOVED = "moved"
    REMOVED = "removed"


@dataclass(frozen=True)
class Change:
    step: str
    action: Action
    file: str | None = None
    """The patch that was written or deleted, from the patchset's folder."""


class Saver:
    def __init__(
        self, draft: Draft, patchset: Patchset, record: Record, bases: Mapping[str, str]
    ) -> None:
        self._draft = draft
        self._patchset = patchset
        self._steps = {step.id: step for step in patchset.steps}
        self._records = {step.id: step for step in record.steps}
        self._bases = bases
        self._were_present = record.present_steps
        self._stopped_early = record.conflict is not None

    def save(self, groups: Sequence[Group], *, carried: bool) -> list[Change]:
        """Make the draft say what `groups` do. Each group that is new learns its step's id."""
        present = {group.step_id for group in groups}
        dropped = [
            each for each in self._were_present if each not in present and each in self._steps
        ]
        changes = [Change(each, Action.REMOVED, self._records[each].patch) for each in dropped]
        known = [group.step_id for group in groups if group.step_id in self._steps]
        changes += [
            Change(each, Action.MOVED) for each in self._draft.reorder(list(filter(None, known)))
        ]

        previous = None
        for group in groups:
            if group.step_id in self._steps:
                change = self._update(self._steps[group.step_id], group, carried)
                known.remove(group.step_id)
            elif group.step_id is None or group.is_edited:
                # A commit on top goes last, after the steps that this revision skips too.
                is_on_top = not known and not self._stopped_early
                change = self._add(group, after=self._draft.last_step if is_on_top else previous)
            else:
                continue  # Its step was taken out of the manifest since, which stands.
            changes += [change] if change else []
            previous = group.step_id
        for step_id in dropped:
            self._remove(self._steps[step_id])
        return changes

    def _remove(self, step: Step) -> None:
        if isinstance(step.action, Patches) and len(step.action.forms) > 1:
            raise PatchkitError(
                f"the commit of {step.id} is gone, but its other forms serve other revisions",
                hint=f"If only this revision can do without it: `patchkit retire "
                f"{self._patchset.name}@REF --step {step.id}`. "
                "If all can, delete it from the manifest.",
            )
        self._refuse_changed_file(step, self._records[step.id])
        self._draft.remove_step(step.id)

    def _add(self, group: Group, after: str | None) -> Change:
        commit = group.pieces[0].commit
        folder = group.pieces[0].repository if len(group.pieces) == 1 else ""
        group.step_id = step_id = self._draft.new_id(commit.subject)
        file = self._draft.add_file(step_id, as_patch_file(self._patch(group, folder)))
        entry = {"id": step_id, "why": commit.subject, "patch": file, "in": folder}
        self._draft.add_step({key: value for key, value in entry.items() if value}, after)
        return Change(step_id, Action.ADDED, file)

    def _update(self, step: Step, group: Group, carried: bool) -> Change | None:
        record = self._records.get(step.id)
        if record is None or not isinstance(step.action, Patches):
            return None
        is_conflict, is_carried = (
            record.verdict == Verdict.CONFLICT,
            record.verdict == Verdict.CARRIED,
        )
        if not (is_conflict or group.is_edited or group.reworded or (carried and is_carried)):
            return None
        forms = step.action.forms
        form = next((each for each in forms if each.file == self._file(record)), forms[0])
        keeps_old_form = is_conflict or is_carried
        patch = self._patch(group, self._folder(step, group, keeps_old_form or len(forms) > 1))
        if not group.reworded:
            patch = replace(patch, author=form.author, message=form.message)
        content = as_patch_file(patch)
        if written := next(
            (each.file for each in forms if each.file.read_bytes() == content), None
        ):
            # A run that was killed got this far.
            return Change(step.id, Action.UPDATED, str(written.relative_to(self._patchset.folder)))
        if keeps_old_form:
            # Where the old form fits as text and fails its probe, it must not be tried first.
            file = self._draft.add_form(step.id, content, first=record.fits)
            return Change(step.id, Action.NEW_FORM, file)
        self._refuse_changed_file(step, record)
        file = self._draft.replace_form(step.id, record.patch or "", content)
        return Change(step.id, Action.UPDATED, file)

    def _refuse_changed_file(self, step: Step, record: StepRecord) -> None:
        """Somebody's work on the patch file would be overwritten or deleted."""
        if not isinstance(step.action, Patches):
            return
        file = self._file(record)
        is_named = any(form.file == file for form in step.action.forms)
        if not is_named or file_digest(file) != record.patch_digest:
            raise PatchkitError(
                f"{file} has changed since it was applied, and so has its commit",
                hint="Put the file back and save again; or `patchkit reset` and apply it as it is.",
            )

    def _folder(self, step: Step, group: Group, has_other_forms: bool) -> str:
        """The step's `in`, widened if its commit now reaches beyond."""
        paths = [path for piece in group.pieces for path in piece.after]
        if not step.folder or all(path.startswith(f"{step.folder}/") for path in paths):
            return step.folder
        if has_other_forms:
            raise PatchkitError(
                f"the commit of {step.id} changes files outside {step.folder}, "
                "where its other forms start",
                hint="Put those changes in a commit of their own.",
            )
        repositories = {piece.repository for piece in group.pieces}
        folder = repositories.pop() if len(repositories) == 1 else ""
        self._draft.set_key(step.id, "in", folder or None)
        return folder

    def _patch(self, group: Group, folder: str) -> Patch:
        piece = group.reworded or group.pieces[0]
        return Patch(
            file=Path(),
            diffs=tuple(diff.seen_from(folder) for diff in group.diffs),
            message=piece.commit.message,
            author=Author(**vars(piece.commit.author)),
            base=self._bases[piece.repository],
        )

    def _file(self, record: StepRecord) -> Path:
        return self._patchset.folder / (record.patch or "")
