"""What to train on and how, as a TOML file states it. The defaults are the recipe for a user's own labels."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from earmark.config import presets
from earmark.config.architecture import BUILT_IN_ENCODERS, Architecture
from earmark.config.settings import Settings
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.core.inputs import Paths
from earmark.data.settings import Augmentation, DataSource, Share
from earmark.formats.text import read_text
from earmark.metrics.names import measure_named
from earmark.models import yamnet
from earmark.postprocessing.methods import setting_type

_Count = Annotated[int, Field(ge=0)]
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
_LENGTHS = ("steps", "epochs", "minutes")


class Training(Settings):
    steps: int | None = Field(default=2000, ge=1)
    epochs: int | None = Field(default=None, ge=1)
    """In place of `steps`. An epoch ends when the first kind of clip runs out."""
    minutes: float | None = Field(default=None, gt=0)
    """In place of both: the time for the whole run."""
    seed: _Count = 0
    batch: tuple[_Count, _Count, _Count] = (12, 4, 4)
    """Strongly labelled, weakly labelled and unlabelled clips, over all processes together."""
    negatives: _Count = 2
    """Clips more in each batch, in which no class sounds: generated ones, and the user's backgrounds."""
    balance: bool = True
    """Draw windows with rare classes more often, and those without events less."""
    head_start: bool = True
    """Start each gate as a SiLU, the scores near 0.1, and fusion as the CRNN alone, on standardised vectors."""
    optimiser: Literal["adam", "muon"] = "muon"
    """Muon takes the hidden weight matrices, and leaves the rest to Adam."""
    learning_rate: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    ramp: Share = 0.03
    """The share of the run over which the learning rate rises."""
    decay: bool = True
    """Whether it then falls along a cosine."""
    final_rate: Share = 0
    """The share of the learning rate that it falls to."""
    frame_labels: Literal["touch", "share"] = "share"
    """A frame's target is 1 when an event touches it, or the share of it that events cover."""
    gap: float = Field(default=1.5, ge=0)
    """Frames by which the targets part two events of a class that follow closely. Long events get more."""
    absent_frames: bool = True
    """Whether a class that a weak label leaves out is a negative in each frame too."""
    weak_weight: float = Field(default=0.1, ge=0)
    consistency_weight: float = Field(default=1, ge=0)
    consistency_ramp: Share = 0.8
    self_training_weight: float = Field(default=1, ge=0)
    """What takes the place of consistency for the field network: the loss on events that its teacher finds."""
    teacher_decay: Share = 0.99
    refit_norms: bool = True
    """Estimate batch norm's statistics from many batches before validating, not from the last one."""
    validations: int = Field(default=3, ge=1)
    """How often student and teacher are measured, at even intervals. The best of them all is kept."""
    metric: Literal["iou_average_precision", "psds1"] = "iou_average_precision"
    """What they are measured by."""
    all_labels: float = Field(default=0.3, ge=0, lt=1)
    """The last share of the run, after all validations, in which the recordings that were held out teach too."""
    checkpoint_seconds: float = Field(default=60, ge=0)
    unlabelled_gb: float = Field(default=4, gt=0)
    """The disk space that the features of unlabelled audio may take."""

    @property
    def most_negatives(self) -> int:
        """Windows that are worth making or caching, since the run can draw each a few times."""
        steps = self.minutes * 1000 if self.minutes else self.steps or 10_000
        return min(int(steps * self.negatives / 4) + 1, 10_000)

    @model_validator(mode="before")
    @classmethod
    def _one_length(cls, values: Any) -> Any:
        given = [name for name in _LENGTHS if values.get(name) is not None] if isinstance(values, Mapping) else []
        if len(given) > 1:
            raise ValueError(f"a run has one length, so give only one of {' and '.join(given)}")
        return dict.fromkeys(_LENGTHS) | dict(values) if given else values


class FineTuning(Settings):
    """The second stage, in which encoders learn too. The rates are those of ATST-SED (Shao et al. 2024)."""

    encoders: _Names = ()
    """Those that learn, by their names in the model. By default, all."""
    learning_rate: float = Field(default=2e-4, gt=0)
    """Of an encoder's top layer. The GRU, the fusion and the heads take `training.learning_rate`."""
    layer_decay: float = Field(default=0.5, gt=0, le=1)
    """The factor from each layer's rate to that of the one below."""
    convolution_rate: float = Field(default=2e-4, gt=0)
    """The learning rate of the CRNN's convolutions."""


class Boxing(Settings):
    method: str | None = None
    """What is tuned and stored in the model. By default, what `earmark tune` would choose."""
    metric: str = "iou_f1"
    """What it is tuned for."""
    median_frames: dict[str, int] = Field(default_factory=dict)
    """The class-wise median filter for the test figures. Without it, lengths are tuned on validation data."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method is not None:
            setting_type(self.method)
        measure_named(self.metric)
        return self


class Recipe(Settings):
    version: ClassVar[int] = 2
    """Of the checkpoints whose runs have these defaults."""

    preset: str | None = None
    """By default, `field`."""
    adapt: bool = True
    """Let the labelled events decide the sample rate, mel range and frame length."""
    front_end: dict[str, Any] = Field(default_factory=dict)
    network: dict[str, Any] = Field(default_factory=dict)
    """Changes to the preset."""
    encoders: _Names = ()
    """To fuse with the CRNN: names, a classifier's folder, checkpoint files, or Hugging Face names or folders."""
    fine_tuning: FineTuning | None = None
    """Without this table, encoders stay frozen."""
    data: dict[str, DataSource] = Field(default_factory=dict)
    training: Training = Training()
    augmentation: Augmentation = Augmentation()
    boxing: Boxing = Boxing()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.preset is not None:
            self.architecture(presets.preset(self.preset))
        return self

    def default_preset(self, device_type: str) -> str:
        return "field"

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """With these values for whatever the user has not set."""
        return self.parse(_merged(defaults, self.model_dump(exclude_unset=True)), "the settings")

    def architecture(self, base: Architecture) -> Architecture:
        changes = {"front_end": self.front_end, "network": self.network}
        return Architecture.parse(
            _merged(base.model_dump(), {key: table for key, table in changes.items() if table}), ""
        )


# The classes above hold the defaults for a fresh CRNN. These take their place for other starting points.
LINEAR_HEAD_DEFAULTS: dict[str, Any] = {
    "training": {
        "steps": 1000,
        "batch": (16, 8, 0),
        "optimiser": "adam",
        "learning_rate": 2e-3,
        "weak_weight": 0.5,
        "consistency_weight": 0,
    },
    # It scores each frame by itself, so moving frames about teaches it nothing.
    "augmentation": {"shift": 0, "stretch": 0, "crop": 1, "time_mask": 0, "overlay": 0},
}
PROBE_DEFAULTS: dict[str, Any] = {"training": {"steps": 60, "learning_rate": 0.02, "validations": 1}}
"""Its regression is fitted beforehand, which leaves only how far to trust it."""
CUSTOM_DEFAULTS: dict[str, Any] = {"training": {"optimiser": "adam", "learning_rate": 3e-3}}
"""Muon would have to know which layers are hidden ones."""
PRETRAINED_CRNN_DEFAULTS: dict[str, Any] = {"training": {"learning_rate": 3e-3}}
FEW_LABELS = 100
"""With fewer events and tags in all, the field network leans more on augmentation and on unlabelled audio."""
FEW_LABELS_DEFAULTS: dict[str, Any] = {
    "training": {"batch": (6, 4, 6), "self_training_weight": 3, "teacher_decay": 0.98},
    "augmentation": {"stretch": 0.2, "filter_db": (-12, 12), "pitch": 0.25, "noise": 0.5, "noise_db": (-20, 0)},
}
MANY_LABELS_DEFAULTS: dict[str, Any] = {"training": {"batch": (12, 4, 0)}}
FINE_TUNING_DEFAULTS: dict[str, Any] = {
    "training": {"optimiser": "adam", "learning_rate": 2e-3, "final_rate": 0.1},
    "augmentation": {"crop": 1},  # an encoder reads the whole window anyway
}


def recipe_for(
    path: PathLike | None,
    *,
    source_options: Mapping[str, Any],
    backgrounds: Paths | None = None,
    root: PathLike | None = None,
    preset: str | None = None,
    minutes: float | None = None,
    encoders: Sequence[PathLike] = (),
    fine_tune: bool = False,
    changes: Sequence[str] = (),
) -> Recipe:
    """A file's recipe, or the default one, with a command's options.

    `source_options` are the fields of one more `DataSource`. The file's paths start from `root`, by default the file's
    folder. `changes` are such as `training.steps=100`.
    """
    settings = _read_extending(Path(path), ()) if path else {}
    for change in changes:
        settings = _merged(settings, _parse_change(change))
    if preset is not None:
        settings["preset"] = preset
    if minutes is not None:
        settings = _merged(settings, {"training": {"minutes": minutes}})
    if fine_tune:
        settings.setdefault("fine_tuning", {})
    recipe, root = Recipe.parse(settings, path or "the settings"), Path(root or Path(path or "").parent)
    sources = {name: source.below(root) for name, source in recipe.data.items()}
    encoders = encoders or [root / name if _is_path(name, root) else name for name in recipe.encoders]
    given = {
        key: str(value) if key == "labelled" else value
        for key, value in source_options.items()
        if value is not None and value is not False
    }
    if given.keys() & {"audio", "labels"}:
        if "audio" not in given or not given.keys() & {"labels", "tags_from_folders"}:
            raise EarmarkError(
                "--audio and --labels go together."
                " If the audio's folders are named after classes, pass --tags-from-folders"
            )
        sources["--audio"] = DataSource.parse(given, "the options")
    else:
        sources = {
            name: DataSource.parse(source.model_dump() | given, "the options") for name, source in sources.items()
        }
    if backgrounds:
        sources["--backgrounds"] = DataSource.parse({"audio": backgrounds, "role": "background"}, "the options")
    if not any(source.role == "train" for source in sources.values()):
        raise EarmarkError("there is no data: give --audio and --labels, or a recipe that names some")
    return recipe.model_copy(update={"data": sources, "encoders": tuple(map(str, encoders))})


def _is_path(encoder: str, root: Path) -> bool:
    is_checkpoint = Path(encoder).suffix in (".pt", ".pth", ".ckpt")
    return is_checkpoint or (encoder not in (*BUILT_IN_ENCODERS, yamnet.NAME) and (root / encoder).exists())


def _read_extending(path: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in descendants:
        raise EarmarkError(f"{path} extends itself")
    if not path.is_file():
        raise EarmarkError(f"{path}: there is no such recipe")
    text = read_text(path)
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise EarmarkError(f"{path}: {error}") from error
    if (parent := settings.pop("extends", None)) is None:
        return settings
    return _merged(_read_extending(path.parent / str(parent), (*descendants, path.resolve())), settings)


def _parse_change(change: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in change.partition("="))
    if not key or not equals:
        raise EarmarkError(f"{change!r} is not a change such as training.steps=1000")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):  # the shell has taken a string's quotes
        value = text
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(earlier := merged.get(key, {}), Mapping):
            if key == "training" and value.keys() & _LENGTHS:  # the later length replaces the earlier
                earlier = {name: setting for name, setting in earlier.items() if name not in _LENGTHS}
            merged[key] = _merged(earlier, value)
        else:
            merged[key] = value
    return merged
