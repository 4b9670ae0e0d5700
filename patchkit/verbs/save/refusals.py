"""Commits that would be saved as something that their author cannot have meant."""

from collections.abc import Sequence

from patchkit.errors import PatchkitError
from patchkit.git.checkout import Checkout
from patchkit.patchset.model import Patches, Patchset
from patchkit.stack.matching import holds_most_of
from patchkit.stack.pieces import Commits
from patchkit.verbs.record import Record
from patchkit.verbs.save.groups import Group
from patchkit.verdict.model import Verdict


def refuse_mistakes(
    checkout: Checkout,
    commits: Commits,
    groups: Sequence[Group],
    record: Record,
    patchset: Patchset,
) -> None:
    _refuse_other_branch(checkout, groups, record)
    _refuse_skipped_step(groups, record, patchset)
    _refuse_squashed_output(commits, groups, record, patchset)
    if record.conflict:
        _refuse_unresolved(record.conflict.id, groups, patchset)


def _refuse_other_branch(checkout: Checkout, groups: Sequence[Group], record: Record) -> None:
    """Switching to an older branch looks like dropping every step."""
    branch = checkout.worktrees[""].git.maybe("symbolic-ref", "--short", "-q", "HEAD")
    if branch and record.present_steps and not any(group.applied for group in groups):
        raise PatchkitError(
            f"{checkout.path} is on the branch {branch}, which has none of the patchset's commits",
            hint="Go back with `git switch --detach refs/patchkit/head`. "
            "To drop every step, detach HEAD and save again.",
        )


def _refuse_skipped_step(groups: Sequence[Group], record: Record, patchset: Patchset) -> None:
    """The commit would count as saved, and the next `apply` would leave it out."""
    pieces = {group.step_id: group.pieces for group in groups}
    for step in record.steps:
        if step.id in pieces and step.verdict in (Verdict.MERGED, Verdict.FIXED, Verdict.EXCLUDED):
            raise PatchkitError(
                f"{pieces[step.id][0].label} is the step {step.id}, which is {step.verdict} here",
                step.reason,
                hint=f"If this revision needs it, change the step in {patchset.manifest}; "
                "then `patchkit reset` and apply again.",
            )


def _refuse_squashed_output(
    commits: Commits, groups: Sequence[Group], record: Record, patchset: Patchset
) -> None:
    gone = {step.id for step in patchset.steps if not isinstance(step.action, Patches)}
    gone -= {group.step_id for group in groups}
    for step in (each for each in record.steps if each.id in gone):
        for generated in commits.recall(step.commits):
            for piece in (piece for group in groups for piece in group.pieces):
                if piece.after.keys() & generated.after.keys() and holds_most_of(piece, generated):
                    raise PatchkitError(
                        f"{piece.label} holds what {step.id} generates, which is never a patch",
                        hint="Keep that step's commit apart; refs/patchkit/head still has it.",
                    )


def _refuse_unresolved(step_id: str, groups: Sequence[Group], patchset: Patchset) -> None:
    resolution = next((group for group in groups if group.step_id == step_id), None)
    if resolution is None or not resolution.diffs:
        raise PatchkitError(
            f"no commit resolves the conflict in {step_id}",
            hint="Resolve it, `git add` and `git commit`, without --amend. If upstream needs none "
            f"of it: `patchkit reset`, then `patchkit retire {patchset.name} --step {step_id}`.",
        )
    for diff in resolution.diffs:
        if b"\n+<<<<<<< " in diff.body and b"\n+>>>>>>> " in diff.body:
            raise PatchkitError(
                f"{diff.paths[-1]} was committed with its conflict markers",
                hint="Edit them out, `git commit --amend -a`, and save again.",
            )
