"""Telling upstream's commits in a checkout from the user's, which may be tagged and pushed too."""

from itertools import takewhile

from patchkit.errors import PatchkitError
from patchkit.git.checkout import Checkout
from patchkit.git.objects import PATCHKIT
from patchkit.git.run import lines
from patchkit.git.tree import Tree


def foot(checkout: Checkout, head: Tree, path: str, commit: str) -> str:
    """The upstream commit beneath `commit` of the repository at `path`."""
    worktree = checkout.worktrees.get(path)
    if worktree is None:
        return commit
    store = head.store
    bases = lines(f"^{base}" for base in checkout.state.bases.values())
    listing = ("rev-list", "--first-parent", "--reverse", "--ignore-missing", "--stdin", commit)
    above = worktree.git.text(*listing, stdin=bases).split()
    private = set(worktree.git.text(*listing, "--not", "--remotes", "--tags", stdin=bases).split())

    def may_be_upstream_s(id: str) -> bool:
        return id not in private and store.commit(id).committer.email != PATCHKIT.email

    if published := list(takewhile(may_be_upstream_s, above)):
        known = _known_upstream(head, path, published)
        if newest := next((id for id in reversed(published) if id in known), None):
            return newest
    parents = store.commit(above[0]).parents if above else ()
    return parents[0] if parents else commit


def _known_upstream(head: Tree, path: str, commits: list[str]) -> set[str]:
    """Those of `commits` that upstream has. If it cannot be asked, all: `save` then stops."""
    try:
        repository = head.locate(f"{path}/.")[0] if path else head
        return repository.mirror.published(commits) if repository.url else set()
    except PatchkitError:
        return set(commits)
