"""Finding, quickly, the few words of a file that a conversion cares about."""

import re
from array import array
from collections.abc import Iterable, Iterator
from heapq import merge
from operator import itemgetter

from patchkit.hipify.lexer import WORD_PART, word_pattern
from patchkit.hipify.names import Names

_REST = WORD_PART + b"*+"
_END = b"(?!%s)" % WORD_PART

# A file that uses CUDA has a word, or includes a header, that starts in one of these ways.
_COMMON = (
    word_pattern(b"cu", b"(?!r[rs])" + _REST),
    word_pattern(b"CU"),
    word_pattern(b"__"),
    word_pattern(b"nv"),
)
# These occur only beside the common ones, so other files are not searched for them.
_RARE = (
    *map(word_pattern, (b"NV", b"make_cu", b"Cub", b"_Cub", b"_nvrtc", b"gesvdjI", b"syevjI")),
    *(word_pattern(stem, b"(?:in|ax)(?= ?\\()") for stem in (b"um", b"llm", b"ullm")),
    word_pattern(b"atomic", b"(?=[A-Z])" + _REST),
    *(word_pattern(word, _END) for word in (b"asm", b"_Bool", b"register", b"dlopen")),
)
# CUDA that no single word gives away.
_DISGUISED = (
    re.compile(
        rb"##(?:%s)"
        % b"|".join(
            b"(?<=%s%s##)" % (prefix, gap)
            for prefix in (
                b"cuda",
                b"cu",
                b"cublas",
                b"cusparse",
                b"cufft",
                b"curand",
                b"cudnn",
                b"CUDA_",
            )
            for gap in (b"", b" ")
        )
    ),
    re.compile(rb"::cuda(?:(?<=thrust::cuda)|(?<=system::cuda))"),
)
_SPLICED = re.compile(rb"\\(?<=\w\\)\r?\n\w")


class Words:
    """Offsets and spellings in the file's order, held compactly: there can be millions."""

    def __init__(self, found: Iterable[tuple[int, bytes]]) -> None:
        self._offsets = array("q")
        self._spellings: list[bytes] = []
        self.distinct: dict[bytes, bytes] = {}
        for offset, word in found:
            self._offsets.append(offset)
            self._spellings.append(self.distinct.setdefault(word, word))

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        return zip(self._offsets, self._spellings, strict=True)


class WordFinder:
    def __init__(self, names: Names, signs: Iterable[bytes], others: Iterable[bytes]) -> None:
        """`signs` are words beyond `names` that show CUDA; `others` matter only beside them."""
        self._signs = names.known.union(signs, [b"cuda"] if names.is_torch else [])
        self._wanted = self._signs.union(others)
        extra = names.extra
        own = [word_pattern(word, _END) for word in extra if not _found_by(_COMMON + _RARE, word)]
        self._patterns = (*_COMMON, *_RARE, *own)
        self._probes = (*_COMMON, *(word_pattern(word, _END) for word in extra))

    def may_hold_cuda(self, text: bytes) -> bool:
        """A quick test of raw text. False means that lexing it would find no CUDA word."""
        spelling = itemgetter(0)
        for pattern in self._probes:
            if not self._signs.isdisjoint(map(spelling, pattern.finditer(text))):
                return True
        return any(pattern.search(text) for pattern in (*_DISGUISED, _SPLICED))

    def find(self, code: bytes) -> Words:
        streams = (self._stream(p, code) for p in self._patterns if p.search(code))
        return Words(merge(*streams))

    def _stream(self, pattern: re.Pattern[bytes], code: bytes) -> Iterator[tuple[int, bytes]]:
        wanted = self._wanted
        for match in pattern.finditer(code):
            if (word := match[0]) in wanted:
                yield match.start(), word


def _found_by(patterns: Iterable[re.Pattern[bytes]], word: bytes) -> bool:
    return any(pattern.fullmatch(word) for pattern in patterns)
