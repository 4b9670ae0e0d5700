"""The files of a patch in conflict, with what fits applied and markers around the rest."""

from collections.abc import Iterator

from patchkit.git.tree import Tree
from patchkit.patchset.model import Step
from patchkit.verdict.align import LINE_ANCHORS, Change, differences
from patchkit.verdict.changes import MAX_MERGED_BYTES, examine
from patchkit.verdict.finding import Finding
from patchkit.verdict.hunks import file_changes, split_lines
from patchkit.verdict.languages import language_of
from patchkit.verdict.locate import guess_base
from patchkit.verdict.merge import Delta, Merge, State
from patchkit.verdict.model import Judgement
from patchkit.verdict.splice import splice
from patchkit.verdict.versions import Series, Versions


def conflicted_files(step: Step, judgement: Judgement, tree: Tree) -> dict[str, bytes | None]:
    """The content of each file that the patch touches, by path from the root; None deletes it."""
    assert judgement.form
    files: dict[str, bytes | None] = {}
    for change in file_changes(judgement.form):
        versions = Versions(change, judgement.form, tree, Series(), search=True)
        finding = examine(versions, patch_fits=False)
        if not finding.problems:
            for path, entry in finding.changes.items():
                if entry is None or entry.is_blob:
                    files[path] = entry and tree.store.read(entry.id)
        elif change.is_text:
            files[versions.path or change.paths[-1]] = _marked(versions, finding, step.id)
    return files


def _marked(versions: Versions, finding: Finding, label: str) -> bytes:
    content = versions.content or b""
    if versions.base:
        base, patched = versions.base.content, versions.base.patched
    else:
        base, patched = guess_base(versions.change, content, insist=True) or (b"", b"")
    if versions.base and all(problem.block for problem in finding.problems):
        base, content = _with_all_that_fits(versions, finding) or (base, content)
    end = b"\r\n" if b"\r\n" in content else b"\n"
    upstream, old, new = map(split_lines, (content, base, patched))
    result: list[bytes] = []
    done = 0
    for was, now, wanted in _disputes(old, upstream, new):
        result += upstream[done : now.start]
        done = now.stop
        sides = [
            b"".join(s[r.start : r.stop]) for s, r in ((upstream, now), (old, was), (new, wanted))
        ]
        if sides[0] == sides[2]:
            result.append(sides[0])
            continue
        marks = [b"<<<<<<< upstream", b"||||||| base", b"=======", f">>>>>>> {label}".encode()]
        result = [*result[:-1], *(_ended(line, end) for line in result[-1:])]
        result += [
            m + end + _ended(side, end) for m, side in zip(marks, [*sides, b""], strict=True)
        ]
    return b"".join(result + upstream[done:])


def _with_all_that_fits(versions: Versions, finding: Finding) -> tuple[bytes, bytes] | None:
    """The base and upstream's file, each with the blocks that are not in dispute."""
    assert versions.base and versions.path and versions.content is not None
    if len(versions.content) > MAX_MERGED_BYTES:
        return None
    delta = Delta(versions.base.content, versions.base.patched, language_of(versions.path))
    merge = Merge(delta, versions.content)
    disputed = {problem.block for problem in finding.problems}
    agreed = [block for block in delta.blocks if block not in disputed]
    base = splice(Merge(delta, delta.base.content), agreed)
    content = splice(merge, [block for block in agreed if merge.states[block] is State.ABSENT])
    return None if base is None or content is None else (base, content)


def _disputes(
    base: list[bytes], upstream: list[bytes], patched: list[bytes]
) -> Iterator[tuple[range, range, range]]:
    """The lines of each text around each change of the patch, and of upstream's that abut it."""
    theirs, ours = (differences(base, each, LINE_ANCHORS) for each in (upstream, patched))
    spans: list[range] = []
    for change in sorted([*ours, *theirs], key=lambda each: each.old.start):
        if spans and change.old.start <= spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(spans[-1].stop, change.old.stop))
        else:
            spans.append(change.old)
    for span in spans:
        if any(span.start <= change.old.start <= span.stop for change in ours):
            yield span, _moved(span, theirs), _moved(span, ours)


def _moved(span: range, changes: list[Change]) -> range:
    def growth(limit: int) -> int:
        return sum(len(new) - len(old) for old, new in changes if old.start < limit)

    return range(span.start + growth(span.start), span.stop + growth(span.stop + 1))


def _ended(text: bytes, end: bytes) -> bytes:
    return text if text.endswith(b"\n") or not text else text + end
