"""Writing so that a final name never holds half a result."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A hidden path to write a file or a new folder at. It takes the name `path` once the block succeeds."""
    final = Path(path)
    if final.is_char_device() or final.is_fifo():  # such as /dev/stdout, which a rename would destroy
        yield final
        return
    final = final.resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{uuid4().hex[:12]}{final.suffix}")
    try:
        yield draft
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno is not None:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)
