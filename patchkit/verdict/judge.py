"""Whether a step is needed at a commit: conditions first, then behaviour, then text."""

from dataclasses import replace

from patchkit.git.objects import Changes
from patchkit.git.tree import Tree
from patchkit.patchset.model import Patches, Patchset, Probe, Step
from patchkit.patchset.target import Target, admits
from patchkit.verdict.conditions import (
    UnreadableVersionError,
    covering_retirement,
    full_id,
    read_version,
)
from patchkit.verdict.content import ALONE, judge_content
from patchkit.verdict.history import known_fix, was_reverted
from patchkit.verdict.model import Judgement, Verdict
from patchkit.verdict.probe import Bug, ask
from patchkit.verdict.versions import Series


def judge(
    patchset: Patchset,
    step: Step,
    tree: Tree,
    target: Target,
    *,
    probes: bool,
    search: bool = True,
    series: Series = ALONE,
) -> Judgement:
    """The verdict on `step` at `tree`. For a generated step, `changes` is left to the caller."""
    if unmet := step.when.unmet_by(target):
        return Judgement(Verdict.EXCLUDED, unmet)
    unreadable = None
    try:
        if excluded := _by_version(patchset, step, tree):
            return excluded
    except UnreadableVersionError as error:
        unreadable = error

    probe = step.probe if probes else None
    if settled := _by_probe(patchset, step, probe, tree) if probe else _by_retirement(step, tree):
        return settled
    if unreadable:
        raise unreadable
    if not isinstance(step.action, Patches):
        return Judgement(Verdict.NEEDED, "it is generated for each revision")
    return judge_content(
        step, step.action, tree, bug_is_present=probe is not None, search=search, series=series
    )


def confirm(patchset: Patchset, probe: Probe, judgement: Judgement, patched: Tree) -> Judgement:
    """`judgement` if the probe passes on the `patched` tree, else a conflict."""
    answer = ask(patchset, probe, patched, also=judgement.changes)
    if answer.bug is Bug.ABSENT:
        reason = f"the probe finds the bug; {judgement.reason}, and the probe then passes"
        return replace(judgement, reason=reason)
    outcome = {
        Bug.PRESENT: "still finds the bug",
        Bug.UNTESTABLE: "has nothing to test",
        None: f"broke: it {answer.ending}",
    }[answer.bug]
    nothing: Changes = {}
    reason = f"{judgement.reason}, but afterwards the probe {outcome}"
    return replace(
        judgement,
        verdict=Verdict.CONFLICT,
        reason=reason,
        changes=nothing,
        details=answer.last_lines,
    )


def _by_version(patchset: Patchset, step: Step, tree: Tree) -> Judgement | None:
    if step.when.version is None:
        return None
    version = read_version(patchset, step, tree)
    if admits(step.when.version, version):
        return None
    return Judgement(Verdict.EXCLUDED, f"it is for version {step.when.version}, not {version}")


def _by_probe(patchset: Patchset, step: Step, probe: Probe, tree: Tree) -> Judgement | None:
    answer = ask(patchset, probe, tree)
    match answer.bug:
        case Bug.PRESENT:
            return None
        case Bug.ABSENT:
            fix = known_fix(patchset, step, tree)
            return Judgement(Verdict.FIXED, "the probe finds no bug", fixed_by=fix)
        case Bug.UNTESTABLE:
            return Judgement(Verdict.EXCLUDED, "the probe has nothing to test")
    reason = f"the probe broke: it {answer.ending}"
    return Judgement(Verdict.CONFLICT, reason, details=answer.last_lines)


def _by_retirement(step: Step, tree: Tree) -> Judgement | None:
    retirement = covering_retirement(step, tree)
    # An open range of a probed step relies on the probe to notice that the bug is back.
    if retirement is None or (step.probe and retirement.until is None):
        return None
    if was_reverted(step, retirement, tree):
        return None
    reason = f"retired since {retirement.since[:8]}"
    return Judgement(Verdict.FIXED, reason, fixed_by=full_id(retirement.since, tree))
