"""A model that is ready to run, for audio in any form."""

from collections.abc import Sequence

from earmark.core.errors import some_of
from earmark.core.events import Events
from earmark.core.inputs import Audio, Names, Precision, Threshold
from earmark.core.scores import Scores
from earmark.detection.choices import members_of, task_for
from earmark.detection.live import Listener
from earmark.detection.pipeline import run
from earmark.detection.results import Outcomes
from earmark.detection.sources import sources_of
from earmark.models.model import Model
from earmark.postprocessing.params import Params


class Detector:
    """A model that is ready to run, or an ensemble, which is boxed as its first model is. `load` makes one.

    Examples
    --------
    >>> earmark.load("starter").classes[:2]
    ('chainsaw', 'clock_tick')
    """

    classes: tuple[str, ...]
    """The names of the sounds that it finds."""
    params: Params
    """Its post-processing and decision thresholds."""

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
        """Find sound events in recordings.

        Parameters
        ----------
        audio
            Files or folders, an array or tensor of samples, or a dictionary from names to either.
        sample_rate
            The rate of any samples in memory. Files state their own.
        threshold
            A decision threshold in place of each class's tuned one.
        all
            Give every candidate box, with `detected` set for those that passed the threshold.
        classes
            Keep only these classes.
        channel
            Use one channel, counted from 1, and not the mean of all.

        Returns
        -------
        Events
            The events of all recordings.

        Raises
        ------
        BadAudio
            If some recordings cannot be read, once all the others are done.

        Examples
        --------
        >>> earmark.load().detect("garden.wav", classes=["speech"])
        <Events: 2 in 1 recordings, classes speech>
        """
        task = task_for(self._first, classes, threshold, channel, candidates=all)
        return Outcomes(run(self._members, task, sources_of(audio, sample_rate))).joined_events()

    def scores(
        self, audio: Audio, *, sample_rate: int | None = None, classes: Names | None = None, channel: int | None = None
    ) -> Scores:
        """Give the frame scores that events are made from.

        Parameters
        ----------
        audio
            Files or folders, an array or tensor of samples, or a dictionary from names to either.
        sample_rate
            The rate of any samples in memory. Files state their own.
        classes
            Keep only these classes.
        channel
            Use one channel, counted from 1, and not the mean of all.

        Returns
        -------
        Scores
            The frame and clip scores of all recordings.

        Raises
        ------
        BadAudio
            If some recordings cannot be read, once all the others are done.

        Examples
        --------
        >>> earmark.load().scores(numpy.zeros(16_000), sample_rate=16_000).values.shape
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
        """Start to find sound events in live audio.

        Parameters
        ----------
        sample_rate
            The audio's rate.
        channels
            How many channels it has.
        threshold
            A decision threshold in place of each class's tuned one.
        classes
            Keep only these classes.
        channel
            Use one channel, counted from 1, and not the mean of all.

        Returns
        -------
        Listener
            An object that takes blocks of any size, and gives the events that each completes.

        Examples
        --------
        >>> listener = earmark.load().listen(sample_rate=48_000)
        >>> [*listener.push([0.0] * 4800), *listener.finish()]
        []
        """
        return Listener(self._members, task_for(self._first, classes, threshold, channel), sample_rate, channels)
