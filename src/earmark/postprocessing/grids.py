"""Each method's search for one class's settings. It serves the whole set and every fold in one pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.errors import EarmarkError, some_of
from earmark.core.options import from_options
from earmark.core.tracks import Track
from earmark.metrics.criteria import Case
from earmark.metrics.names import MEDIAN_LENGTHS
from earmark.postprocessing.methods.auto.boxer import Auto
from earmark.postprocessing.methods.base import Setting
from earmark.postprocessing.methods.csebb import STEP_RANGE, CSebb, check_range
from earmark.postprocessing.methods.hsebb import HSebb, clear_of
from earmark.postprocessing.methods.tsebb import Median, TSebb

Grid = Mapping[str, Sequence[Any]]

_TWENTIETHS = tuple(step / 20 for step in range(1, 20))
_CHANGE: Grid = {"step": (0.32, 0.48, 0.64), "merge_abs": (0.15, 0.2, 0.3), "merge_rel": (1.5, 2.0, 3.0)}
_FILTER: Grid = {"length": MEDIAN_LENGTHS, "frames": ()}
_EXTENT: Grid = {**_FILTER, "extent": _TWENTIETHS}
_USUAL_FRAMES = 0.016, 0.128
"""The frame lengths that the steps of `auto` suit. For others they shrink or grow in proportion."""
_TIE = 1e-12


class Trial(NamedTuple):
    setting: Setting
    track: Track


@dataclass(frozen=True)
class Study:
    """One class's frames, and the means to judge what a setting makes of them."""

    frames: Case
    """Its truth has a sample for the whole set, then one for each fold's training part."""
    bounds: Ints
    grid: Grid
    merit: Callable[[Case], Floats]
    """Per sample. Higher is better, and NaN means that the sample has no true event."""

    def best(self, trials: Iterable[Trial]) -> list[Trial]:
        """Per sample, the first of the best trials."""
        winners: list[Trial] = []
        record = np.full(len(self.frames.truth.weights), -np.inf)
        for trial in trials:
            merit = self.merit(self.frames.with_track(trial.track))
            winners = winners or [trial] * len(record)
            for sample in np.flatnonzero(merit > record + _TIE):
                winners[sample], record[sample] = trial, merit[sample]
        return winners

    def everywhere(self) -> Ints:
        """The choice that gives every recording a boxer's first setting."""
        return np.zeros(len(self.bounds) - 1, np.int64)


def _search_csebb(study: Study) -> list[Trial]:
    def trials() -> Iterator[Trial]:
        check_range(study.frames.track)
        for step in study.grid["step"]:
            tentative = CSebb.boxer([CSebb(step)], study.everywhere()).tentative(study.frames.track, study.bounds, True)
            for key in ("merge_abs", "merge_rel"):
                for setting in (CSebb(step, **{key: value}) for value in study.grid[key]):
                    yield Trial(setting, CSebb.boxer([setting], study.everywhere()).merge(tentative, True))

    return study.best(trials())


def _search_median(study: Study) -> list[Trial]:
    settings = (Median(**length) for length in _lengths(study.grid))
    return study.best(Trial(setting, setting.track(study.frames.track, study.bounds)) for setting in settings)


def _search_tsebb(study: Study) -> list[Trial]:
    frames = study.frames.track

    def trials() -> Iterator[Trial]:
        starts = frames.onsets[study.bounds[:-1]]
        for length in _lengths(study.grid):
            filtered = TSebb.boxer([TSebb(**length)], study.everywhere()).filter(frames, study.bounds, True)
            for setting in (TSebb(**length, extent=extent) for extent in study.grid["extent"]):
                yield Trial(setting, TSebb.boxer([setting], study.everywhere()).runs(*filtered, starts, True))

    return study.best(trials())


def _search_hsebb(study: Study) -> list[Trial]:
    """As in the paper, the two parts keep the settings that are best for each alone."""

    def trials(by_threshold: Trial, by_change: Trial) -> Iterator[Trial]:
        for hybrid in study.grid["hybrid"]:
            confident = by_threshold.track.where(by_threshold.track.values > hybrid)
            setting = HSebb(**asdict(by_threshold.setting), **asdict(by_change.setting), hybrid=hybrid)
            yield Trial(setting, Track.join([confident, clear_of(by_change.track, confident)]))

    searched: dict[tuple[Setting, Setting], list[Trial]] = {}
    winners = []
    for sample, (first, second) in enumerate(zip(_search_tsebb(study), _search_csebb(study), strict=True)):
        if (key := (first.setting, second.setting)) not in searched:
            searched[key] = study.best(trials(first, second))
        winners.append(searched[key][sample])
    return winners


def _search_auto(study: Study) -> list[Trial]:
    """The cSEBBs for a class that `learning` has too little to go by."""
    trials = _search_csebb(replace(study, grid={**_CHANGE, **study.grid}))
    return [Trial(Auto(**asdict(setting)), track) for setting, track in trials]


class Search(NamedTuple):
    run: Callable[[Study], list[Trial]]
    """Gives a trial per sample, chosen with that sample's labels alone. Its track covers every recording."""
    grid: Grid
    """The paper's, for its methods."""


SEARCHES = {
    "median": Search(_search_median, _FILTER),
    "tsebb": Search(_search_tsebb, _EXTENT),
    "csebb": Search(_search_csebb, _CHANGE),
    "hsebb": Search(_search_hsebb, {**_EXTENT, **_CHANGE, "hybrid": _TWENTIETHS}),
    "auto": Search(_search_auto, {"step": (0.16, 0.32, 0.64, 1.28, 2.56)}),
}
_ALTERNATIVES = (("length", "frames"), ("merge_abs", "merge_rel"))


def grid_for(method: str, kind: type[Setting], given: Mapping[str, Any] | None, frame_length: float) -> Grid:
    """A method's grid with the given values, ascending, in place of its own. `frames` replaces `length`."""
    grid = dict(SEARCHES[method].grid)
    if kind is Auto:
        stretch = frame_length / float(np.clip(frame_length, *_USUAL_FRAMES))
        grid["step"] = [float(np.clip(round(step * stretch, 6), *STEP_RANGE)) for step in grid["step"]]
    if unknown := [key for key in given or {} if key not in grid]:
        raise EarmarkError(f"{method} has no grid for {some_of(unknown)}, only for {some_of(grid, 10)}")
    if given and "frames" in given:
        grid["length"] = ()
    for key, values in (given or {}).items():
        checked = (from_options(kind, {key: value}, "the grid") for value in np.atleast_1d(values).tolist())
        grid[key] = sorted({getattr(setting, key) for setting in checked})
    for key in grid:
        if not any(grid[other] for other in next((pair for pair in _ALTERNATIVES if key in pair), (key,))):
            raise EarmarkError(f"the grid has no values for {key}")
    return grid


def _lengths(grid: Grid) -> list[dict[str, Any]]:
    return [{key: value} for key in ("length", "frames") for value in grid[key]]
