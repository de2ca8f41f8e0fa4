"""When two names mean the same recording."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.errors import EarmarkError, some_of

SOUND_FILE_SUFFIXES = frozenset(
    [
        ".wav",
        ".wave",
        ".bwf",
        ".w64",
        ".rf64",
        ".flac",
        ".ogg",
        ".oga",
        ".opus",
        ".mp3",
        ".aif",
        ".aiff",
        ".aifc",
        ".au",
        ".caf",
    ]
)
CONTAINER_SUFFIXES = frozenset(
    [
        ".m4a",
        ".m4b",
        ".aac",
        ".wma",
        ".mka",
        ".wv",
        ".ape",
        ".amr",
        ".3gp",
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".webm",
        ".avi",
    ]
)
UNDECODABLE_SUFFIXES = {".wac": "Kaleidoscope", ".w4v": "Kaleidoscope", ".sud": "SoundTrap Host"}
"""Recorders' own formats, each with the program that converts it."""
AUDIO_SUFFIXES = SOUND_FILE_SUFFIXES | CONTAINER_SUFFIXES | set(UNDECODABLE_SUFFIXES)
LABEL_FILE_ENDING = r"(?<=[^/])[-_. ](labels?|annotations?|annot|audacity|raven|selections?)$"
"""What people add to a recording's name to name its labels."""
_KIND_OF_FILE = re.compile(
    r"(label(l?ed)?|annot(ation|ated)?|selection|table|ground|truth|meta(data)?|raven|audacity|praat|textgrid|txt|csv"
    r"|tsv|audio|wave?|flac|mp3|sound|recording|clip|data|raw|score|prediction|file)s?"
)
"""Words in the names of folders that sort files by their kind, and say nothing of where they were recorded."""


def as_typed(text: str) -> str:
    """One spelling for what looks the same: macOS splits accents off, and spreadsheets bring no-break spaces."""
    return text if text.isascii() else re.sub("[\xa0\u2007\u202f]", " ", unicodedata.normalize("NFC", text))


def has_audio_suffix(name: object) -> bool:
    return isinstance(name, str) and name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def recording_id(name: str) -> str:
    """A name without its audio extension. Other dots stay, as DESED's names have them.

    >>> recording_id("Y0_350.000_360.000.wav"), recording_id("Y0_350.000_360.000")
    ('Y0_350.000_360.000', 'Y0_350.000_360.000')
    """
    name = as_typed(name).replace("\\", "/").removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


def match_recordings(
    wanted: Sequence[str], available: Sequence[str], *, by_stem: bool = False, original: Callable[[int], int] = int
) -> Ints:
    """For each wanted name, its position among the available ones, or -1.

    Names match as written, then without an audio extension, then where one path ends with the other:
    `x.wav` is `site/x.wav`, but `a/x.wav` is not `b/x.wav`. Several matches are an error, unless they are copies of one
    `original`. Label files may be sorted into other folders than their audio: `by_stem` then pairs the last parts,
    provided that the folders do not contradict each other.
    """
    position = {name: index for index, name in enumerate(available)}
    found = np.array([position.get(name, -1) for name in wanted], dtype=np.int64)
    for related in (_same_id, _same_ending, _same_but_for_label_ending):
        unmatched = np.flatnonzero(found < 0).tolist()
        if not unmatched:
            break
        free = np.setdiff1d(np.arange(len(available)), found).tolist()
        relatives = related({index: recording_id(available[index]) for index in free})
        claimed: dict[int, str] = {}
        for index in unmatched:
            name = wanted[index]
            matches = relatives(recording_id(name))
            if len(set(map(original, matches))) > 1:
                raise _ambiguous(name, [available[match] for match in matches])
            if matches:
                if claimed.setdefault(matches[0], name) != name:
                    raise _ambiguous(available[matches[0]], [claimed[matches[0]], name])
                found[index] = matches[0]
    if by_stem and (found < 0).any():
        _match_stems(wanted, available, found)
    return found


def _match_stems(wanted: Sequence[str], available: Sequence[str], found: Ints) -> None:
    ours, theirs = ([recording_id(name).rpartition("/")[2] for name in names] for names in (wanted, available))
    rivals, with_stem, taken = _same_id(dict(enumerate(ours))), _same_id(dict(enumerate(theirs))), set(found.tolist())
    for index in np.flatnonzero(found < 0).tolist():
        matches = [match for match in with_stem(ours[index]) if _agree(wanted[index], available[match])]
        if set(matches) <= taken:
            continue
        if len(matches) > 1:
            raise _ambiguous(wanted[index], [available[match] for match in matches])
        namesakes = [wanted[rival] for rival in rivals(ours[index]) if _agree(wanted[rival], available[matches[0]])]
        if len(namesakes) > 1:
            raise _ambiguous(available[matches[0]], namesakes)
        found[index] = matches[0]


def _agree(*names: str) -> bool:
    """Whether one name's folders are among the other's.

    >>> _agree("north/labels/x", "audio/north/2024/x.wav"), _agree("north/x", "south/x.wav")
    (True, False)
    """
    first, second = (
        {place for folder in recording_id(name).casefold().split("/")[:-1] if (place := _place_in(folder))}
        for name in names
    )
    return first <= second or second <= first


def _place_in(folder: str) -> str:
    """`north` of `north_labels`."""
    return " ".join(word for word in re.findall(r"[^\W_]+", folder) if not _KIND_OF_FILE.fullmatch(word))


def _same_id(ids: dict[int, str]) -> Callable[[str], list[int]]:
    by_id = defaultdict(list)
    for index, name in ids.items():
        by_id[name].append(index)
    return lambda name: by_id.get(name, [])


def _same_ending(ids: dict[int, str]) -> Callable[[str], list[int]]:
    exactly, by_ending = _same_id(ids), defaultdict(list)
    for index, name in ids.items():
        for ending in _endings(name):
            by_ending[ending].append(index)
    return lambda name: by_ending.get(name) or next(filter(None, map(exactly, _endings(name))), [])


def _same_but_for_label_ending(ids: dict[int, str]) -> Callable[[str], list[int]]:
    """A label file loses that ending, also where it is part of the recording's own name."""
    ending = re.compile(LABEL_FILE_ENDING, re.IGNORECASE)
    return _same_id({index: ending.sub("", name) for index, name in ids.items()})


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _ambiguous(name: str, matches: Sequence[str]) -> EarmarkError:
    return EarmarkError(f"{name} could be any of {some_of(matches)}: name it with its folder and extension")
