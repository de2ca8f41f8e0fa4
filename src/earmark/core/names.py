"""When two names mean the same recording."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.errors import EarmarkError, some_of

SOUND_FILE_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64"}
)
CONTAINER_SUFFIXES = frozenset({".m4a", ".aac", ".wma", ".mp4", ".mov", ".mkv", ".webm", ".avi"})
AUDIO_SUFFIXES = SOUND_FILE_SUFFIXES | CONTAINER_SUFFIXES


def recording_id(name: str) -> str:
    """A name without its audio extension. Other dots stay, as DESED's names have them.

    >>> recording_id("Y0_350.000_360.000.wav"), recording_id("Y0_350.000_360.000")
    ('Y0_350.000_360.000', 'Y0_350.000_360.000')
    """
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")  # macOS splits accents off
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


def match_recordings(wanted: Sequence[str], available: Sequence[str], *, by_stem: bool = False) -> Ints:
    """For each wanted name, its position among the available ones, or -1.

    Names match as written, then without an audio extension, then where one path ends with the other:
    `x.wav` is `site/x.wav`, but `a/x.wav` is not `b/x.wav`. Several matches are an error.
    Label files may be sorted into other folders than their audio: `by_stem` then pairs the last parts alone.
    """
    position = {name: index for index, name in enumerate(available)}
    found = np.array([position.get(name, -1) for name in wanted], dtype=np.int64)
    for related in (_same_id, _same_ending):
        unmatched = np.flatnonzero(found < 0).tolist()
        if not unmatched:
            break
        free = np.setdiff1d(np.arange(len(available)), found).tolist()
        relatives = related({index: recording_id(available[index]) for index in free})
        claimed: dict[int, str] = {}
        for index in unmatched:
            name = wanted[index]
            matches = relatives(recording_id(name))
            if len(matches) > 1:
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
    uses, with_stem, taken = Counter(ours), _same_id(dict(enumerate(theirs))), set(found.tolist())
    for index in np.flatnonzero(found < 0).tolist():
        matches = with_stem(ours[index])
        if set(matches) <= taken:
            continue
        if len(matches) > 1:
            raise _ambiguous(wanted[index], [available[match] for match in matches])
        if uses[ours[index]] > 1:
            namesakes = [name for name, stem in zip(wanted, ours, strict=True) if stem == ours[index]]
            raise _ambiguous(available[matches[0]], namesakes)
        found[index] = matches[0]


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


def _endings(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _ambiguous(name: str, matches: Sequence[str]) -> EarmarkError:
    return EarmarkError(f"{name} could be any of {some_of(matches)}: name it with its folder and extension")
