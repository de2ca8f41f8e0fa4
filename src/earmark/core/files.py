"""Finding the files in a folder, and writing so that a final name never holds half a result."""

import os
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PathLike = str | os.PathLike[str]


def as_list(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def files_below(folder: Path, suffixes: Collection[str], unreachable: list[Path] | None = None) -> dict[str, Path]:
    """The files with these suffixes by their path from `folder`, sorted.

    Links are followed, and each folder is read once. Hidden files and Office's lock files are passed over.
    `unreachable` gets the folders that cannot be read, which are otherwise an error, and the links that lead nowhere.
    """
    found, seen, waiting = {}, set(), [(folder, "")]
    while waiting:
        parent, prefix = waiting.pop()
        if (real := os.path.realpath(parent)) in seen:  # a link back into the tree
            continue
        seen.add(real)
        try:
            with os.scandir(parent) as listing:
                entries = [entry for entry in listing if not entry.name.startswith((".", "~$"))]
        except OSError:
            if unreachable is None or parent == folder:
                raise
            unreachable.append(parent)
            continue
        for entry in sorted(entries, key=lambda entry: entry.name, reverse=True):
            if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (never raises)
                if unreachable is not None:
                    unreachable.append(Path(entry))
            elif entry.is_dir():
                waiting.append((Path(entry), f"{prefix}{entry.name}/"))
            elif entry.name[entry.name.rfind(".") :].lower() in suffixes:
                found[prefix + entry.name] = Path(entry)
    return dict(sorted(found.items()))


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which a rename would destroy."""
    return path.is_char_device() or path.is_fifo()


def hidden_beside(path: PathLike, suffix: str) -> Path:
    """Where to keep something about a file."""
    real = Path(path).resolve()
    return real.with_name(f".{real.name[-60:]}{suffix}")  # within 255 bytes


def sampled_hash(path: Path) -> int:
    """Of a file's start, middle and end, which tells recordings apart without reading a season of them."""
    size, piece, value = path.stat().st_size, 1 << 19, 0
    with path.open("rb") as file:
        for start in sorted({0, max(size - piece, 0) // 2, max(size - piece, 0)}):
            file.seek(start)
            value = zlib.crc32(file.read(piece), value)
    return size << 32 | value


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A hidden path to write a file or a new folder at. It takes the name `path` once the block succeeds."""
    final = Path(path)
    if is_stream(final):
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
