"""What upstream's history says of a step: where its files went, what fixed it, what undid that."""

from collections.abc import Iterable
from dataclasses import replace
from posixpath import basename

from patchkit.cache import digest, recall, remember
from patchkit.git.store import MissingObjectError
from patchkit.git.tree import Tree, join
from patchkit.patchset.model import Patches, Patchset, Probe, Retirement, Step
from patchkit.verdict.conditions import covering_retirement, full_id
from patchkit.verdict.content import judge_content
from patchkit.verdict.model import Verdict
from patchkit.verdict.paths import Paths
from patchkit.verdict.probe import probe_digest

_MOST_NAMES = 200


def with_later_names(paths: Iterable[str], tree: Tree) -> list[str]:
    """`paths`, and what those that are gone from `tree` may have been renamed to.

    It reads no file, so it errs on the side of naming too many.
    """
    names = list(dict.fromkeys(paths))
    for name in names:  # The list grows, so that a second rename is followed too.
        if len(names) < _MOST_NAMES and tree.entry(name) is None:
            names += [each for each in _successors(name, tree) if each not in names]
    return names


def _successors(path: str, tree: Tree) -> list[str]:
    for commit in Paths((path,)).changing_commits(tree, tree.upstream, most=1):
        before = tree.at(tree.store.commit(commit).parents[0])
        changes, old = tree.store.compare(before.commit, commit), before.entry(path)
        added = [name for name in changes if name not in before.listing]
        alike = [name for name in added if changes[name] == old or basename(name) == basename(path)]
        return alike or added[:_MOST_NAMES]
    return []


def remember_fix(patchset: Patchset, probe: Probe, fix: str, last: str) -> None:
    """Note that the probe passes from commit `fix` up to and including `last`."""
    remember("history", _fixes_key(patchset, probe), _fixes(patchset, probe) | {fix: last})


def known_fix(patchset: Patchset, step: Step, tree: Tree) -> str | None:
    """The commit since which the step's probe passes, if that is known without running it."""
    assert step.probe
    store, commit = tree.store, tree.upstream
    for fix, last in _fixes(patchset, step.probe).items():
        if store.is_ancestor(fix, commit) and store.is_ancestor(commit, last):
            return fix
    retirement = covering_retirement(step, tree)
    return full_id(retirement.since, tree) if retirement else None


def _fixes(patchset: Patchset, probe: Probe) -> dict[str, str]:
    known = recall("history", _fixes_key(patchset, probe))
    return known if isinstance(known, dict) else {}


def _fixes_key(patchset: Patchset, probe: Probe) -> str:
    return digest("fixes", probe_digest(patchset, probe))


def was_reverted(step: Step, retirement: Retirement, tree: Tree) -> bool:
    """Whether upstream had the patch where `retirement` starts, and lacks it again at `tree`.

    A patch that a person retired may well fit throughout its range. That is no revert.
    """
    if not isinstance(patches := step.action, Patches):
        return False

    def verdict(step: Step, tree: Tree) -> Verdict:
        return judge_content(step, patches, tree, bug_is_present=False, search=False).verdict

    if not verdict(step, tree).applies:
        return False
    home, inner = tree.locate(join(step.folder, "."))
    if tree.store.is_ancestor(retirement.since, home.upstream):
        step, tree = replace(step, folder=inner.rpartition("/")[0]), home
    try:
        return verdict(step, tree.at(full_id(retirement.since, tree))) is Verdict.MERGED
    except MissingObjectError:
        return False
