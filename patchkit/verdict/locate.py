"""Making up a base for a patch whose own is unknown: upstream's file, with each hunk's old text
in the one place that looks like it. This only proposes; the merge still has to be clean."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise, takewhile

from patchkit.patchset.diff import Hunk
from patchkit.verdict.align import TOKEN_ANCHORS, differences
from patchkit.verdict.hunks import FileChange, split_lines, stated_line
from patchkit.verdict.tokens import WORD

_LIKENESS = 0.7
_LEAD = 0.15
"""By how much the best place must beat any other."""
_RUN = 3
_CANDIDATES = 6
_TOO_COMMON = 200


@dataclass(frozen=True)
class _Match:
    likeness: float
    lines: range


def guess_base(
    change: FileChange, content: bytes, *, insist: bool = False
) -> tuple[bytes, bytes] | None:
    """The base and the patched file. With `insist`, a hunk without a place takes its stated one."""
    lines = split_lines(content)
    index = _Index(lines)
    base: list[bytes] = []
    patched: list[bytes] = []
    done = offset = 0
    for hunk in change.hunks if insist else change.diffs[0].hunks:
        window = index.find(hunk, offset)
        if window is None or window.start < done - _overlap(hunk):
            if not insist:
                return None
            start = max(stated_line(hunk), done)
            window = range(start, start + len(hunk.before))
        window = _widened(window, hunk, lines)
        between = lines[done : window.start]
        base += between + hunk.before
        patched += between + hunk.after
        done = max(window.stop, done)
        offset = done - stated_line(hunk) - len(hunk.before)
    old, new = (_joined(each + lines[done:]) for each in (base, patched))
    result = new if insist else FileChange(change.diffs[1:]).apply(new)
    return None if result is None else (old, result)


def _widened(window: range, hunk: Hunk, lines: list[bytes]) -> range:
    """With the hunk's blank edges, and up to the end of the file where the hunk says it is there.

    Whatever upstream has beyond that edge then shows as its change, and may be the patch's lines.
    """
    start, stop = window.start, min(window.stop, len(lines))
    for _ in takewhile(bytes.isspace, hunk.before):
        start -= 0 < start <= len(lines) and lines[start - 1].isspace()
    for _ in takewhile(bytes.isspace, reversed(hunk.before)):
        stop += stop < len(lines) and lines[stop].isspace()
    is_first = hunk.old_start <= 1 and hunk.lines[0][0] != " "
    return range(0 if is_first else start, stop if hunk.lines[-1][0] == " " else len(lines))


def _overlap(hunk: Hunk) -> int:
    return int(hunk.lines[0][0] == " ")


def _joined(lines: list[bytes]) -> bytes:
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join(ended + lines[-1:])


def _words(lines: list[bytes]) -> list[tuple[bytes, int]]:
    return [
        (word, number)
        for number, line in enumerate(lines)
        for word in WORD.findall(line.replace(b"'", b'"'))
    ]


class _Index:
    def __init__(self, lines: list[bytes]) -> None:
        self.numbered = _words(lines)
        self.words = [word for word, _ in self.numbered]
        self.runs: dict[tuple[bytes, ...], list[int]] = defaultdict(list)
        for at in range(len(self.words)):
            self.runs[tuple(self.words[at : at + _RUN])].append(at)

    def find(self, hunk: Hunk, offset: int) -> range | None:
        """The lines that are most like either side of `hunk`, if no others could be meant."""
        old, new = self._matches(hunk.before), self._matches(hunk.after)
        best = max([*old, *new], key=lambda each: (each.likeness, len(each.lines)), default=None)
        if best is None or best.likeness < _LIKENESS:
            return None
        close = [each for each in (*old, *new) if each.likeness > best.likeness - _LEAD]
        stated = stated_line(hunk) + offset + _blanks(hunk)
        if rivals := [each for each in close if not _overlaps(each.lines, best.lines)]:
            exact = [each.lines for each in close if each.likeness == 1]
            if in_place := [lines for lines in exact if lines.start == stated]:
                return max(in_place, key=len)
            distance = abs(best.lines.start - stated)
            is_clear = all(
                r.likeness < 1 and abs(r.lines.start - stated) > distance for r in rivals
            )
            return best.lines if best.likeness == 1 and is_clear else None
        if best in new and best.likeness == 1:
            return best.lines
        return range(min(m.lines.start for m in close), max(m.lines.stop for m in close))

    def _matches(self, lines: list[bytes]) -> list[_Match]:
        wanted = [word for word, _ in _words(lines)]
        votes: Counter[int] = Counter()
        for at in range(len(wanted)):
            found = self.runs.get(tuple(wanted[at : at + _RUN]), [])
            votes.update(each - at for each in found if len(found) <= _TOO_COMMON)
        return [self._compare(wanted, start) for start, _ in votes.most_common(_CANDIDATES)]

    def _compare(self, wanted: list[bytes], start: int) -> _Match:
        """How well `wanted` matches around `start`. It is grown from there, so twins stay apart."""
        pairs = [at for at, word in enumerate(wanted) if self._word(start + at) == word]
        middle = _middle_of_longest_run(pairs)
        back = self._reach(wanted[:middle][::-1], range(start + middle - 1, -1, -1))
        ahead = self._reach(wanted[middle:], range(start + middle, len(self.words)))
        first, last = start + middle - back[1], start + middle + max(ahead[1], 1) - 1
        likeness = 2 * (back[0] + ahead[0]) / (len(wanted) + last + 1 - first)
        return _Match(likeness, range(self.numbered[first][1], self.numbered[last][1] + 1))

    def _reach(self, wanted: list[bytes], way: range) -> tuple[int, int]:
        """How many of `wanted` are found along `way`, and how far it is to the last of them."""
        there = [self.words[at] for at in way[: 2 * len(wanted) + 10]]
        if there[: len(wanted)] == wanted:
            return len(wanted), len(wanted)
        best, matched, done = (0, 0), 0, 0
        changes = differences(wanted, [*there, b""], TOKEN_ANCHORS)
        for _, new in changes:
            matched += new.start - done
            if 3 * matched - new.start > 3 * best[0] - best[1]:
                best = (matched, new.start)
            done = new.stop
        return best

    def _word(self, at: int) -> bytes | None:
        return self.words[at] if 0 <= at < len(self.words) else None


def _middle_of_longest_run(numbers: list[int]) -> int:
    runs = [[numbers[0]]]
    for previous, number in pairwise(numbers):
        if number > previous + 1:
            runs.append([])
        runs[-1].append(number)
    longest = max(runs, key=len)
    return longest[len(longest) // 2]


def _blanks(hunk: Hunk) -> int:
    return next((n for n, (_, text) in enumerate(hunk.lines) if text.strip()), 0)


def _overlaps(one: range, other: range) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return 2 * shared > min(len(one), len(other))
