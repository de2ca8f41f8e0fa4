"""Where a run's results go. All is checked before the first recording, as the last may be a night away."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike, hidden_beside, is_stream
from earmark.core.locks import held
from earmark.detection.clock import clock_columns, clocks_of, known_clocks
from earmark.detection.effort import Effort, Recorded, keep_effort
from earmark.detection.sources import Source
from earmark.formats.events import FORMATS
from earmark.formats.events.writing import check_output, format_of, is_folder, write_to
from earmark.formats.folders import files_for
from earmark.formats.replacing import Output
from earmark.formats.scores.files import is_npz

STANDARD_OUTPUT = "-"
_JOURNAL = ".earmark-progress"


class Destinations:
    def __init__(
        self,
        sources: Mapping[str, Source],
        output: PathLike | None,
        scores: PathLike | None,
        report: PathLike | None,
        *,
        format: str | None,
        clock_times: bool,
        overwrite: bool,
    ) -> None:
        if output is None and (format or clock_times):
            raise EarmarkError("format and clock_times are for events that are written: give output")
        if scores is not None and not is_npz(scores) and not is_folder(scores):
            raise EarmarkError(f"{scores}: scores go to an .npz file, or to a folder")
        if report is not None and not all(isinstance(source, Path) for source in sources.values()):
            raise EarmarkError("a report plays the recordings, so they must be files")
        paths = {"events": None if output == STANDARD_OUTPUT else output, "scores": scores, "page": report}
        self.table, self.scores, self.page = (
            None if path is None else Output(path, f"detect {kind}", overwrite, sources.values())
            for kind, path in paths.items()
        )
        self._outputs = list(filter(None, (self.table, self.scores, self.page)))
        if len({Path(each.path).resolve() for each in self._outputs}) < len(self._outputs):
            raise EarmarkError("the events, the scores and the report each need a name of their own")
        self._sources, self._returns, self._format = sources, output is None, format_of(paths["events"], format)
        if FORMATS[self._format].one_recording and len(sources) > 1 and not self._is_folder(self.table):
            raise EarmarkError(
                f"one {self._format} file holds one recording, and there are {len(sources)}: write to a folder"
            )
        if clock_times and not FORMATS[self._format].is_table and self._format != "raven":
            raise EarmarkError(f"{self._format} has no place for clock times: write a table, or raven")
        self._clocks = clocks_of(sources) if clock_times else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs away, and stop if a file is in the way."""
        with ExitStack() as stack:
            for output in self._outputs:
                stack.enter_context(held(output.path, is_folder=self._is_folder(output)))
            if self.table:
                check_output(self.table, self._sources, self._format)
            if self.scores:
                self.scores.check(files_for(self._sources, ".tsv") if self._is_folder(self.scores) else None)
            if self.page:
                self.page.check()
            yield

    @property
    def journal_folder(self) -> Path | None:
        """Hidden, in or beside the first result on disk. Events that are only printed or returned need none."""
        for output in self._outputs:
            if not is_stream(path := Path(output.path)):
                return path / _JOURNAL if self._is_folder(output) else hidden_beside(path, _JOURNAL)
        return None

    def deliver(
        self, events: Iterable[Events], bands: Mapping[str, tuple[float, float]], channel: int | None
    ) -> Events | None:
        """Write each recording's events as they come, and then the effort. Without an output, return them."""
        if self._returns:
            return Events.join(list(events))
        if self._format == "raven":
            events = (_placed(part, bands, channel or 1) for part in events)
        durations: dict[str, float] = {}
        classes: dict[str, None] = {}

        def noted(part: Events) -> Events:
            assert part.durations is not None
            durations.update(zip(part.recordings, part.durations.tolist(), strict=True))
            classes.update(dict.fromkeys(part.classes))
            return part

        extra = partial(clock_columns, self._clocks) if self._clocks else None
        write_to(self.table, map(noted, events), self._format, extra)
        if self.table and not is_stream(Path(self.table.path)):
            clocks = self._clocks or known_clocks(self._sources)
            recordings = {name: Recorded.of(duration, clocks.get(name)) for name, duration in durations.items()}
            keep_effort(Effort(recordings, tuple(classes)), self.table.path)
        return None

    def _is_folder(self, output: Output | None) -> bool:
        return output is not None and output is not self.page and is_folder(output.path)


def _placed(events: Events, bands: Mapping[str, tuple[float, float]], channel: int) -> Events:
    """Raven draws a box around a selection's frequencies, on its channel."""
    low_hz, high_hz = np.array([bands.get(name, (np.nan, np.nan)) for name in events.classes])[events.labels].T
    return replace(events, low_hz=low_hz, high_hz=high_hz, channels=np.full(len(events), float(channel)))
