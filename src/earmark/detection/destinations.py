"""Where a run's results go. All is checked before the first recording, as the last may be a night away."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.detection.clock import check_start_times, clock_columns
from earmark.detection.sources import Source
from earmark.formats.events import FORMATS
from earmark.formats.events.writing import format_of, is_folder, write_events
from earmark.formats.folders import files_for
from earmark.formats.replacing import refuse_page_over, refuse_to_overwrite
from earmark.formats.scores.files import refuse_scores_over

STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Destinations:
    output: PathLike | None
    format: str | None
    clock_times: bool
    scores: PathLike | None
    report: PathLike | None

    @property
    def _table(self) -> PathLike | None:
        return None if self.output == STANDARD_OUTPUT else self.output

    @property
    def _paths(self) -> list[PathLike]:
        return [path for path in (self._table, self.scores, self.report) if path is not None]

    @property
    def journal_folder(self) -> Path | None:
        """Hidden, in or beside the first result on disk. Events that are only printed or returned need none."""
        for given in self._paths:
            path = Path(given)
            if path.is_dir():
                return path / ".earmark-progress"
            if path.is_file() or not path.exists():
                return path.resolve().with_name(f".{path.name}.earmark-progress")
        return None

    def check(self, sources: Mapping[str, Source]) -> None:
        if self.output is None and (self.format or self.clock_times):
            raise EarmarkError("format and clock_times are for events that are written: give output")
        if len({Path(path).resolve() for path in self._paths}) < len(self._paths):
            raise EarmarkError("the events, the scores and the report each need a name of their own")
        for path in self._paths:
            refuse_to_overwrite(path, sources.values())
        if self.scores is not None and Path(self.scores).suffix.lower() != ".npz":
            if not is_folder(self.scores):
                raise EarmarkError(f"{self.scores}: scores go to an .npz file, or to a folder")
            refuse_scores_over(self.scores, sources)
        if self.report is not None:
            refuse_page_over(self.report)
            if not all(isinstance(source, Path) for source in sources.values()):
                raise EarmarkError("a report plays the recordings, so they must be files")
        name = format_of(self._table, self.format)
        if self._table is not None and is_folder(self._table):
            files_for(sources, FORMATS[name].suffix)
        elif FORMATS[name].one_recording and len(sources) > 1:
            raise EarmarkError(f"one {name} file holds one recording, and there are {len(sources)}: write to a folder")
        if self.clock_times:
            if not FORMATS[name].is_table and name != "raven":
                raise EarmarkError(f"{name} has no place for clock times: write a table, or raven")
            check_start_times(sources)

    def deliver(self, events: Iterable[Events]) -> Events | None:
        """Write each recording's events as they come. Without an output, return them."""
        if self.output is None:
            return Events.join(list(events))
        write_events(events, self._table, format=self.format, extra=clock_columns if self.clock_times else None)
        return None
