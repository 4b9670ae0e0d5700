"""Stopping `apply` at a step that does not fit, with or without conflict markers."""

import re
from collections.abc import Sequence
from dataclasses import replace

from patchkit.errors import ConflictError
from patchkit.git.checkout import Checkout
from patchkit.git.objects import FILE, Entry
from patchkit.patchset.model import Patchset
from patchkit.stack.steps import Layer
from patchkit.verbs.record import Record
from patchkit.verbs.results import StepResult, result_of

_CONFLICT = re.compile(
    rb"^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n(?P<base>.*?))?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n",
    re.MULTILINE | re.DOTALL,
)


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
    if keep and judgement.form:
        marked = _leave_markers(checkout, replace(record, fingerprint=""), layers[-1])
        details += [f"Conflict markers are in {checkout.path / path}" for path in marked] or [
            f"{checkout.path} is at this step, with all that fits of it applied."
        ]
        hint = way_out(checkout)
    else:
        details.append("The checkout is unchanged.")
        hint = (
            "To resolve it by hand, run the same command with --keep-conflict."
            if judgement.form
            else f"Mend the step in {patchset.manifest}, or judge by content with --no-probes."
        )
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


def _leave_markers(checkout: Checkout, record: Record, layer: Layer) -> list[str]:
    """Take the checkout to the step, and return the files that need a decision."""
    from patchkit.verdict.markers import conflicted_files

    tree, form = layer.before, layer.judgement.form
    assert form
    files = conflicted_files(layer.step, layer.judgement, tree)
    modes = {diff.new_path: diff.new_mode for diff in form.diffs if diff.new_mode != diff.old_mode}
    changes: dict[str, Entry | None] = {}
    for path, content in files.items():
        present = tree.entry(path)
        if not present or present.is_blob:
            mode = modes.get(path) or (present.mode if present else FILE)
            changes[path] = None if content is None else Entry(mode, tree.store.write(content))
    stages = {
        path: [
            _CONFLICT.sub(side, content) for side in (rb"\g<base>", rb"\g<ours>", rb"\g<theirs>")
        ]
        for path, content in files.items()
        if content and path in changes and _CONFLICT.search(content)
    }
    marked = tree.commit_changes(changes, f"Conflict in {layer.step.id}")
    checkout.stage_conflict(tree, marked, stages, record.stored())
    return list(stages)
