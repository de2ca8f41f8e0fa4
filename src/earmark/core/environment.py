"""Settings that other libraries take only from environment variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def environment_variables(**variables: str) -> Iterator[None]:
    """Set these for the length of a block, then restore the caller's environment."""
    before = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
