"""Which audio file a table means by a name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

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
    return match_recordings([exact.get(name, name) for name in names], whole, by_stem=True)
