"""Finding the files in a folder, and writing so that a final name never holds half a result."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PathLike = str | os.PathLike[str]


def as_list(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def files_below(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The files with these suffixes by their path from `folder`, sorted.

    Links are followed, and each folder is read once. Hidden files and Office's lock files are passed over.
    """

    def fail(error: OSError) -> None:
        raise error

    found, seen = {}, set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back into the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        prefix = Path(parent).relative_to(folder).as_posix() + "/"
        for name in names:
            if not name.startswith((".", "~$")) and name[name.rfind(".") :].lower() in suffixes:
                found[prefix.removeprefix("./") + name] = Path(parent, name)
    return dict(sorted(found.items()))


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
