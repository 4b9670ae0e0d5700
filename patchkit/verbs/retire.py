"""`patchkit retire`: recording in the manifest that upstream no longer needs a step."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import InvalidInputError, PatchkitError
from patchkit.patchset import edit
from patchkit.patchset.belongings import delete_files, own_files
from patchkit.patchset.model import MANIFEST, Patchset, Retirement, Step
from patchkit.patchset.nodes import Document
from patchkit.patchset.ownership import editable, editable_folder
from patchkit.patchset.target import Target
from patchkit.progress import SILENT, Progress
from patchkit.stack.target import complete_target
from patchkit.stack.upstream import open_upstream
from patchkit.verbs import ranges
from patchkit.verbs.history import find_step
from patchkit.verbs.ranges import Action, Decision
from patchkit.verbs.survey import Survey


@dataclass(frozen=True)
class Retired:
    patchset: str
    decisions: tuple[Decision, ...]
    manifest: Path
    """The file that is, or would be, written."""
    diff: str
    """Empty if there is nothing to change."""
    deleted: tuple[str, ...]
    """Files of pruned steps, from the patchset's folder."""
    is_copy: bool
    """The patchset comes with patchkit, so the edit goes to a copy in the user's own folder."""
    written: bool


def retire(
    patchset: Patchset,
    ref: str | None = None,
    *,
    step: str | None = None,
    write: bool = False,
    prune: bool = False,
    undo: bool = False,
    patchsets: Path | None = None,
    target: Target = Target(),
    offline: bool = False,
    probes: bool = True,
    progress: Progress = SILENT,
) -> Retired:
    """Open a retired range for each step that `ref` has outgrown; close it where the bug is back.

    A `step` that is named is retired from `ref` on even if its patch fits, unless a probe objects.
    Nothing is changed without `write`. `patchsets` is where a shipped patchset is copied to.
    """
    if prune and undo:
        raise InvalidInputError("--prune and --undo exclude each other", hint="Give one of them.")
    steps = [find_step(patchset, step)] if step else patchset.steps
    with open_upstream(patchset, offline=offline, progress=progress) as upstream:
        survey = Survey(upstream, complete_target(patchset, target), probes=probes)
        decide = _prune if prune else ranges.undo if undo else ranges.settle
        decided = (decide(survey, each, ref or upstream.refs[0], bool(step)) for each in steps)
        decisions = tuple(filter(None, decided))

    before = Document.read(patchset.manifest)
    after = _edited(before, decisions)
    pruned = [each.step for each in decisions if each.action is Action.PRUNE]
    deleted = own_files(patchset, pruned, after.text)
    folder = editable_folder(patchset, patchsets)
    if written := write and after != before:
        own = editable(patchset, patchsets)
        edit.write(_edited(Document.read(own.manifest), decisions))
        delete_files(own, deleted)
    return Retired(
        patchset=patchset.name,
        decisions=decisions,
        manifest=folder / MANIFEST,
        diff=_diff(before, after),
        deleted=tuple(deleted),
        is_copy=folder != patchset.folder,
        written=written,
    )


def _prune(survey: Survey, step: Step, ref: str, is_named: bool) -> Decision | None:
    refs = list(dict.fromkeys([ref, *survey.upstream.refs]))
    if not (need := survey.first_need(step, refs)):
        judged = {each: survey.at(each)[step.id].judgement for each in refs}
        evidence = (f"{each}: {said.verdict}: {said.reason}" for each, said in judged.items())
        return Decision(step.id, Action.PRUNE, None, ("no listed ref needs it", *evidence), ())
    if is_named:
        raise PatchkitError(
            f"{step.id} cannot be pruned: {need}",
            hint="Nothing was changed. Without --prune it is retired, and stays for older refs.",
        )
    return None


def _edited(document: Document, decisions: Iterable[Decision]) -> Document:
    for decision in decisions:
        if decision.action is Action.PRUNE:
            document = edit.remove_step(document, decision.step)
        elif decision.action is not Action.KEEP:
            document = edit.set_key(document, decision.step, "retired", _entries(decision.ranges))
    return document


def _entries(retired: Sequence[Retirement]) -> list[dict[str, str]] | None:
    return [{"from": r.since, **({"until": r.until} if r.until else {})} for r in retired] or None


def _diff(before: Document, after: Document) -> str:
    name = f"{before.file.parent.name}/{MANIFEST}"
    old, new = before.text.splitlines(), after.text.splitlines()
    lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
