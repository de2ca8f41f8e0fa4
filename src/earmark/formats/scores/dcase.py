"""DCASE's score tables: one TSV per recording, with `onset`, `offset` and a column per class."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.arrays import Floats, Ints, bounds_of
from earmark.core.errors import EarmarkError, some_of
from earmark.core.scores import Scores
from earmark.formats.folders import files_for
from earmark.formats.tables.delimited import read_table
from earmark.formats.tables.table import Table
from earmark.formats.text import read_bytes

_BYTES_AT_ONCE = 4 << 20
_LARGEST_GAP = 1e-5


def read_score_tables(files: Mapping[str, Path]) -> Scores:
    """The scores in these files, by recording."""
    parts = []
    for contents in _batches(files):
        clean = _parse_together(contents)
        parts += [clean] if clean else [scores_of(name, read_table(files[name])) for name in contents]
    return in_one_set(parts)


def scores_of(recording: str, table: Table) -> Scores:
    """One recording's scores from a table in any shape that people save."""
    times = [_time_header(table, role) for role in ("onset", "offset")]
    classes = [name for name in table.columns if name not in times and not name.startswith("Unnamed: ")]
    if not classes or not len(table):
        raise EarmarkError(f"{table.source}: there are no scores in it")
    cells = np.stack([table.numbers(header) for header in times + classes], axis=1)
    if np.isnan(cells).any():
        row, column = np.argwhere(np.isnan(cells))[0]
        raise table.error(row, f"the value of {(times + classes)[column]} is missing or NaN")
    if (gaps := _gaps(cells, np.array([0, len(cells)]))).any():
        row = int(gaps.argmax())
        raise table.error(
            row + 1, f"the frame starts at {cells[row + 1, 0]}, but the last one ended at {cells[row, 1]}"
        )
    return _scores(cells, [recording], [len(cells)], classes)


def scores_of_frame(recording: str, frame: Any) -> Scores:
    """One recording's scores from a pandas or polars data frame."""
    header = list(map(str, frame.columns))
    cells = frame.to_numpy()
    is_plain = header[:2] == ["onset", "offset"] and cells.dtype.kind == "f"
    clean = _if_clean(cells, [recording], [len(cells)], header[2:]) if is_plain else None
    return clean or scores_of(recording, Table.from_frame(frame, f"the scores of {recording}"))


def in_one_set(parts: Sequence[Scores]) -> Scores:
    """Scores whose classes may come in different orders, joined and checked."""
    first = parts[0]
    for part in parts:
        if part.classes != first.classes and (odd := set(part.classes) ^ set(first.classes)):
            names = f"{first.recordings[0]} and {part.recordings[0]}"
            raise EarmarkError(f"the scores of {names} differ in their classes: only one has {some_of(sorted(odd))}")
    return (first if len(parts) == 1 else Scores.join([part.with_classes(first.classes) for part in parts])).checked()


def write_score_tables(scores: Scores, folder: Path) -> None:
    import polars as pl

    for index, file in enumerate(files_for(scores.recordings, ".tsv")):
        edges = scores.edges_of(index)
        # In float64, whose digits give any reader the very same number.
        cells = np.column_stack([edges[:-1], edges[1:], scores.values_of(index)]).astype(np.float64, copy=False)
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file).open("w", encoding="utf-8", newline="") as out:
            csv.writer(out, delimiter="\t", lineterminator="\n").writerow(["onset", "offset", *scores.classes])
            for first in range(0, len(cells), 1 << 14):
                frames = pl.from_numpy(cells[first : first + (1 << 14)], orient="row")
                out.write(frames.write_csv(separator="\t", include_header=False))


def _time_header(table: Table, role: str) -> str:
    # A class may be called 'Start' or 'Onset', so the exact name comes first.
    return role if role in table.columns else table.require(role)


def _batches(files: Mapping[str, Path]) -> Iterator[dict[str, bytes]]:
    contents, size = {}, 0
    for name, path in files.items():
        contents[name] = read_bytes(path)
        if (size := size + len(contents[name])) > _BYTES_AT_ONCE:
            yield contents
            contents, size = {}, 0
    if contents:
        yield contents


def _parse_together(contents: Mapping[str, bytes]) -> Scores | None:
    """Files as programs write them, parsed as one table. None if any needs a closer look."""
    import polars as pl

    first = next(iter(contents.values()))
    header = first[: first.find(b"\n") + 1]
    if not header.startswith(b"onset\toffset\t") or not all(data.startswith(header) for data in contents.values()):
        return None
    whole = [data if data.endswith(b"\n") else data + b"\n" for data in contents.values()]
    bodies = [memoryview(data)[len(header) :] for data in whole]
    lengths = [int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n"))) for body in bodies]
    try:
        names = [name.strip() for name in next(csv.reader([header.decode()], delimiter="\t"))]
        schema = dict.fromkeys(map(str, range(len(names))), pl.Float64)
        frame = pl.read_csv(b"".join(bodies), has_header=False, separator="\t", quote_char=None, schema=schema)
    except (pl.exceptions.PolarsError, UnicodeDecodeError, csv.Error):
        return None
    return _if_clean(frame.to_numpy(), list(contents), lengths, names[2:])


def _if_clean(cells: Floats, recordings: list[str], lengths: list[int], classes: list[str]) -> Scores | None:
    if not classes or not all(classes) or not all(lengths) or len(cells) != sum(lengths):
        return None
    if np.isnan(cells.min()) or _gaps(cells, bounds_of(lengths)).any():
        return None
    return _scores(cells, recordings, lengths, classes)


def _gaps(cells: Floats, bounds: Ints) -> Any:
    """For each frame but the last, whether the next one of its recording starts anywhere but at its end."""
    with np.errstate(over="ignore", invalid="ignore"):  # `Scores.checked` refuses such times
        gaps = np.abs(cells[1:, 0] - cells[:-1, 1]) > _LARGEST_GAP
    gaps[bounds[1:-1] - 1] = False
    return gaps


def _scores(cells: Floats, recordings: list[str], lengths: list[int], classes: list[str]) -> Scores:
    bounds = bounds_of(lengths)
    with np.errstate(over="ignore"):
        narrow = cells[:, 2:].astype(np.float32)
    # Networks give float32. Where that loses nothing, it is the same array as in memory, at half the size.
    values = narrow if np.array_equal(narrow, cells[:, 2:]) else cells[:, 2:]
    edges = np.insert(cells[:, 0].astype(np.float64), bounds[1:], cells[bounds[1:] - 1, 1])
    return Scores(np.ascontiguousarray(values), edges, bounds, tuple(recordings), tuple(classes))
