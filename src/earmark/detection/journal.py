"""Finished recordings on disk, so that a run that was stopped can go on."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from earmark.core.arrays import Floats, bounds_of
from earmark.core.events import Events
from earmark.core.files import atomic, sampled_hash
from earmark.core.scores import Scores
from earmark.detection.recording import Result, Task
from earmark.detection.sources import Source
from earmark.models.model import Model

VERSION = 2
_PARTS = {"summary": "f8", "events": "f8", "values": "f4", "edges": "f8", "clip_scores": "f4"}
"""The summary is the recording's duration, and the number of columns of its events."""


def fingerprint(models: Sequence[Model], *settings: object) -> str:
    """Changes with anything that could change a result."""
    digest = hashlib.sha256(repr((VERSION, settings)).encode())
    for model in models:
        digest.update(repr((model.classes, model.network.architecture)).encode())
        for tensor in model.network.state_dict().values():
            digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()


class Journal:
    """A file per finished recording, named by a hash of the settings and of the audio file's date and contents.

    So a result is never taken for that of other settings or of another card's file. A file has the sizes in bytes
    of `_PARTS`, and then those parts.
    """

    def __init__(self, folder: Path, settings: str, task: Task, sources: Mapping[str, Source]) -> None:
        self.folder, self._settings, self._task, self._sources = folder, settings, task, sources
        self._dates = {name: _date_of(source) for name, source in sources.items()}  # before any is read
        self._entries = {name: self._entry(name) for name in sources} if folder.exists() else {}
        self.finished = set(filter(self._holds, self._entries))

    def add(self, result: Result) -> None:
        events, scores, name = result.events, result.scores, result.events.recordings[0]
        self._entries[name] = self._entry(name, lasting=result.fault is None)
        assert events.durations is not None
        columns = [events.onsets, events.offsets, events.labels, events.confidences, events.detected]
        present = [column for column in columns if column is not None]
        arrays: list[Any] = [[events.durations[0], len(present)], np.concatenate(present)]
        arrays += [scores.values, scores.edges, scores.clip_scores] if scores else [[]] * 3
        parts = [np.ascontiguousarray(*typed) for typed in zip(arrays, _PARTS.values(), strict=True)]
        with atomic(self._entries[name]) as draft, draft.open("wb") as file:
            file.writelines(part.data for part in [np.array([part.nbytes for part in parts], "i8"), *parts])
        self.finished.add(name)

    def events(self) -> Iterator[Events]:
        """Each finished recording's events, in the order of the sources."""
        for name in self._names():
            summary, cells = self._arrays(name, 2)
            columns = cells.reshape(int(summary[1]), -1)
            yield Events(
                onsets=columns[0],
                offsets=columns[1],
                labels=columns[2].astype(np.int64),
                bounds=np.array([0, columns.shape[1]]),
                recordings=(name,),
                classes=self._task.params.classes,
                confidences=columns[3],
                detected=columns[4] == 1 if len(columns) > 4 else None,
                durations=summary[:1],
            )

    def scores(self) -> Scores:
        """The scores of all finished recordings, mapped from disk rather than held in memory."""
        names, classes, summaries = self._names(), self._task.params.classes, []
        values_file, edges_file = self.folder / "values", self.folder / "edges"
        with values_file.open("wb") as all_values, edges_file.open("wb") as all_edges:
            for name in names:
                summary, _, values, edges, clip_scores = self._arrays(name, 5)
                all_values.write(values.data)
                all_edges.write(edges.data)
                summaries.append(([len(edges) - 1], summary[:1], clip_scores[None]))
        lengths, durations, clip_scores = map(np.concatenate, zip(*summaries, strict=True))
        return Scores(
            values=np.memmap(values_file, np.float32, "c").reshape(-1, len(classes)),
            edges=np.memmap(edges_file, np.float64, "c"),
            bounds=bounds_of(lengths),
            recordings=tuple(names),
            classes=classes,
            durations=durations,
            clip_scores=clip_scores,
            model=self._task.model,
        )

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _entry(self, name: str, *, lasting: bool = True) -> Path:
        state: object = uuid4()  # samples in memory, and files that cannot be read whole, are never taken as done
        if lasting and self._dates[name] is not None and isinstance(source := self._sources[name], Path):
            with suppress(OSError):
                state = self._dates[name], sampled_hash(source)
        return self.folder / hashlib.sha256(repr((self._settings, name, state)).encode()).hexdigest()[:32]

    def _names(self) -> list[str]:
        return [name for name in self._sources if name in self.finished]

    def _arrays(self, name: str, count: int) -> list[Floats]:
        """The first parts, flat."""
        with self._entries[name].open("rb") as file:
            sizes = np.frombuffer(file.read(8 * len(_PARTS)), "i8")[:count]
            return [np.frombuffer(file.read(size), kind) for size, kind in zip(sizes, _PARTS.values(), strict=False)]

    def _holds(self, name: str) -> bool:
        """After a power cut, a file may have its name and not its contents."""
        with suppress(FileNotFoundError, ValueError), self._entries[name].open("rb") as file:
            sizes = np.frombuffer(file.read(8 * len(_PARTS)), "i8", len(_PARTS))
            return bool(sizes[0] and sizes.nbytes + sizes.sum() == file.seek(0, os.SEEK_END))
        return False


def _date_of(source: Source) -> int | None:
    with suppress(OSError):
        return source.stat().st_mtime_ns if isinstance(source, Path) and source.is_file() else None
    return None
