"""Moving a checkout's repositories to other commits, in a way that can be repeated or undone."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.files import write_atomically
from patchkit.git.objects import EMPTY_TREE, object_id
from patchkit.git.run import lines
from patchkit.git.store import list_tree
from patchkit.git.tree import join
from patchkit.git.worktree import Worktree
from patchkit.progress import Progress, Report


@dataclass(frozen=True)
class Move:
    """It is written to the journal, so its paths are relative to the top of the checkout."""

    path: str
    git_dir: str
    old: str | None
    """None for a repository that is not checked out yet."""
    new: str | None
    """None for a submodule that goes. Its git directory stays, with the user's branches."""
    base: str | None = None
    url: str = ""
    name: str = ""
    is_partial: bool = False


@dataclass(frozen=True)
class Mover:
    """Overwrites without asking: the caller has made sure that nothing is in the way."""

    top: Path
    moves: Sequence[Move]
    lock: int

    def write_files(self, progress: Progress) -> None:
        for move in self._in_order():
            with progress.task(f"Checking out {move.path or self.top.name}") as report:
                self._write_files(move, report)

    def restore_files(self, progress: Progress) -> None:
        """Undo `write_files`, however far it got."""
        for move in self.moves:
            worktree = self._worktree(move)
            if move.new and move.new != move.old and (worktree.folder / ".git").exists():
                worktree.git("read-tree", "--reset", move.new)  # So that its new files go.
        backward = [replace(move, old=move.new, new=move.old) for move in self.moves]
        replace(self, moves=backward).write_files(progress)

    def set_heads(self) -> None:
        by_path = {move.path: self._worktree(move) for move in self.moves if move.new}
        for move in self.moves:
            if move.new is None:
                continue
            worktree = by_path[move.path]
            if worktree.head != move.new:
                worktree.keep_head(move.old)  # The user may have committed after a kill.
            updates = [
                f"update HEAD {move.new}",
                f"update refs/patchkit/head {move.new}",
                f"update refs/patchkit/base {move.base}",
            ]
            worktree.git(
                "update-ref", "--no-deref", "-m", "patchkit", "--stdin", stdin=lines(updates)
            )
            if worktree.is_ours and move.url:
                _configure(worktree, _origin_settings(move))
            if worktree.is_ours and move.path:
                parent = max(
                    (p for p in by_path if move.path.startswith(f"{p}/") or not p), key=len
                )
                section = f"submodule.{move.name}"
                _configure(
                    by_path[parent], {f"{section}.active": "true", f"{section}.url": move.url}
                )

    def foreign_edits(self) -> Iterator[str]:
        """After an interrupted `write_files`: the files that it cannot have left as they are."""
        versions: dict[str, list[tuple[Worktree, str, str]]] = {}
        for move in self.moves:
            worktree = self._worktree(move)
            reader = replace(worktree.git, work_tree=self.top)
            for commit in (move.old, move.new) if move.old != move.new else ():
                for path, entry in list_tree(reader, commit or EMPTY_TREE).items():
                    if entry.is_file:
                        versions.setdefault(join(move.path, path), []).append(
                            (worktree, path, entry.id)
                        )
        for path, known in versions.items():
            file = self.top / path
            if (
                file.is_file()
                and not file.is_symlink()
                and not _is_one_of(file.read_bytes(), known)
            ):
                yield path

    def _in_order(self) -> list[Move]:
        """Submodules that go come first, innermost first; then parents before their submodules."""
        moves = sorted((move for move in self.moves if move.old != move.new), key=lambda m: m.path)
        return [m for m in reversed(moves) if not m.new] + [m for m in moves if m.new]

    def _write_files(self, move: Move, report: Report) -> None:
        worktree = self._worktree(move)
        git, link = worktree.git, worktree.folder / ".git"
        if move.new is None:
            if link.exists():
                git("read-tree", "--reset", "-u", EMPTY_TREE)
                if move.path:
                    git.attempt("config", "--local", "--unset", "core.worktree")
                    link.unlink()
            return
        if not link.exists():
            worktree.folder.mkdir(parents=True, exist_ok=True)
            (git.git_dir / "index").unlink(missing_ok=True)
            git("config", "--local", "core.worktree", os.path.relpath(worktree.folder, git.git_dir))
            write_atomically(
                link, lines([f"gitdir: {os.path.relpath(git.git_dir, worktree.folder)}"])
            )
        # Without this, a file that was only touched would be written again.
        git.attempt("update-index", "-q", "--refresh")
        git.with_progress(
            report, "-c", "checkout.workers=0", "read-tree", "-v", "--reset", "-u", move.new
        )

    def _worktree(self, move: Move) -> Worktree:
        return Worktree.of(self.top, move.path, (self.top / move.git_dir).resolve(), self.lock)


def _is_one_of(content: bytes, known: list[tuple[Worktree, str, str]]) -> bool:
    """Whether `content` is one of a file's versions, or one that git was still writing."""
    ids = [id for _, _, id in known]
    if object_id("blob", content) in ids:
        return True
    is_rewritten = len(ids) == 1 or len(set(ids)) > 1
    for worktree, path, id in known:
        whole = worktree.git.attempt("cat-file", "--filters", f"--path={path}", id)[1]
        if whole == content or (is_rewritten and whole.startswith(content)):
            return True
    return False


def _origin_settings(move: Move) -> dict[str, str]:
    settings = {"url": move.url, "fetch": "+refs/heads/*:refs/remotes/origin/*"}
    if move.is_partial:
        settings |= {"promisor": "true", "partialclonefilter": "blob:none"}
    return {f"remote.origin.{key}": value for key, value in settings.items()}


def _configure(worktree: Worktree, settings: dict[str, str]) -> None:
    present = worktree.git.fields("config", "--local", "--list", "-z")
    for key, value in settings.items():
        if f"{key}\n{value}" not in present:
            worktree.git("config", "--local", "--replace-all", "--", key, value)
