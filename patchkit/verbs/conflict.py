"""Stopping `apply` at a step that does not fit, with or without conflict markers."""

from collections.abc import Sequence

from patchkit.errors import ConflictError
from patchkit.git.checkout import Checkout
from patchkit.patchset.model import Patchset
from patchkit.stack.steps import Layer
from patchkit.verbs.record import Record
from patchkit.verbs.results import StepResult, result_of


class StepConflictError(ConflictError):
    """`steps` are the verdicts up to and including the conflict."""

    ref: str
    commit: str
    steps: tuple[StepResult, ...]


def stop(
    checkout: Checkout, patchset: Patchset, record: Record, layers: Sequence[Layer], *, keep: bool
) -> StepConflictError:
    """The error for the conflict in the last of `layers`."""
    step, judgement, tree = layers[-1].step, layers[-1].judgement, layers[-1].before
    details = [judgement.reason, *judgement.details]
    if judgement.form is None:
        details.append("The checkout is unchanged.")
        hint = f"Mend the step in {patchset.manifest}, or judge by content with --no-probes."
    else:
        details.append("The checkout is unchanged.")
        hint = "To resolve it by hand, run the same command with --keep-conflict."
    error = StepConflictError(
        f"{step.id} does not fit {patchset.name}@{record.ref} ({tree.upstream[:8]})",
        *details,
        hint=hint,
    )
    error.ref, error.commit, error.steps = record.ref, tree.upstream, tuple(map(result_of, layers))
    return error


def way_out(checkout: Checkout) -> str:
    return (
        f"Resolve the conflict, `git add` and `git commit`, then run "
        f"`patchkit save {checkout.argument}` and apply again. "
        f"To give up: `patchkit reset {checkout.argument}`."
    )
