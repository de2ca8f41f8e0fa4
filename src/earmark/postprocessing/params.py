"""A method's settings and decision thresholds for each class: all that it takes to turn scores into events."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, TypeGuard
from unicodedata import normalize

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.core.inputs import JsonObject, SettingValues, Threshold
from earmark.core.limits import MAX_CLASSES, check_count
from earmark.core.options import from_options
from earmark.core.scores import Scores
from earmark.core.tracks import FrameTracks, Track
from earmark.formats.replacing import SETTINGS, Output
from earmark.metrics.outputs import SystemOutput, class_thresholds
from earmark.postprocessing import UNTUNED_METHOD
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.methods.base import Setting
from earmark.postprocessing.offline import box_scores
from earmark.postprocessing.stream import Stream

FORMAT, VERSION = "earmark-params", 1


@dataclass(frozen=True)
class Params:
    """Class-wise settings of one method, and decision thresholds.

    Examples
    --------
    >>> scores = earmark.Scores.from_arrays([[[0.0], [0.9], [0.9], [0.0]]], classes=["dog"], frame_length=0.5)
    >>> [event[1:4] for event in earmark.Params.default(["dog"]).boxes(scores).decided()]
    [(0.5, 1.5, 'dog')]
    """

    method: str
    classes: tuple[str, ...]
    settings: tuple[Setting, ...]
    thresholds: tuple[float, ...]
    clip_mask: bool = False
    """Whether a class counts only where its clip score passes the threshold too."""

    @classmethod
    def default(
        cls,
        classes: Sequence[str],
        *,
        method: str = UNTUNED_METHOD,
        settings: SettingValues | None = None,
        clip_mask: bool = False,
    ) -> Self:
        """Make untuned settings, with a threshold of 0.5.

        Parameters
        ----------
        classes
            The class names.
        method
            The post-processing method.
        settings
            Changes to its settings: one value each, or a list with one per class.
        clip_mask
            Count a class only where its clip score passes the threshold too.

        Returns
        -------
        Params
            The settings.

        Examples
        --------
        >>> earmark.Params.default(["cat", "dog"], method="median", settings={"frames": [13, 5]}).settings[1].frames
        5
        """
        kind, columns = setting_type(method), {}
        for name, given in (settings or {}).items():
            values = np.atleast_1d(given).tolist()
            if len(values) not in (1, len(classes)):
                raise EarmarkError(f"{name} has {len(values)} values for {len(classes)} classes")
            columns[name] = values * (len(classes) // len(values))
        chosen = tuple(
            from_options(kind, {name: values[label] for name, values in columns.items()}, method)
            for label in range(len(classes))
        )
        return cls(method, tuple(classes), chosen, (0.5,) * len(classes), clip_mask)

    @classmethod
    def from_dict(cls, stored: object) -> Self:
        """Check and read settings from a dictionary.

        Parameters
        ----------
        stored
            What `to_dict` gave.

        Returns
        -------
        Params
            The settings.

        Examples
        --------
        >>> earmark.Params.from_dict(earmark.Params.default(["dog"]).to_dict()).classes
        ('dog',)
        """
        if not isinstance(stored, Mapping) or stored.get("format") != FORMAT:
            raise EarmarkError("these are not post-processing settings that Earmark wrote")
        if not isinstance(version := stored.get("version"), int | float) or not version >= 1:
            raise EarmarkError("the settings need a number from 1 as their version")
        if version > VERSION:
            raise EarmarkError(f"the settings have version {version}: reading them needs a newer Earmark")
        kind, classes = setting_type(stored.get("method")), stored.get("classes")
        if not isinstance(classes, Mapping) or not classes:
            raise EarmarkError("the settings list no classes")
        check_count(len(classes), MAX_CLASSES, "classes", "the settings")
        if not isinstance(stored.get("clip_mask", False), bool):
            raise EarmarkError("clip_mask must be true or false")
        settings, thresholds = [], []
        for name, entry in classes.items():
            options = dict(entry) if isinstance(entry, Mapping) else {}
            threshold = options.pop("threshold", None)
            if not _is_finite(threshold):
                raise EarmarkError(f"class {name} needs a number as its threshold")
            settings.append(from_options(kind, options, f"class {name}"))
            thresholds.append(float(threshold))
        return cls(stored["method"], tuple(classes), tuple(settings), tuple(thresholds), stored.get("clip_mask", False))

    def to_dict(self) -> JsonObject:
        """Give the settings as plain, versioned JSON.

        Returns
        -------
        JsonObject
            What a settings file holds.

        Examples
        --------
        >>> earmark.Params.default(["dog"]).to_dict()["classes"]["dog"]["threshold"]
        0.5
        """
        rows = zip(self.classes, self.settings, self.thresholds, strict=True)
        classes = {name: {**setting.to_dict(), "threshold": threshold} for name, setting, threshold in rows}
        header = {"format": FORMAT, "version": VERSION, "method": self.method, "clip_mask": self.clip_mask}
        return {**header, "classes": classes}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a settings file.

        Parameters
        ----------
        path
            The JSON file to write.
        overwrite
            Replace any other file than unchanged settings that Earmark wrote.

        Examples
        --------
        >>> earmark.Params.default(["dog"]).save("untuned.json")
        """
        with Output(path, SETTINGS, overwrite).file() as draft:
            draft.write_text(json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Choose classes.

        Parameters
        ----------
        classes
            Their names.

        Returns
        -------
        Params
            The settings of those classes, in that order.

        Examples
        --------
        >>> earmark.read_params("params.json").with_classes(["dog"]).classes
        ('dog',)
        """
        position = {
            spelling: index for index, name in enumerate(self.classes) for spelling in (name, normalize("NFC", name))
        }
        if unknown := [name for name in classes if name not in position]:
            raise EarmarkError(f"there are no settings for {some_of(unknown)}, only for {some_of(self.classes, 20)}")
        return replace(
            self,
            classes=tuple(classes),
            settings=tuple(self.settings[position[name]] for name in classes),
            thresholds=tuple(self.thresholds[position[name]] for name in classes),
        )

    def boxes(self, scores: Scores, *, threshold: Threshold = None) -> Events:
        """Turn frame scores into boxes.

        Parameters
        ----------
        scores
            Frame scores of these classes, or of some of them.
        threshold
            A decision threshold in place of the stored ones.

        Returns
        -------
        Events
            Every candidate box, with `detected` set. The median method has no fixed candidates, so it gives the events
            at the threshold, without `detected`.

        Examples
        --------
        >>> events = earmark.read_params("params.json").boxes(scores).decided()
        """
        settings, thresholds = self.with_classes(scores.classes)._boxing(threshold, scores.values)
        return box_scores(FrameTracks(scores, clip_mask=self.clip_mask), settings, thresholds)

    def stream(self, recording: str, threshold: Threshold = None) -> Stream:
        """Start to box one recording whose scores arrive bit by bit, in the order of `classes`.

        Parameters
        ----------
        recording
            Its name.
        threshold
            A decision threshold in place of the stored ones.

        Returns
        -------
        Stream
            An object that takes frames, and gives the boxes that they complete.

        Examples
        --------
        >>> stream = earmark.Params.default(["dog"]).stream("yard.wav")
        >>> [event.onset for event in stream.push([[0.0], [0.9], [0.0], [0.0]], [0, 1, 2, 3, 4]).decided()]
        [1.0]
        """
        settings, thresholds = self._boxing(threshold)
        boxer = settings[0].boxer(settings, np.arange(len(settings)))
        return Stream(boxer, recording, self.classes, thresholds, self.clip_mask)

    def output(self, scores: Scores, *, threshold: Threshold = None) -> SystemOutput:
        """Post-process scores for the metrics, as `evaluate` does with its `params`.

        Parameters
        ----------
        scores
            Frame scores of these classes, or of some of them.
        threshold
            A decision threshold in place of the stored ones.

        Returns
        -------
        SystemOutput
            Each class's boxes, or for the median method its filtered frames, which serve every threshold.

        Examples
        --------
        >>> earmark.read_params("params.json").output(scores).kind
        'candidates'
        """
        params, frames = self.with_classes(scores.classes), FrameTracks(scores, clip_mask=self.clip_mask)
        thresholds = class_thresholds(threshold, scores.classes, params.thresholds, among=scores.values)

        def track(label: int) -> Track:
            setting = params.settings[label]
            return setting.decide(setting.track(frames[label], scores.bounds), thresholds[label])

        kind: Any = "candidates" if params.settings[0].has_candidates else "scores"
        return SystemOutput(kind, scores.recordings, scores.classes, scores.ends, track, frames.memory_each)

    def _boxing(self, threshold: Threshold, among: Floats | None = None) -> tuple[Sequence[Setting], Floats | None]:
        """The settings that make boxes, and the thresholds that are left to apply to those."""
        thresholds = class_thresholds(threshold, self.classes, self.thresholds, among)
        settings = [setting.at(value) for setting, value in zip(self.settings, thresholds.tolist(), strict=True)]
        return settings, thresholds if setting_type(self.method).has_candidates else None


def _is_finite(value: Any) -> TypeGuard[float]:
    largest: Any = sys.float_info.max  # JSON's whole numbers can be too large for a float
    return isinstance(value, Real) and not isinstance(value, bool) and bool(abs(value) <= largest)
