"""Names for what the public functions accept."""

# Every command imports this module, so it imports nothing heavy.

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol

from earmark.core.files import PathLike

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor
    from torch.nn import Module

    from earmark.core.events import Events
    from earmark.core.scores import Scores
    from earmark.postprocessing.params import Params


class DataFrame(Protocol):
    """A data frame of pandas or polars."""

    @property
    def columns(self) -> Iterable[Any]: ...


type Array = NDArray[Any] | Tensor | Sequence[Any]
"""An array, a tensor on any device, or nested lists."""
type Paths = PathLike | Iterable[PathLike]
"""One file or folder, or several."""
type Audio = Paths | NDArray[Any] | Tensor | Mapping[str, PathLike | Array]
"""Files or folders, the samples of one recording, or a dictionary from names to files or samples."""
type Destination = PathLike
"""A file to write, or a folder for a file per recording."""
type ModelLike = PathLike
"""A model's name or folder."""
type Models = ModelLike | Sequence[ModelLike]
"""A model's name or folder, or several for an ensemble."""
type Encoders = PathLike | Sequence[PathLike]
"""One pretrained encoder or several: built-in names, checkpoint files, or Hugging Face names or folders."""
type NetworkLike = Module | Callable[[int, int], Module]
"""A network of your own, or what makes one from the numbers of bands and classes, such as its class."""
type FrameLoss = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From scores, targets and how far each is known, all clip × frame × class and from 0 to 1, to one number."""
type Labelled = Literal["all", "until-last"] | PathLike
"""Which audio was reviewed: all of it, each recording up to its last label, or the spans in a table."""
type ClassList = PathLike | Sequence[str]
"""Class names, or a file with one per line."""
type Names = str | Sequence[str]
"""One name, or several."""
type Pairs = Mapping[str, str] | Names
"""A dictionary, or texts such as `old=new`."""
type Threshold = float | Mapping[str, float] | None
"""One decision threshold for all classes, or one for each of some."""
type Precision = Literal["auto", "float32", "bfloat16"]
"""The number format of a network's products."""
type Encoding = Literal["u8", "s16le", "s24le", "s32le", "f32le"]
"""The format of bare PCM samples, by ffmpeg's name for it."""

type JsonObject = dict[str, Any]
"""A dictionary that `json.dumps` takes."""
type EventRow = Sequence[Any]
"""`(filename, onset, offset, label)`, optionally followed by a confidence."""
type EventsLike = PathLike | Events | DataFrame | Mapping[str, Sequence[Sequence[Any]]]
"""A label file or a folder of them, `Events`, a data frame, or `{recording: [(onset, offset, label), ...]}`."""
type ScoresLike = PathLike | Scores | Mapping[str, DataFrame]
"""A folder with a table per recording, an `.npz`, `Scores`, or a dictionary with a data frame per recording."""
type Predictions = ScoresLike | EventsLike | Sequence[EventsLike]
"""Frame scores, events, or a list with the detections at each of many thresholds."""
type DurationsLike = PathLike | DataFrame | Mapping[str, float]
"""A table of `filename` and `duration`, a folder of audio, or `{recording: seconds}`."""
type SpansLike = PathLike | DataFrame | Mapping[str, Sequence[Sequence[Any]]]
"""A table of `filename`, `onset`, `offset` and optionally a label, or `{recording: [(onset, offset), ...]}`."""
type GroupsLike = PathLike | DataFrame | Mapping[str, object]
"""A table with `filename` and a column of groups, or `{recording: group}`."""
type ParamsLike = PathLike | Params | Mapping[str, Any]
"""A file that `tune` wrote, a model's name or folder, `Params`, or the result of `Params.to_dict`."""
type SettingValues = Mapping[str, float | str | Sequence[float | str]]
"""One value or several for each named setting of a post-processing method."""
