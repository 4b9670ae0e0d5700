"""A checkout's commits, grouped by the step that each belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from patchkit.errors import PatchkitError
from patchkit.patchset.diff import FileDiff, essence
from patchkit.patchset.model import Patchset
from patchkit.stack.diffs import diffs_between
from patchkit.stack.matching import match, recognise
from patchkit.stack.pieces import Commits, Piece
from patchkit.verbs.record import Record


@dataclass
class Group:
    """The commits of one step. There are several if it spans repositories, or was resolved."""

    step_id: str | None
    """None for a step that is still to be made."""
    pieces: list[Piece] = field(default_factory=list)
    applied: list[Piece] = field(default_factory=list)
    """The step's commits as `apply` or the last `save` left them."""

    @property
    def diffs(self) -> tuple[FileDiff, ...]:
        """The sum of the commits."""
        if len(self.pieces) == 1:
            return self.pieces[0].diffs
        before = {
            path: entry for piece in reversed(self.pieces) for path, entry in piece.before.items()
        }
        after = {path: entry for piece in self.pieces for path, entry in piece.after.items()}
        return diffs_between(self.pieces[0].store, before, after)

    @property
    def is_edited(self) -> bool:
        """Whether its lines differ from those applied. A rebase that only moves them is no edit."""
        if not self.applied or set(self.pieces) == set(self.applied):
            return False
        return essence(self.diffs) != essence(
            diff for piece in self.applied for diff in piece.diffs
        )

    @property
    def reworded(self) -> Piece | None:
        """The commit, if any, that has another author or message than was applied."""
        signed = {(each.commit.author, each.commit.message) for each in self.applied}
        differing = (p for p in self.pieces if (p.commit.author, p.commit.message) not in signed)
        return next(differing, None) if signed else None


def group_commits(commits: Commits, record: Record, patchset: Patchset) -> list[Group]:
    """The groups in the order of their commits. Commits that change nothing are left out."""
    applied = {
        step.id: [commits.piece(path, id) for path, ids in step.commits.items() for id in ids]
        for step in record.steps
    }
    owners = {piece: step_id for step_id, pieces in applied.items() for piece in pieces}
    matches = match((p for stack in commits.stacks.values() for p in stack if p.after), owners)
    by_step = {
        owners[old]: Group(owners[old], [], applied[owners[old]]) for old in matches.values()
    }
    groups: list[Group] = []
    for piece in commits.in_order({new: old.commit.id for new, old in matches.items()}):
        if not piece.after:
            continue
        step_id = owners[matches[piece]] if piece in matches else None
        if step_id is None:
            taken = {key: group for key, group in by_step.items() if group.applied}
            step_id = record.conflict.id if record.conflict else recognise(piece, patchset, taken)
        group = by_step.setdefault(step_id, Group(step_id)) if step_id else Group(None)
        if not group.pieces:
            groups.append(group)
        group.pieces.append(piece)
    if record.conflict:
        _check_resolution(record.conflict.id, groups, patchset)
    return groups


def _check_resolution(step_id: str, groups: Sequence[Group], patchset: Patchset) -> None:
    resolution = next((group for group in groups if group.step_id == step_id), None)
    if resolution is None or not resolution.diffs:
        raise PatchkitError(
            f"no commit resolves the conflict in {step_id}",
            hint="Resolve it, `git add` and `git commit`. If upstream needs none of the patch: "
            f"`patchkit reset`, then `patchkit retire {patchset.name} --step {step_id}`.",
        )
    for diff in resolution.diffs:
        if b"\n+<<<<<<< " in diff.body and b"\n+>>>>>>> " in diff.body:
            raise PatchkitError(
                f"{diff.paths[-1]} was committed with its conflict markers",
                hint="Edit them out, `git commit --amend -a`, and save again.",
            )
