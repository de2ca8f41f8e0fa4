"""One clip per core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice, pairwise
from threading import Barrier, local

import numpy as np
import torch

_this_thread = local()


def on_each_core[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on as many threads as torch may use. In each of them, torch keeps to that one thread."""
    if hasattr(_this_thread, "pool"):
        yield from map(work, items)
        return
    threads, items = torch.get_num_threads(), iter(items)
    pool, first = _pool(threads, os.getpid()), list(islice(items, threads))  # a forked process inherits no threads

    def with_spare_cores(item: Item) -> Result:
        _this_thread.cores = threads // len(first)
        return work(item)

    running: deque[Future[Result]] = deque()
    for item in chain(first, items):
        running.append(pool.submit(with_spare_cores, item))
        if len(running) > 8 * threads:  # bounds the memory of results that wait their turn
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def in_parts(work: Callable[[int, int], None], count: int) -> None:
    """`work(0, count)`, cut into a range per core where `on_each_core` has fewer items than cores."""
    parts = min(getattr(_this_thread, "cores", 1), count)
    first, *others = pairwise(count * part // parts for part in range(parts + 1))
    offered = [_this_thread.pool.submit(work, *part) for part in others]
    work(*first)
    for part, future in zip(others, offered, strict=True):
        work(*part) if future.cancel() else future.result()  # another caller may have taken the spare cores


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    all_started = Barrier(threads)

    def become_worker(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        _this_thread.pool = pool
        all_started.wait()

    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise each clip's
    # temporaries go back to the system and are faulted in again, which costs a small model a fifth of its time.
    np.empty(31 << 20, np.uint8)
    pool = ThreadPoolExecutor(threads, "earmark")
    list(pool.map(become_worker, range(threads)))
    torch.set_num_threads(threads)  # the workers also changed what later threads start with
    return pool
