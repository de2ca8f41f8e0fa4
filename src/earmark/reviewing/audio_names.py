"""Which audio file a table means by a name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.names import match_recordings


def positions_in(audio: Mapping[str, Path], names: Sequence[str]) -> Ints:
    """Each name's position in `audio`, as `find_audio` gives it, or -1.

    Folders above the given ones count too: with the folder `north` as the audio, `south/x.wav` is not its `x.wav`.
    """
    if audio.keys() >= set(names):
        return match_recordings(names, list(audio))
    whole = ["/".join([*path.parts[1 : -1 - name.count("/")], name]) for name, path in audio.items()]
    exact = dict(zip(audio, whole, strict=True))
    found = match_recordings([exact.get(name, name) for name in names], whole, by_stem=True)
    if (unmatched := np.flatnonzero(found < 0)).size:  # the audio may have moved, with the folders in its names
        available, taken = list(audio), set(found.tolist())
        free = [place for place, name in enumerate(available) if "/" in name and place not in taken]
        moved = match_recordings([names[index] for index in unmatched.tolist()], [available[place] for place in free])
        found[unmatched] = np.array([*free, -1])[moved]
    return found
