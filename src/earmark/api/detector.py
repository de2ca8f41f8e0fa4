"""`load`, and the detector that it returns."""

from collections.abc import Sequence

from earmark.core.errors import some_of
from earmark.core.events import Events
from earmark.core.inputs import Audio, Models, Names, Precision, Threshold
from earmark.core.scores import Scores
from earmark.detection.choices import members_of, read_models, task_for
from earmark.detection.live import Listener
from earmark.detection.pipeline import run
from earmark.detection.results import Outcomes
from earmark.detection.sources import sources_of
from earmark.models.model import Model


class Detector:
    """A model that is ready to run, or an ensemble, which takes the post-processing of its first model.

    `audio` is a file or folder, a list of them, an array or tensor with its `sample_rate`, or a dictionary from names
    to files or arrays. Channels are averaged unless `channel` chooses one, from 1. `classes` keeps only those named.
    Bad files raise `BadAudio` after the rest are done, and its `result` holds those.
    """

    def __init__(self, models: Sequence[Model], *, device: str = "auto", precision: Precision = "auto") -> None:
        self._first, self._members = models[0], members_of(models, device, precision)
        self.classes, self.params = self._first.classes, self._first.params

    def __repr__(self) -> str:
        return f"<Detector: {some_of(self.classes, 20)}>"

    def detect(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        threshold: Threshold = None,
        all: bool = False,
        classes: Names | None = None,
        channel: int | None = None,
    ) -> Events:
        """The events above each class's tuned threshold or above `threshold`, or with `all` every candidate.

        >>> load().detect("garden.wav", classes=["speech"])
        <Events: 2 in 1 recordings, classes speech>
        """
        task = task_for(self._first, classes, threshold, channel, candidates=all)
        return Outcomes(run(self._members, task, sources_of(audio, sample_rate))).joined_events()

    def scores(
        self, audio: Audio, *, sample_rate: int | None = None, classes: Names | None = None, channel: int | None = None
    ) -> Scores:
        """The frame scores that events are made from.

        >>> load().scores(numpy.zeros(16_000), sample_rate=16_000).values.shape
        (16, 11)
        """
        task = task_for(self._first, classes, None, channel, scores=True)
        return Outcomes(run(self._members, task, sources_of(audio, sample_rate))).joined_scores()

    def listen(
        self,
        *,
        sample_rate: int,
        channels: int = 1,
        threshold: Threshold = None,
        classes: Names | None = None,
        channel: int | None = None,
    ) -> Listener:
        """An object that takes live audio in blocks of any size, and gives the events that each completes.

        >>> listener = load().listen(sample_rate=48_000)
        >>> [*listener.push([0.0] * 4800), *listener.finish()]
        []
        """
        return Listener(self._members, task_for(self._first, classes, threshold, channel), sample_rate, channels)


def load(model: Models = "starter", *, device: str = "auto", precision: Precision = "auto") -> Detector:
    """A detector from a model's name or folder. Several models with the same classes are averaged.

    >>> events = load("starter").detect("garden.wav")
    """
    return Detector(read_models(model), device=device, precision=precision)
