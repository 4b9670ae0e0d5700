"""Downloading one file: a source archive or a patch."""

from collections.abc import Mapping
from pathlib import Path

import httpx

from patchkit.errors import InvalidInputError, PatchkitError
from patchkit.progress import SILENT, Progress

_TIMEOUT = httpx.Timeout(60, connect=15)


def download(
    url: str,
    file: Path,
    *,
    limit: int,
    headers: Mapping[str, str] | None = None,
    progress: Progress = SILENT,
) -> None:
    """Save what `url` holds as `file`, refusing more than `limit` bytes."""
    try:
        shown = httpx.URL(url).copy_with(userinfo=b"", query=None)
    except httpx.InvalidURL as error:
        raise InvalidInputError(f"{url!r} is not a URL: {error}") from None
    # Some servers call a .tar.gz gzip-encoded; decoding it would change its checksum.
    headers = {"Accept-Encoding": "identity", **(headers or {})}
    try:
        with (
            progress.task(f"Downloading {shown}") as report,
            httpx.stream(
                "GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True
            ) as reply,
            file.open("wb") as stream,
        ):
            if not reply.is_success:
                raise PatchkitError(f"cannot download {shown}", f"HTTP status {reply.status_code}")
            stated = reply.headers.get("Content-Length", "")
            total = int(stated) if stated.isdecimal() else 0
            for chunk in reply.iter_raw():
                stream.write(chunk)
                if max(total, stream.tell()) > limit:
                    raise InvalidInputError(
                        f"{shown}: larger than the limit of {limit // 2**20} MiB"
                    )
                if total:
                    report(stream.tell(), total)
    except httpx.HTTPError as error:
        raise PatchkitError(
            f"cannot download {shown}", str(error) or type(error).__name__
        ) from None
