"""What a line stands under: its function, and the conditions that decide whether it runs."""

from patchkit.verdict.tokens import Text

CONDITIONS = frozenset(b"if ifdef ifndef ifeq ifneq elif elseif else case switch unless".split())
_OPENERS = frozenset(b"if ifdef ifndef ifeq ifneq".split())
_CLOSERS = frozenset(b"endif fi".split())
_CONTAINERS = frozenset(b"namespace extern class struct public private protected".split())


def anchor(text: Text, span: range) -> int:
    """The token that tells what a span stands under. A gap after a block's last line is its."""
    ends_a_block = not span and len(text.indent(span.start - 1)) > len(text.indent(span.start))
    return span.start - (ends_a_block and span.start > 1)


def headings(text: Text, index: int) -> list[range]:
    """The lines that enclose a token, innermost first, each up to its first bracket."""
    found = []
    indent, closed = _width(text, index), 0
    for line in reversed(text.lines(range(1, text.whole_lines(range(index, index)).start))):
        words = text.words(line[:4])
        if not words or line.start in text.quoted or words[0] in (b"{", b")", b"]"):
            continue
        is_directive = words[0] == b"#"
        first = words[is_directive] if len(words) > is_directive else b""
        has_closer = is_directive or text.language.name in ("make", "cmake", "shell")
        if has_closer and first in _CLOSERS:
            closed += 1
        elif has_closer and first in _OPENERS and closed:
            closed -= 1
        elif has_closer and first in _OPENERS:
            found.append(_up_to_bracket(text, line))
        elif words[0] == b"}" and _width(text, line.start) == indent:
            indent -= 1
        elif not has_closer and (width := _width(text, line.start)) < indent:
            is_label = text.language.name == "c" and words[1:] == [b":"]
            if not is_label:
                indent = width
                found.append(_up_to_bracket(text, line))
    return [each for each in found if _CONTAINERS.isdisjoint(text.words(each)[:1])]


def function_before(text: Text, index: int) -> range:
    """The part of a token's function that precedes it; empty outside any."""
    if text.language.name in ("c", "python"):
        for heading in reversed(headings(text, index)):
            first = text.words(heading)[:1]
            if text.token(heading.stop) == b"(" and first and first[0] not in {b"#", *CONDITIONS}:
                return range(heading.start, index)
    return range(0)


def _width(text: Text, index: int) -> int:
    if text.token(index) == b"#" and text.language.name == "c":
        return 0
    # What is put before a closing brace belongs to the block that the brace ends.
    return len(text.indent(index).expandtabs()) + (text.token(index) == b"}")


def _up_to_bracket(text: Text, line: range) -> range:
    start = line.start + (not text.token(line.start))
    stop = next((index for index in line[1:] if text.token(index) in (b"(", b"{")), line.stop)
    return range(start, stop)
