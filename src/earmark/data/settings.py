"""The tables of a recipe that say which data to read and how to augment it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from earmark.config.settings import Settings
from earmark.core.label_options import LabelOptions, LabelReading

_Paths = Annotated[tuple[Path, ...], BeforeValidator(lambda paths: [paths] if isinstance(paths, str | Path) else paths)]
_Names = str | tuple[str, ...]
Share = Annotated[float, Field(ge=0, le=1)]


class DataSource(Settings):
    """Audio with its labels, which may be strong, weak, partial or absent, in any mix."""

    audio: _Paths
    labels: _Paths = ()
    role: Literal["train", "validation", "test", "background"] = "train"
    """A background is audio in which none of the classes sounds."""
    labelled: str | None = None
    """What was reviewed: `all`, `until-last` (each recording up to its last label) or a table of spans."""
    tags_from_folders: bool = False
    """Whether the audio's folders are named after the classes that sound in it."""
    label_column: _Names | None = None
    default_label: str | None = None
    columns: dict[str, str] | _Names | None = None
    rename: dict[str, str] | _Names | None = None
    drop: _Names | None = None
    unsure: _Names | None = None
    point_length: float | None = None
    encoding: str | None = None

    @property
    def reading(self) -> LabelReading:
        return LabelReading(**{name: getattr(self, name) for name in LabelOptions.__optional_keys__})

    def below(self, root: Path) -> Self:
        """With relative paths taken from `root`."""
        paths = {key: tuple(root / path for path in getattr(self, key)) for key in ("audio", "labels")}
        spans = {} if self.labelled in (None, "all", "until-last") else {"labelled": str(root / str(self.labelled))}
        return self.model_copy(update=paths | spans)


class Augmentation(Settings):
    """In the order in which they act. Teacher and student share those before `interpolation`."""

    shift: float = Field(default=1000, ge=0)
    """The standard deviation of a roll in time, in spectrogram frames."""
    stretch: float = Field(default=0.1, ge=0, le=1)
    """The largest change of speed, in doublings."""
    blend: bool = False
    """Whether that blends neighbouring spectrogram frames. It smooths the noise, as no real recording is smoothed."""
    crop: float = Field(default=0.5, ge=0.1, le=1)
    """The share of each window that is used. For the same work, more and shorter excerpts teach more."""
    focus: Share = 0.7
    """The share of excerpts that are placed around an event. Unless it is 0, the others lie around reviewed audio."""
    mixup: float = Field(default=0, ge=0)
    """Both parameters of the Beta distribution of mixup's weight."""
    time_mask: Share = 0.15
    """The share of strongly labelled clips in which one stretch is silenced, as the padding of a short file is."""
    time_mask_length: tuple[Share, Share] = (0.05, 0.8)
    interpolation: Share = 0
    """The share of batches in which the student gets the unlabelled clips mixed, and the teacher gets them apart."""
    filter: Literal["steps", "lines"] = "lines"
    """FilterAugment's gain is constant within each of 2 to 4 bands, or runs straight between their edges."""
    filter_db: tuple[float, float] = (-6, 6)
    pitch: float = Field(default=0.05, ge=0, le=2)
    """The largest change of pitch, in octaves."""
    overlay: Share = 0
    """The share of clips that get another clip's sounds, and labels, on top of their own."""
    noise: Share = 0.3
    """The share of clips that get one of the batch's negatives mixed in."""
    noise_db: tuple[float, float] = (-30, -10)
    """Its level, relative to the clip's."""
    warp: Share = 0.5
    """The share of clips in which a fine-tuned encoder's spectrogram is stretched in frequency."""
