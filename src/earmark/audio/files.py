"""Which files a user means, and what each is called in the results."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike, files_below
from earmark.core.names import AUDIO_SUFFIXES, UNDECODABLE_SUFFIXES, recording_id


def find_audio(sources: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    """The given files and the audio below the given folders, sorted by name.

    A name is the path from the folder that all sources share, so `a/x.wav` and `b/x.wav` stay apart.
    """
    given = [Path(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if missing := [path for path in given if not path.exists()]:
        raise EarmarkError(f"no such file or folder: {some_of(missing)}")
    paths = [Path(os.path.normpath(path.absolute())) for path in given]
    files = {file for path in paths for file in (_audio_below(path) if path.is_dir() else [path])}
    if not files:
        raise EarmarkError(f"no audio was found in {some_of(given) or 'an empty list of files'}")
    try:
        shared = len(Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths])).parts)
    except ValueError:  # several drives on Windows: a name is then the whole path
        shared = 0
    return dict(sorted((_as_text(Path(*file.parts[shared:]).as_posix()), file) for file in files))


def _audio_below(folder: Path) -> list[Path]:
    """With what may hold audio and cannot be read, so that it is named like any bad file, and not passed over."""
    unreachable: list[Path] = []
    files = files_below(folder, AUDIO_SUFFIXES, unreachable)
    packed = {name for name, path in files.items() if path.suffix.lower() in UNDECODABLE_SUFFIXES}
    converted = {recording_id(name) for name in files.keys() - packed} if packed else set()
    return [
        path for name, path in files.items() if name not in packed or recording_id(name) not in converted
    ] + unreachable


def _as_text(name: str) -> str:
    """Bytes of a file name that are not UTF-8 become `%FC` and so on, as no table could hold them."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:X}", name)
