"""Judging and committing a patchset's steps in order, to the side of any checkout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from patchkit.git.objects import PATCHKIT, Identity
from patchkit.git.store import PathClashError
from patchkit.git.tree import Tree
from patchkit.patchset.model import Hipify, Patches, Patchset, Step
from patchkit.patchset.patch import Patch
from patchkit.patchset.target import Target
from patchkit.stack import generate
from patchkit.verdict.model import Judgement, Verdict


@dataclass(frozen=True)
class Layer:
    """One step of a stack. A step that is skipped or in conflict leaves the tree as it was."""

    step: Step
    judgement: Judgement
    before: Tree
    after: Tree


def stack_steps(
    patchset: Patchset, base: Tree, target: Target, *, probes: bool = True, search: bool = True
) -> Iterator[Layer]:
    """A layer for each step. Work is done as they are asked for, and goes on past a conflict.

    Without `search`, history is read only to follow renames, and verdicts name no commits.
    """
    # Not at the top: an `apply` or a `build` that finds nothing to do would wait for them.
    from patchkit.verdict.judge import confirm, judge
    from patchkit.verdict.versions import Series, fetch_versions

    tree = base
    forms = [_forms(step) for step in patchset.steps]
    fetch_versions([form for each in forms for form in each], base)
    earlier: tuple[Patch, ...] = ()
    with base.store.progress.task(f"Patching {patchset.name}") as report:
        for done, step in enumerate(patchset.steps):
            report(done, len(patchset.steps))
            series = Series(earlier, tuple(chain.from_iterable(forms[done + 1 :])))
            judgement = judge(
                patchset, step, tree, target, probes=probes, search=search, series=series
            )
            earlier += (judgement.form,) if judgement.form else forms[done]
            layer = Layer(step, judgement, tree, tree)
            if judgement.verdict.applies:
                layer = _commit(patchset, layer, target)
            if layer.judgement.verdict.applies and probes and step.probe:
                judgement = confirm(patchset, step.probe, layer.judgement, layer.after)
                after = layer.after if judgement.verdict.applies else tree
                layer = Layer(step, judgement, tree, after)
            yield layer
            tree = layer.after


def _forms(step: Step) -> tuple[Patch, ...]:
    forms = step.action.forms if isinstance(step.action, Patches) else ()
    return tuple(form.within(step.folder) for form in forms)


def _commit(patchset: Patchset, layer: Layer, target: Target) -> Layer:
    step, judgement, tree = layer.step, layer.judgement, layer.before
    if isinstance(step.action, Patches):
        assert judgement.form
        message, author = signature(step, judgement.form)
    else:
        if isinstance(step.action, Hipify):
            made = generate.convert(step, step.action, tree, target)
        else:
            made = generate.run(patchset, step, step.action, tree, target)
        judgement = replace(judgement, changes=made.changes, reason=made.reason)
        message, author = made.message, PATCHKIT
    try:
        return Layer(step, judgement, tree, tree.commit_changes(judgement.changes, message, author))
    except PathClashError as clash:
        return Layer(
            step, Judgement(Verdict.CONFLICT, clash.message, form=judgement.form), tree, tree
        )


def signature(step: Step, form: Patch) -> tuple[str, Identity]:
    """The message and author of a patch's commit. A bare diff borrows them from its step."""
    message = form.message or (f"{step.id}: {step.why}" if step.why else step.id)
    return message, Identity(**vars(form.author)) if form.author else PATCHKIT
