"""Spreads work that releases the GIL over the machine's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Given = TypeVar("Given")
Result = TypeVar("Result")

# Each thread holds a block of input, so the cap also bounds memory.
THREADS = min(pa.cpu_count(), 8)


def map_ahead(
    function: Callable[[Given], Result], inputs: Iterable[Given], most: int = THREADS
) -> Iterator[Result]:
    """Like `map`, in order, working a few inputs ahead of the consumer and no further."""
    threads = min(most, THREADS)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for given in inputs:
            waiting.append(pool.submit(function, given))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
