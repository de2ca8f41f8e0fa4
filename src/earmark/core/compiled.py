"""Kernels: plain loops that numba compiles once per installation, and threads to run them on."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, overload

import numba
from numba.core import event

log = logging.getLogger(__name__)


THREAD_MEMORY = 3 << 30
"""Bytes that the threads of one call may use together."""
_WORTH_A_THREAD = 4 << 20
"""Work on fewer bytes is mostly Python's own, and threads would only wait for each other."""


@overload
def compiled[Kernel: Callable[..., Any]](function: Kernel, /) -> Kernel: ...
@overload
def compiled[Kernel: Callable[..., Any]](**options: Any) -> Callable[[Kernel], Kernel]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, keep the result on disk, and release the GIL while running. `options` go to numba.

    Numba caches beside the source, or in the user's cache folder where the installation is read-only. It notices
    changes to a kernel's own file only, so a kernel calls no kernel of another module.
    """
    if function is None:
        return partial(compiled, **options)
    njit: Any = partial(numba.njit, function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return njit(cache=True)
    except RuntimeError:  # no folder at all is writable
        return njit()


def allocation_free[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """`compiled`, for a kernel that makes no arrays. Without reference counts, slices and helpers cost nothing."""
    return compiled(_nrt=False)(function)


def inlined[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """`allocation_free` for a helper that only kernels call."""
    return compiled(_nrt=False, forceinline=True, no_cpython_wrapper=True)(function)


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], *, memory_each: int = _WORTH_A_THREAD
) -> list[Result]:
    """`work` on each item, in order, on as many cores as `NUMBA_NUM_THREADS` and the bytes that each needs allow."""
    cores: int = vars(numba.config)["NUMBA_NUM_THREADS"]
    threads = min(cores, THREAD_MEMORY // max(memory_each, 1))
    if threads < 2 or memory_each < _WORTH_A_THREAD:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


class _Announcer(event.Listener):
    """Explains the wait of a first run."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith("earmark."):
            self.said = True
            log.warning("Compiling Earmark's kernels. This takes some seconds, once.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
