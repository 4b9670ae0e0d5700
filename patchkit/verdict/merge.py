"""The three-way comparison of one file: which blocks of a patch upstream lacks, has, or changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from patchkit.verdict.align import Alignment, Change
from patchkit.verdict.languages import Language
from patchkit.verdict.outline import anchor, headings
from patchkit.verdict.tokens import Detail, Text, tokenize

_SURROUNDINGS = 20
"""How many tokens on either side of a block tell whether it is in the same place."""


class State(Enum):
    ABSENT = auto()
    """Upstream has the old text."""
    PRESENT = auto()
    """Upstream has the new text."""
    REWRITTEN = auto()
    """Upstream has neither, or it cannot be told which."""


@dataclass(frozen=True)
class Block:
    """The edits of a run of changed lines."""

    edits: tuple[Change, ...]

    @property
    def old(self) -> range:
        return range(self.edits[0].old.start, self.edits[-1].old.stop)

    @property
    def new(self) -> range:
        return range(self.edits[0].new.start, self.edits[-1].new.stop)


class Delta:
    """What a patch does to one file, in tokens."""

    def __init__(self, base: bytes, patched: bytes, language: Language) -> None:
        for detail in Detail:
            old, new = tokenize(base, language, detail), tokenize(patched, language, detail)
            if old.keys != new.keys:
                break
        self.detail, self.base, self.patched = detail, old, new
        self.alignment = Alignment(self.base, self.patched)
        runs: list[list[Change]] = []
        for edit in self.alignment.changes:
            reach = self.base.whole_lines(edit.old).start
            if runs and reach <= self.base.whole_lines(runs[-1][-1].old).stop:
                runs[-1].append(edit)
            else:
                runs.append([edit])
        self.blocks = [Block(tuple(run)) for run in runs]

    def lines_of(self, edit: Change) -> range:
        """The base's lines that an edit changes: none, if it only adds whole lines."""
        start, stop = edit.old.start, edit.old.stop
        if not edit.old:
            start -= not self.patched.opens_line(edit.new.start)
            stop += not self.patched.opens_line(edit.new.stop)
        return self.base.whole_lines(range(start, stop))

    def read(self, content: bytes) -> Text:
        return tokenize(content, self.base.language, self.detail)

    def added_lines(self, block: Block) -> list[bytes]:
        """As phrases, the telling lines of which the patch leaves more than it found."""
        return _surplus_lines(self.patched, block.new, self.base)

    def removed_lines(self, block: Block) -> list[bytes]:
        return _surplus_lines(self.base, block.old, self.patched)


def _surplus_lines(text: Text, span: range, other: Text) -> list[bytes]:
    lines = [line for line in text.lines(text.whole_lines(span)) if any(text.names(line))]
    phrases = dict.fromkeys(map(text.phrase, lines))
    return [phrase for phrase in phrases if text.count(phrase) > other.count(phrase)]


class Merge:
    """A delta, held against the file as upstream has it."""

    def __init__(self, delta: Delta, content: bytes) -> None:
        self.delta = delta
        self.target = delta.read(content)
        self.since_base = Alignment(delta.base, self.target)

    @cached_property
    def since_patched(self) -> Alignment:
        return Alignment(self.delta.patched, self.target)

    @cached_property
    def states(self) -> dict[Block, State]:
        states = {block: self._state(block) for block in self.delta.blocks}
        is_whole = set(states.values()) == {State.PRESENT}
        for block, state in states.items():
            # A whole move can be drawn in two ways, and upstream's need not be the patch's.
            is_exempt = is_whole and not self.delta.removed_lines(block)
            if state is State.PRESENT and not is_exempt and not self._is_upstreams_doing(block):
                states[block] = State.REWRITTEN
        return states

    def blocks(self, state: State) -> list[Block]:
        return [block for block, each in self.states.items() if each is state]

    @property
    def is_empty(self) -> bool:
        """Whether upstream has all of it."""
        return all(state is State.PRESENT for state in self.states.values())

    def line_number(self, block: Block) -> int:
        """About where a block's place is in upstream's file."""
        forward = self.since_base.forward
        kept = next(index for index in range(block.old.start - 1, -1, -1) if index in forward)
        return self.target.line_number(forward[kept] + 1)

    def _state(self, block: Block) -> State:
        if not self.since_base.touching(self.delta.base.whole_lines(block.old, margin=1)):
            is_there = _is_same_place(self.since_base, block.old)
            if is_there and not self._is_repeated(block):
                return State.ABSENT
        has_old = _holds(self.since_base, block.edits, self.delta.patched)
        reversed_edits = [Change(new, old) for old, new in block.edits]
        has_new = _holds(self.since_patched, reversed_edits, self.delta.base)
        # Anything new in the place of a deletion may be the deleted text, edited.
        gaps = [edit.new for edit in block.edits if not edit.new]
        has_new &= not any(
            self._adds_lines(c) for g in gaps for c in self.since_patched.touching(g)
        )
        if has_old and has_new:
            has_old = not self.since_base.touching(block.old)
            has_new = not self.since_patched.touching(block.new)
        if has_old == has_new:
            return State.REWRITTEN
        return State.ABSENT if has_old else State.PRESENT

    def _is_upstreams_doing(self, block: Block) -> bool:
        """A block can look done when text that was always there is taken for its neighbour."""
        old = [index for edit in block.edits for index in edit.old]
        new = [self.since_patched.forward[index] for edit in block.edits for index in edit.new]
        kept = sum(index in self.since_base.forward for index in old)
        kept += sum(index in self.since_base.backward for index in new)
        return 2 * kept <= len(old) + len(new)

    def _adds_lines(self, change: Change) -> bool:
        patched = self.delta.patched
        is_within_a_line = change.old and patched.whole_lines(change.old) != change.old
        kept = len(patched.lines(change.old)) if is_within_a_line else 0
        return len(self.target.lines(change.new)) > kept

    def _is_repeated(self, block: Block) -> bool:
        """Whether the block's lines, as patched, have become more common."""
        base, patched = self.delta.base, self.delta.patched
        phrase = patched.phrase(patched.whole_lines(block.new, margin=1))
        return self.target.count(phrase) > base.count(phrase)


def _holds(alignment: Alignment, edits: Sequence[Change], other: Text) -> bool:
    """Whether the new text of `alignment` has the old side of `edits`, whose new one is `other`."""
    for edit in edits:
        if alignment.overlapping(edit.old):
            return False
        for change in alignment.touching(edit.old):
            if not _are_separate(alignment, edit, change, other):
                return False
            if resembles(other.words(edit.new), alignment.new.words(change.new)):
                return False
    return _is_same_place(alignment, range(edits[0].old.start, edits[-1].old.stop))


def _are_separate(alignment: Alignment, edit: Change, change: Change, other: Text) -> bool:
    """Whether a line break divides an edit from a change that abuts it."""
    is_before = change.old.stop == edit.old.start
    old_edge = edit.old.start if is_before else edit.old.stop
    new_edge = change.new.stop if is_before else change.new.start
    other_edge = edit.new.start if is_before else edit.new.stop
    edges = ((alignment.old, old_edge), (alignment.new, new_edge), (other, other_edge))
    return all(text.opens_line(edge) for text, edge in edges)


def resembles(words: list[bytes], others: list[bytes], share: float = 0.75) -> bool:
    """Whether most of `words` are among `others`. Punctuation counts only if there is no more."""
    wanted = Counter([word for word in words if word[-1:].isalnum() or b"_" in word] or words)
    return bool(wanted) and (wanted & Counter(others)).total() >= share * wanted.total()


def _is_same_place(alignment: Alignment, span: range) -> bool:
    """Whether a span is among the same surroundings, and not among others that look like them."""
    old, new, forward = alignment.old, alignment.new, alignment.forward
    before = range(max(span.start - _SURROUNDINGS, 0), span.start)
    after = range(span.stop, min(span.stop + _SURROUNDINGS, len(old)))
    kept = [sum(index in forward for index in side) / len(side) for side in (before, after)]
    if max(kept) < 0.8 and min(kept) < 0.5:
        return False
    if not span and span.start - 1 not in forward and span.start not in forward:
        return False

    if (at := anchor(old, span)) not in forward:
        at = span.start - 1 if at == span.start else span.start
    was_under, is_under = headings(old, at), headings(new, forward[at])
    return (
        all(any(index in forward for index in heading) for heading in was_under if heading)
        and all(any(i in alignment.backward for i in heading) for heading in is_under if heading)
        and _has_its_own_surroundings(alignment, span)
    )


def _has_its_own_surroundings(alignment: Alignment, span: range) -> bool:
    """False if the unchanged stretch around a span has a twin, and one of them came or went."""
    old = alignment.old
    earlier = alignment.touching(range(span.start))
    later = alignment.touching(range(span.stop, len(old)))
    start = max((c.old.stop for c in earlier if c.old.stop <= span.start), default=0)
    stop = min((c.old.start for c in later if c.old.start >= span.stop), default=len(old))
    if start in (0, stop) or stop == len(old):
        return True
    phrase = old.phrase(range(start, stop))
    return old.count(phrase) == alignment.new.count(phrase) or not alignment.new.count(phrase)
