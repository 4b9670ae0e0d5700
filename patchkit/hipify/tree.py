"""Converting a whole tree."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from patchkit.hipify.options import Options, parse_release
from patchkit.progress import SILENT, Progress

_TOKEN = re.compile(rb'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|<cuda\w*\.h>|\w+', re.DOTALL)


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    column: int
    code: str
    message: str


@dataclass(frozen=True)
class Output:
    source: str
    path: str
    content: bytes


@dataclass(frozen=True)
class Conversion:
    outputs: tuple[Output, ...]
    findings: tuple[Finding, ...]


def convert_tree(
    paths: Collection[str],
    read: Callable[[str], bytes],
    options: Options,
    progress: Progress = SILENT,
) -> Conversion:
    """Convert the files that `options` selects among `paths`."""
    names = {b"<cuda.h>": b"<hip/hip_runtime.h>", b"<cuda_runtime.h>": b"<hip/hip_runtime.h>"}
    for row in (Path(__file__).parent / "data/names.tsv").read_text().splitlines()[1:]:
        cuda, hip, _, _, added = row.split("\t")
        if hip and parse_release(added or "1") <= options.release:
            names[cuda.encode()] = hip.encode()
    names |= {cuda.encode(): hip.encode() for cuda, hip in options.mappings.items()}
    names |= {name.encode(): name.encode() for name in options.keep}
    outputs = []
    for path in sorted(paths):
        if path.endswith((".cu", ".cuh", ".h", ".cpp")) and options.selects(path):
            source = read(path)
            content = _TOKEN.sub(lambda token: names.get(token[0], token[0]), source)
            if content != source:
                outputs.append(Output(path, path, content))
    return Conversion(tuple(outputs), ())
