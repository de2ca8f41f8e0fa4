"""One clip per core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Barrier, local
from typing import TypeVar

import numpy as np
import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = local()


def on_each_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on as many threads as torch may use. In each of them, torch keeps to that one thread."""
    if hasattr(_this_thread, "is_worker"):
        yield from map(work, items)
        return
    threads = torch.get_num_threads()
    pool = _pool(threads, os.getpid())  # a forked process inherits no threads
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(pool.submit(work, item))
        if len(running) > 8 * threads:  # bounds the memory of results that wait their turn
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    all_started = Barrier(threads)

    def become_worker(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        _this_thread.is_worker = True
        all_started.wait()

    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise each clip's
    # temporaries go back to the system and are faulted in again, which costs a small model a fifth of its time.
    np.empty(31 << 20, np.uint8)
    pool = ThreadPoolExecutor(threads, "earmark")
    list(pool.map(become_worker, range(threads)))
    torch.set_num_threads(threads)  # the workers also changed what later threads start with
    return pool
