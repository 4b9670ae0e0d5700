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
_BATCH_BYTES = 1 << 20

_Batch = list[tuple[str, bytes]]
_converter: FileConverter
"""Set in each worker."""


def convert_files(
    converter: FileConverter, paths: Sequence[str], read: Callable[[str], bytes]
) -> Iterator[tuple[str, Converted]]:
    """Each path with its result, in no fixed order. Only the calling thread calls `read`."""
    if len(paths) < FEWEST_FILES or (workers := _workers()) < 2:
        yield from ((path, converter.convert(path, read(path))) for path in paths)
        return

    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    running: deque[Future[list[tuple[str, Converted]]]] = deque()
    with ProcessPoolExecutor(workers, get_context("fork"), _start_worker, (converter,)) as pool:
        batch: _Batch = []
        size = 0
        for path in paths:
            text = read(path)
            if len(text) > 4 * _BATCH_BYTES:  # Sending it would double the memory that it takes.
                yield path, converter.convert(path, text)
                continue
            batch.append((path, text))
            if (size := size + len(text)) > _BATCH_BYTES:
                running.append(pool.submit(_convert_batch, batch))
                batch, size = [], 0
            if len(running) > 3 * workers:
                yield from running.popleft().result()
        running.append(pool.submit(_convert_batch, batch))
        while running:
            yield from running.popleft().result()


def _workers() -> int:
    """Forking needs Linux, and is not safe beside a caller's working threads."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    if sys.platform != "linux" or not all(thread.daemon for thread in others):
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def _start_worker(converter: FileConverter) -> None:
    global _converter
    _converter = converter
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """A worker that outlived a killed parent would keep the file locks that it inherited."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _convert_batch(batch: _Batch) -> list[tuple[str, Converted]]:
    return [(path, _converter.convert(path, text)) for path, text in batch]
