"""Where the members of a YAML list or mapping stand in the text, and how to cut and paste them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml

Address = tuple[int, ...]
"""The way to a value: which member to enter at each level."""

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_GAP = r"(?:\s|#.*\n)*"
_DASH = re.compile(rf"(?:{_GAP}[&!]\S*+)*{_GAP}(-)")
_COMMA = re.compile(rf"{_GAP},")
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(#.*)?\r?\n")
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")
_COMMENTS_AT_END = re.compile(r"(?:^[ \t]*#.*\n)*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Member:
    """An item from its dash on, or an entry from its key on."""

    start: int
    value: "Span"


@dataclass(frozen=True)
class Span:
    """A value's place, without the blanks and comments after it. An alias has no members."""

    start: int
    end: int
    is_flow: bool = False
    members: Sequence[Member] = ()


@dataclass(frozen=True)
class Collection:
    """A list or mapping in a text that ends with a line end. Each change returns the new text."""

    text: str
    address: Address
    span: Span

    @classmethod
    def at(cls, text: str, address: Address) -> "Collection":
        events = iter(yaml.parse(text, _Loader))
        root = next(event for event in events if isinstance(event, yaml.NodeEvent))
        span = _read(text, root, events)
        for index in address:
            span = span.members[index].value
        return cls(text, address, span)

    @property
    def members(self) -> Sequence[Member]:
        return self.span.members

    def insert(self, index: int, member: str) -> str:
        """Add a member, in this collection's style but not yet indented, beside the others."""
        if self._is_inline:
            if index == len(self.members):
                return self._splice(end := self.members[-1].value.end, end, f", {member}")
            return self._splice(start := self.members[index].start, start, f"{member}, ")
        lines = f"{member},\n" if self.span.is_flow else member
        return self._keeping_commas(self._with_commas()._paste(index, self._indented(lines)))

    def remove(self, index: int, *, with_comments: bool) -> str:
        member = self.members[index]
        if self._is_inline:
            return self._remove_inline(index)
        if not self._starts_line(member):  # The key after a dash: what follows moves up to it.
            rest = self.text[self._line_end(member.value.end) :].lstrip()
            return self.text[: member.start] + rest
        if with_comments:
            return self._keeping_commas(self._with_commas()._cut(index))
        return self._keeping_commas(self._splice(*self._lines(index), ""))

    def move(self, source: int, index: int) -> str:
        """Make member `source`, with its comments, the one at `index`."""
        if self._is_inline:
            member = self.members[source]
            rest = self._again(self._remove_inline(source))
            moved = self.text[member.start : member.value.end]
            return rest.insert(index, moved)
        whole = self._with_commas()
        lines = whole.text[slice(*whole._paragraph(source))]
        return self._keeping_commas(self._again(whole._cut(source))._paste(index, lines))

    def rewrite(self, index: int, member: str) -> str:
        """Replace a member, keeping the comment at the end of its line."""
        old = self.members[index]
        first, _, rest = member.partition("\n")
        line_end = self._line_end(old.value.end)
        comment = self.text[old.value.end : line_end]
        return self._splice(old.start, line_end, first + comment + self._indented(rest))

    @property
    def _is_inline(self) -> bool:
        """Whether this is flow style in which the members have no lines of their own."""
        return self.span.is_flow and not all(
            self._starts_line(member) and _REST_OF_LINE.match(self.text, member.value.end)
            for member in self.members
        )

    def _remove_inline(self, index: int) -> str:
        start, end = self.members[index].start, self.members[index].value.end
        if comma := _COMMA.match(self.text, end):
            return (
                self.text[:start] + comma[0][:-1].lstrip(" ") + self.text[comma.end() :].lstrip(" ")
            )
        before = self.text[:start].rstrip(" ")
        return (before[:-1] if before.endswith(",") else self.text[:start]) + self.text[end:]

    def _with_commas(self) -> "Collection":
        """The same, but in flow style the last line has a comma like the others."""
        if not self.span.is_flow or self._ends_with_comma:
            return self
        return self._again(self._splice(end := self.members[-1].value.end, end, ","))

    def _keeping_commas(self, text: str) -> str:
        """`text` without a comma after the last member, if there was none before."""
        if not self.span.is_flow or self._ends_with_comma:
            return text
        members = self._again(text).members
        comma = _COMMA.match(text, members[-1].value.end) if members else None
        return text[: comma.end() - 1] + text[comma.end() :] if comma else text

    @property
    def _ends_with_comma(self) -> bool:
        return bool(_COMMA.match(self.text, self.members[-1].value.end))

    def _paste(self, index: int, lines: str) -> str:
        paragraphs = [self._paragraph(each) for each in range(len(self.members))]
        gaps = [self.text[end:start] for (_, end), (start, _) in pairwise(paragraphs)]
        blank = "\n" if gaps and all(gap.startswith("\n") for gap in gaps) else ""
        if index == 0:
            return self._splice(start := paragraphs[0][0], start, lines + blank)
        return self._splice(end := paragraphs[index - 1][1], end, blank + lines)

    def _cut(self, index: int) -> str:
        """Remove a member's paragraph, and the blank lines that would be one gap too many."""
        start, end = self._paragraph(index)
        before = self._line_end(len(self.text[:start].rstrip()))
        after = _matched(_BLANK_LINES, self.text, end).end()
        if index > 0 and (after > end or index == len(self.members) - 1):
            return self._splice(before, end, "")
        return self._splice(start, after if len(self.members) > 1 else end, "")

    def _paragraph(self, index: int) -> tuple[int, int]:
        """A member's lines, the comments right above them, and the indented ones right below."""
        floor = self._below(index - 1) if index else 0
        start = self._lines(index)[0]
        above = _COMMENTS_AT_END.search(self.text, min(floor, start), start)
        return above.start() if above else start, self._below(index)

    def _below(self, index: int) -> int:
        deeper = re.compile(rf"(?: {{{self._column + 1},}}#.*\n)*")
        return _matched(deeper, self.text, self._lines(index)[1]).end()

    def _lines(self, index: int) -> tuple[int, int]:
        member = self.members[index]
        return self._line_start(member.start), self._line_end(member.value.end)

    @property
    def _column(self) -> int:
        return self.members[0].start - self._line_start(self.members[0].start)

    def _indented(self, lines: str) -> str:
        return re.sub(r"(?m)^(?=.)", " " * self._column, lines)

    def _starts_line(self, member: Member) -> bool:
        return not self.text[self._line_start(member.start) : member.start].strip()

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        return self.text.index("\n", offset) + 1

    def _splice(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]

    def _again(self, text: str) -> "Collection":
        return Collection.at(text, self.address)


def _read(text: str, event: Any, events: Iterator[Any]) -> Span:
    """The span of the value that starts with `event`."""
    start = event.start_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        end = event.end_mark.index
        while text[end - 1] in " \t\r\n":
            end -= 1
        return Span(start, end)
    members: list[Member] = []
    for inner in events:
        if isinstance(inner, yaml.CollectionEndEvent):
            break
        first = _read(text, inner, events)
        if isinstance(event, yaml.MappingStartEvent):
            members.append(Member(first.start, _read(text, next(events), events)))
        elif event.flow_style:
            members.append(Member(first.start, first))
        else:
            dash = _DASH.match(text, members[-1].value.end if members else start)
            members.append(Member(dash.start(1) if dash else first.start, first))
    end = inner.end_mark.index if event.flow_style else members[-1].value.end
    return Span(start, end, bool(event.flow_style), members)


def _matched(pattern: re.Pattern[str], text: str, offset: int) -> re.Match[str]:
    """The match of a pattern that cannot fail, since it may be empty."""
    match = pattern.match(text, offset)
    assert match
    return match
