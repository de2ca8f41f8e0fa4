"""Folders with one file per recording, and how such a file is named."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.core.names import LABEL_FILE_ENDING, recording_id

_TOOL_SUFFIXES = re.compile(
    r"(\.BirdNET\.(results|selection\.table)|(\.(Table|Band\.Limited\.Energy\.Detector)(\.\d+)?)?\.selections"
    rf"|{LABEL_FILE_ENDING})$",
    re.IGNORECASE,
)
# A colon could name a drive, wherever the folder is later copied to.
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]' if os.name == "nt" else r"[:\x00]")


def recording_of(label_file: str) -> str:
    """The recording that a label file is named after.

    >>> recording_of("north/dawn.1.Table.1.selections.txt")
    'north/dawn.1'
    """
    return _TOOL_SUFFIXES.sub("", label_file.rpartition(".")[0] or label_file)


def file_for(recording: str, suffix: str) -> Path:
    """Where a recording's file goes within a folder of results. No name can lead out of that folder.

    >>> file_for("../north/dawn.wav", ".tsv").as_posix()
    'north/dawn.tsv'
    """
    parts = [_FORBIDDEN.sub("_", part) for part in recording_id(recording).split("/") if part.strip(". ")]
    if not parts:
        raise EarmarkError(f"no file can be named after the recording {recording!r}")
    return Path(*parts[:-1], parts[-1] + suffix)


def files_for(recordings: Collection[str], suffix: str) -> list[Path]:
    """Each recording's `file_for`, or an error where two would share one."""
    owners: dict[str, str] = {}
    files = [file_for(name, suffix) for name in recordings]
    for name, file in zip(recordings, files, strict=True):
        if (other := owners.setdefault(str(file).casefold(), name)) != name:
            raise EarmarkError(f"{other} and {name} would both be written to {file}: rename one, or write one table")
    return files
