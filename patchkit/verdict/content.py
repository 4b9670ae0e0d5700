"""What the text of a tree says about a patch."""

from dataclasses import replace

from patchkit.git.tree import Tree
from patchkit.patchset.model import Patches, Step
from patchkit.patchset.patch import Patch
from patchkit.verdict.model import Judgement, Verdict


def judge_content(
    step: Step, patches: Patches, tree: Tree, *, bug_is_present: bool, search: bool = True
) -> Judgement:
    forms = [placed(form, step, tree) for form in patches.forms]
    for form in forms:
        if (changes := tree.try_patch(form.render_diff(), form.paths)) is not None:
            return Judgement(Verdict.NEEDED, f"{form.file.name} fits as written", changes, form)
    for form in forms:
        is_there = tree.try_patch(form.render_diff(), form.paths, reverse=True) is not None
        if is_there and not bug_is_present:
            return Judgement(Verdict.MERGED, "upstream has the same change", form=form)
    return Judgement(Verdict.CONFLICT, "the patch does not fit", form=forms[0])


def placed(form: Patch, step: Step, tree: Tree) -> Patch:
    """`form` with paths from the root, and with any CRLF that saving it as CRLF has hidden."""
    form = form.within(step.folder)
    if not form.saved_with_crlf:
        return form
    diffs = [
        diff.with_crlf() if b"\r\n" in (tree.read(diff.paths[0]) or b"") else diff
        for diff in form.diffs
    ]
    return replace(form, diffs=tuple(diffs))
