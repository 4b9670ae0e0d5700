"""Telling which step a commit came from, after the user amended, reworded or reordered it.

The commits carry no mark of patchkit's, so that they can be pushed as they are.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping

from patchkit.git.objects import PATCHKIT
from patchkit.patchset.diff import essence
from patchkit.patchset.model import Patches, Patchset
from patchkit.stack.pieces import Piece

_SIGNS: tuple[Callable[[Piece], Hashable], ...] = (
    lambda piece: piece.commit.id,
    lambda piece: (piece.commit.author, piece.commit.subject, frozenset(piece.after)),
    lambda piece: essence(piece.diffs, context=False),
    lambda piece: (piece.commit.author, piece.commit.subject),
)
"""From the surest to the least. Amending and rebasing keep the author and the author's date."""


def match(new: Iterable[Piece], old: Iterable[Piece]) -> dict[Piece, Piece]:
    """For each of the `new` pieces that is a version of an `old` one, that one."""
    new, old = list(new), list(old)
    matches: dict[Piece, Piece] = {}
    for sign in _SIGNS:
        taken = set(matches.values())
        unmatched = [piece for piece in new if piece not in matches]
        free: dict[Hashable, list[Piece]] = {}
        for piece in old if unmatched else ():
            if piece not in taken:
                free.setdefault((piece.repository, sign(piece)), []).append(piece)
        for piece in unmatched if free else ():
            if candidates := free.get((piece.repository, sign(piece))):
                matches[piece] = candidates.pop(0)
    for piece in new:
        if piece not in matches:
            alike = [
                each for each in old if each not in matches.values() and _is_rework(piece, each)
            ]
            if len(alike) == 1:
                matches[piece] = alike[0]
    return matches


def _is_rework(new: Piece, old: Piece) -> bool:
    is_kin = new.commit.author == old.commit.author or new.commit.subject == old.commit.subject
    return bool(new.after.keys() & old.after.keys()) and (is_kin or holds_most_of(new, old))


def holds_most_of(new: Piece, old: Piece) -> bool:
    lines = _changed_lines(old)
    return len(lines & _changed_lines(new)) * 2 > len(lines)


def _changed_lines(piece: Piece) -> set[tuple[str, bytes]]:
    hunks = (hunk for diff in piece.diffs for hunk in diff.hunks)
    return {line for hunk in hunks for line in hunk.lines if line[0] != " "}


def recognise(piece: Piece, patchset: Patchset, taken: Mapping[str, object]) -> str | None:
    """The step, of those not `taken`, that made a commit which the checkout has no record of."""
    for step in patchset.steps:
        if step.id in taken:
            continue
        if isinstance(step.action, Patches):
            forms = (form.within(step.folder) for form in step.action.forms)
            if any(essence(form.diffs) == essence(piece.diffs) for form in forms):
                return step.id
        elif piece.commit.author.email == PATCHKIT.email and piece.commit.subject.startswith(
            f"{step.id}: "
        ):
            return step.id
    return None
