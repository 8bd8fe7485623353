"""Lets reading, checking and writing run side by side, as Arrow does each without Python's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
ROWS_WORTH_A_THREAD = 2000
_BATCHES_AHEAD = 2


def ahead(batches: Iterable[T], rows: Callable[[T], int]) -> closing[Generator[T, None, None]]:
    """The same batches and the same error, in order. Once one is large, a thread makes the next while it is used."""
    return closing(_ahead(iter(batches), rows))


def _ahead(batches: Iterator[T], rows: Callable[[T], int]) -> Generator[T, None, None]:
    while (batch := next(batches, None)) is not None and rows(batch) < ROWS_WORTH_A_THREAD:
        yield batch
    if batch is None:
        return
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        while batch is not None:
            yield batch
            batch = coming.popleft().result()
            coming.append(thread.submit(next, batches, None))
    finally:
        thread.shutdown(cancel_futures=True)
