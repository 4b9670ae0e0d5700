"""Giving a checkout's repository all that a commit needs, so that it outlives the cache."""

import shutil
from pathlib import Path

from patchkit.files import write_atomically
from patchkit.git import sharing
from patchkit.git.run import Git, GitError, create_repository, lines
from patchkit.git.tree import Tree
from patchkit.git.worktree import MADE_BY_PATCHKIT

DRAFT = ".patchkit-draft"
"""Where a git directory is laid out before it gets its name."""


def create(git_dir: Path) -> None:
    draft = git_dir.with_name(DRAFT)
    shutil.rmtree(draft, ignore_errors=True)
    create_repository(draft, bare=False)
    write_atomically(draft / MADE_BY_PATCHKIT, b"")
    draft.rename(git_dir)


def supply(git: Git, tree: Tree) -> None:
    """Send the repository `tree`'s commit, its files, and upstream's history."""
    if _has_files(git, tree.commit):
        return
    if (git.git_dir / MADE_BY_PATCHKIT).exists():
        _share_mirror(git, tree)
    else:
        _extend_history(git, tree)
    if tree.commit != tree.upstream:
        sharing.send_objects(tree.store.git, git, [tree.commit, f"^{tree.upstream}"], "--revs")
    if missing := sharing.missing_objects(git, [tree.root]):
        sharing.send_objects(tree.store.git, git, missing)


def _has_files(git: Git, commit: str) -> bool:
    try:
        return not sharing.missing_objects(git, [commit], "--no-walk")
    except GitError:
        return False


def _share_mirror(git: Git, tree: Tree) -> None:
    mirror = tree.mirror
    with mirror.locked():
        sharing.link_objects(mirror.git_dir, git.git_dir)
        upstream = mirror.refs()
    boundary = sharing.shallow_commits(mirror.git_dir) + sharing.shallow_commits(git.git_dir)
    sharing.set_shallow_commits(git.git_dir, boundary)

    # Builds read tags to name their version.
    wanted = {
        ref.replace("refs/heads/", "refs/remotes/origin/", 1): commit
        for ref, commit in upstream.items()
        if ref.startswith(("refs/heads/", "refs/tags/"))
    }
    if not (present := sharing.read_refs(git)):
        sharing.write_packed_refs(git.git_dir, wanted)
        return
    updates = [
        f"update {ref} {commit}"
        for ref, commit in wanted.items()
        if ref not in present or (present[ref] != commit and not ref.startswith("refs/tags/"))
    ]
    # This fails where a branch `a` became `a/b`. They are a convenience, which `git fetch` mends.
    if updates:
        git.attempt("update-ref", "--stdin", stdin=lines(updates))


def _extend_history(git: Git, tree: Tree) -> None:
    """A user's clone gets just the commits that it lacks, with their files, as a fetch would."""
    store = tree.store
    if git.maybe("cat-file", "-e", tree.upstream) is not None:
        return
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    tips = set() if is_shallow else set(sharing.read_refs(git).values())
    revisions = [tree.upstream, *(f"^{tip}" for tip in tips - set(store.lacking(tips)))]
    tree.fetch(sharing.missing_objects(store.git, revisions))
    sharing.send_objects(store.git, git, revisions, "--revs", "--missing=allow-any")
