"""Regenerate patchkit/hipify/data/names.tsv.

    python scripts/hipify_table.py FOLDER [-o FILE]

FOLDER holds `cuda_hip_names.tsv`, an export of AMD HIPIFY's tables with the columns cuda, hip, roc,
library, kind, hip_added and hip_removed. The rows of hipify_corrections.tsv, beside this script,
replace that file's rows for the same CUDA name and add the libraries that it lacks. Rows of the
kind `value` come after that file's instead, for the releases that lack its HIP name.
"""

import argparse
import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

COLUMNS = ("cuda", "hip", "library", "kind", "since", "until", "nearest")
CORRECTIONS = Path(__file__).with_name("hipify_corrections.tsv")
TABLE = Path(__file__).parents[1] / "patchkit/hipify/data/names.tsv"

Row = dict[str, str]

# Most MIOpen functions take other arguments than their cuDNN namesakes. These take the same.
SAME_IN_MIOPEN = re.compile(
    r"cudnn(Create|Destroy)(\w+Descriptor)?|cudnn[GS]etStream|cudnnGetErrorString"
    r"|cudnnActivation(For|Back)ward|cudnn(Set|Scale|Transform|Reduce)Tensor"
    r"|cudnnSetConvolutionGroupCount|cudnnConvolutionBackwardBias|cudnnDeriveBNTensorDescriptor"
    r"|cudnnDropoutGet\w+Size|cudnn[GS]etReduceTensorDescriptor|cudnnGetReduction\w+Size"
    r"|cudnnSetTensor4dDescriptorEx|cudnnGetTensor4dDescriptor|cudnnCTCLoss"
)
# A name without a vendor's prefix is as likely to be the project's or the C library's.
PREFIXED = re.compile(r"cu|CU|Cub|_Cub|_?nv|NV|make_cu|__(?!isinf|isnan|finite|signbit)")


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        lines = (line for line in file if line.strip() and not line.startswith("#"))
        return list(csv.DictReader(lines, delimiter="\t", restval=""))


def from_amd(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        cuda, hip, nearest = row["cuda"], row["hip"], ""
        if row["library"] == "dnn":
            same = row["kind"] != "function" or SAME_IN_MIOPEN.fullmatch(cuda)
            hip, nearest = (row["roc"], "") if same else ("", row["roc"])
        elif not hip:
            nearest = row["roc"]
        if PREFIXED.match(cuda) or hip not in ("", cuda):
            since, until = (_minor(row[key]) for key in ("hip_added", "hip_removed"))
            values = (cuda, hip, row["library"], row["kind"], since, until, nearest)
            yield dict(zip(COLUMNS, values, strict=True))


def _minor(release: str) -> str:
    return ".".join(release.split(".")[:2])


def table(folder: Path) -> str:
    corrections = read(CORRECTIONS)
    corrected = {row["cuda"] for row in corrections if row["kind"] != "value"}
    rows = [r for r in from_amd(read(folder / "cuda_hip_names.tsv")) if r["cuda"] not in corrected]
    rows = sorted(rows + corrections, key=lambda row: row["cuda"])
    lines = [COLUMNS, *([row[column] for column in COLUMNS] for row in rows)]
    return "".join("\t".join(line).rstrip("\t") + "\n" for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Regenerate the table of CUDA and HIP names.")
    parser.add_argument("folder", type=Path, help="the folder with cuda_hip_names.tsv")
    parser.add_argument("-o", "--output", type=Path, default=TABLE)
    arguments = parser.parse_args()
    arguments.output.write_text(table(arguments.folder))
