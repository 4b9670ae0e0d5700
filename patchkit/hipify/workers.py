"""Spreading the files of a large tree over the processor's cores."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from patchkit.hipify.files import Converted, FileConverter

FEWEST_FILES = 1500
"""For a smaller tree, starting processes costs more than it saves."""

_MOST_WORKERS = 4
_BATCH_FILES = 50
_BATCH_BYTES = 2 << 20

Read = Callable[[str], bytes]
_Batch = list[tuple[str, bytes | None]]
"""Paths, with their text unless the worker is to read it."""

# Set in each worker.
_converter: FileConverter
_read: Read


def convert_files(
    converter: FileConverter, paths: Sequence[str], read: Read, *, workers_read: bool
) -> Iterator[tuple[str, Converted]]:
    """Each path with its result. Unless `workers_read`, only the calling thread calls `read`."""
    if len(paths) < FEWEST_FILES or (workers := _workers()) < 2:
        yield from ((path, converter.convert(path, read(path))) for path in paths)
        return

    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    running: deque[Future[list[tuple[str, Converted]]]] = deque()
    with ProcessPoolExecutor(workers, get_context("fork"), _start, (converter, read)) as pool:
        for batch in _batches(paths, None if workers_read else read):
            running.append(pool.submit(_convert_batch, batch))
            if len(running) > 3 * workers:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _batches(paths: Sequence[str], read: Read | None) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for path in paths:
        text = read(path) if read else None
        batch.append((path, text))
        size += len(text or b"")
        if size > _BATCH_BYTES or len(batch) == _BATCH_FILES:
            yield batch
            batch, size = [], 0
    yield batch


def _workers() -> int:
    """Forking needs Linux, and is not safe beside a caller's working threads."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    if sys.platform != "linux" or not all(thread.daemon for thread in others):
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def _start(converter: FileConverter, read: Read) -> None:
    global _converter, _read
    _converter, _read = converter, read
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """A worker that outlived a killed parent would keep the file locks that it inherited."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _convert_batch(batch: _Batch) -> list[tuple[str, Converted]]:
    return [
        (path, _converter.convert(path, _read(path) if text is None else text))
        for path, text in batch
    ]
