"""Applying a patchset before it is saved, to see that it gives the checkout's tree again."""

from collections.abc import Sequence

from patchkit.errors import ConflictError, PatchkitError, abridged
from patchkit.git.objects import SUBMODULE
from patchkit.git.tree import Tree, join
from patchkit.patchset.model import Patches, Patchset
from patchkit.stack.pieces import Commits
from patchkit.stack.steps import Layer, stack_steps
from patchkit.stack.twins import stale_twins
from patchkit.verbs.record import Record
from patchkit.verbs.save.groups import Group
from patchkit.verdict.model import Verdict


def rehearse(
    patchset: Patchset, base: Tree, record: Record, groups: Sequence[Group], commits: Commits
) -> list[str]:
    """Warnings about `patchset`. Raises if it would not apply, or would lose a hand-made edit."""
    by_step = {group.step_id: group for group in groups}
    waiting = {step.id for step in patchset.steps if step.id in by_step}
    layers: list[Layer] = []
    for layer in (
        stack_steps(patchset, base, record.target, probes=record.probes) if waiting else ()
    ):
        if layer.judgement.verdict is Verdict.CONFLICT and layer.step.id in waiting:
            raise ConflictError(
                f"{layer.step.id} would not apply as saved: {layer.judgement.reason}",
                *layer.judgement.details,
                "The patchset is unchanged.",
                hint="Amend its commit, and save again.",
            )
        layers.append(layer)
        waiting.discard(layer.step.id)
        if not waiting:
            break

    differing = _differences(layers[-1].after if layers else base, commits)
    for layer in layers:
        if not isinstance(layer.step.action, Patches) and layer.step.id in by_step:
            _refuse_edited_output(by_step[layer.step.id], differing)
    warnings = list(stale_twins(layers))
    if differing:
        paths = ", ".join(abridged(sorted(differing), 5))
        warnings.append(f"the next `apply` will also change {paths}, as the other steps run again")
    return warnings


def _differences(applied: Tree, commits: Commits) -> set[str]:
    return {
        join(path, inner)
        for path, repository in applied.repositories()
        if commits.stacks.get(path)
        for inner, entry in applied.store.compare(
            commits.stacks[path][-1].commit.id, repository.commit
        ).items()
        if not entry or entry.mode != SUBMODULE
    }


def _refuse_edited_output(group: Group, differing: set[str]) -> None:
    if not group.is_edited:
        return
    applied = {path: entry for piece in group.applied for path, entry in piece.after.items()}
    now = {path: entry for piece in group.pieces for path, entry in piece.after.items()}
    if edited := sorted(path for path in differing if applied.get(path) != now.get(path)):
        raise PatchkitError(
            f"the commit of {group.step_id} was edited, but that step generates it anew each time",
            *abridged(edited),
            hint=f"Put your edits in a commit of their own after it: `git reset --soft "
            f"{group.applied[-1].commit.id[:8]}` and `git commit`, if it is the last.",
        )
