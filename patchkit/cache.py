"""The user cache: observations only, so that it can be deleted at any time."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from patchkit.files import write_atomically

_ABANDONED_AFTER_SECONDS = 3 * 24 * 3600


def cache_folder(kind: str) -> Path:
    """The cache's folder for one kind of observation, created if need be."""
    folder = user_cache_path("patchkit").absolute() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    """A key for `parts`, which must have a stable `repr`."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


def recall(kind: str, key: str) -> Any:
    """What `remember` stored under `key`, or None if it is gone or damaged."""
    try:
        return json.loads((cache_folder(kind) / key).read_bytes())
    except (OSError, ValueError):
        return None


def remember(kind: str, key: str, value: object) -> None:
    """Store a JSON value under `key`, a `digest`."""
    write_atomically(cache_folder(kind) / key, json.dumps(value).encode())


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder in the cache, since /tmp is often too small for a source tree."""
    parent = cache_folder("scratch")
    for left_by_a_killed_run in parent.iterdir():
        with suppress(OSError):
            if time.time() - left_by_a_killed_run.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(left_by_a_killed_run)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
