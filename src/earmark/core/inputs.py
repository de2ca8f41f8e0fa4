"""Names for what the public functions accept."""

# Every command imports this module, so it imports nothing heavy.

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, Union

from earmark.core.files import PathLike

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from earmark.core.events import Events
    from earmark.core.scores import Scores
    from earmark.postprocessing.params import Params


class DataFrame(Protocol):
    """A data frame of pandas or polars."""

    @property
    def columns(self) -> Iterable[Any]: ...


Array: TypeAlias = Union["NDArray[Any]", "Tensor", Sequence[Any]]
"""An array, a tensor on any device, or nested lists."""
Paths: TypeAlias = PathLike | Iterable[PathLike]
"""One file or folder, or several."""
Audio: TypeAlias = Union[Paths, "NDArray[Any]", "Tensor", Mapping[str, PathLike | Array]]
"""Files or folders, the samples of one recording, or a dictionary from names to files or samples."""
Destination: TypeAlias = PathLike
"""A file to write, or a folder for a file per recording."""
ModelLike: TypeAlias = PathLike
"""A model's name or folder."""
Models: TypeAlias = ModelLike | Sequence[ModelLike]
"""A model's name or folder, or several for an ensemble."""
Encoders: TypeAlias = PathLike | Sequence[PathLike]
"""One pretrained encoder or several: built-in names, checkpoint files, or Hugging Face names or folders."""
Labelled: TypeAlias = Literal["all", "until-last"] | PathLike
"""Which audio was reviewed: all of it, each recording up to its last label, or the spans in a table."""
ClassList: TypeAlias = PathLike | Sequence[str]
"""Class names, or a file with one per line."""
Names: TypeAlias = str | Sequence[str]
"""One name, or several."""
Pairs: TypeAlias = Mapping[str, str] | Names
"""A dictionary, or texts such as `old=new`."""
Threshold: TypeAlias = float | Mapping[str, float] | None
"""One decision threshold for all classes, or one for each of some."""
Precision: TypeAlias = Literal["auto", "float32", "bfloat16"]
"""The number format of a network's products."""
Encoding: TypeAlias = Literal["u8", "s16le", "s24le", "s32le", "f32le"]
"""The format of bare PCM samples, by ffmpeg's name for it."""

JsonObject: TypeAlias = dict[str, Any]
"""A dictionary that `json.dumps` takes."""
EventRow: TypeAlias = Sequence[Any]
"""`(filename, onset, offset, label)`, optionally followed by a confidence."""
EventsLike: TypeAlias = Union[PathLike, "Events", DataFrame, Mapping[str, Sequence[Sequence[Any]]]]
"""A label file or a folder of them, `Events`, a data frame, or `{recording: [(onset, offset, label), ...]}`."""
ScoresLike: TypeAlias = Union[PathLike, "Scores", Mapping[str, DataFrame]]
"""A folder with a table per recording, an `.npz`, `Scores`, or a dictionary with a data frame per recording."""
Predictions: TypeAlias = ScoresLike | EventsLike | Sequence[EventsLike]
"""Frame scores, events, or a list with the detections at each of many thresholds."""
DurationsLike: TypeAlias = PathLike | DataFrame | Mapping[str, float]
"""A table of `filename` and `duration`, a folder of audio, or `{recording: seconds}`."""
SpansLike: TypeAlias = PathLike | DataFrame | Mapping[str, Sequence[Sequence[Any]]]
"""A table of `filename`, `onset`, `offset` and optionally a label, or `{recording: [(onset, offset), ...]}`."""
GroupsLike: TypeAlias = PathLike | DataFrame | Mapping[str, object]
"""A table with `filename` and a column of groups, or `{recording: group}`."""
ParamsLike: TypeAlias = Union[PathLike, "Params", Mapping[str, Any]]
"""A file that `tune` wrote, a model's name or folder, `Params`, or the result of `Params.to_dict`."""
SettingValues: TypeAlias = Mapping[str, float | str | Sequence[float | str]]
"""One value or several for each named setting of a post-processing method."""
