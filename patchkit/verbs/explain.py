"""`patchkit explain`: the first real error in a build log, and its fix."""

from pathlib import Path
from typing import IO

from patchkit.build.diagnosis import Explanation, diagnose
from patchkit.errors import InvalidInputError
from patchkit.patchset.catalog import find_patchsets
from patchkit.patchset.manifest import read_manifest
from patchkit.progress import SILENT, Progress


def explain(
    log: Path | str | IO[bytes], *, patchsets: Path | None = None, progress: Progress = SILENT
) -> Explanation:
    """Read a log of any size, plain or compressed, against the symptoms of all patchsets."""
    readable = []
    for name, folder in find_patchsets(patchsets).items():
        try:
            readable.append(read_manifest(folder))
        except InvalidInputError as error:
            progress.note(f"warning: leaving out the symptoms of {name}: {error.message}")
    if not isinstance(log, Path | str):
        return diagnose(log, readable)
    try:
        stream = Path(log).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidInputError(f"{log}: {error.strerror}", hint="Name a build log.") from None
    with stream:
        return diagnose(stream, readable)
