"""What we write reads back the same, here and in other tools."""

import csv
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import soundfile
from praatio import textgrid

from earmark import EarmarkError, Events, read_events, write_events
from earmark.core.events import Span
from earmark.core.names import recording_id
from earmark.formats.events import FORMATS, writing
from earmark.formats.events.clips import cut

TABLES = [name for name, known in FORMATS.items() if known.is_table]
LABELS = ["007", "NA", "Male speech, man speaking", "Grünfink", "=1+1", "'=1", "<b>x</b>", '"hi"', '5" 100%20', "<NA>"]
RECORDINGS = ["-0ab_30.000.wav", "a/x.wav", "b/x.wav", "quiet night.wav", "z z.flac"]


@pytest.fixture
def candidates():
    random = np.random.default_rng(0)
    onsets = np.round(random.uniform(0, 5000, 60), 6)
    onsets[:3] = 0, 0.000004, 0.5
    return Events.from_columns(
        random.choice([0, 1, 2, 4], 60),
        onsets,
        np.round(onsets + random.uniform(0.001, 2000, 60), 6),
        np.arange(60) % len(LABELS),
        recordings=RECORDINGS,
        classes=LABELS,
        confidences=0.5 + np.arange(60) * 1e-12,
        detected=np.arange(60) % 3 > 0,
        low_hz=np.where(np.arange(60) % 2, 100.5, np.nan),
        high_hz=np.where(np.arange(60) % 2, 9000.0, np.nan),
        durations=np.full(5, 7200.0),
    )


def rows(events, width=4):
    return sorted((recording_id(event.filename), *event[1:width]) for event in events)


@pytest.mark.parametrize("name", FORMATS)
def test_folder_round_trip(candidates, tmp_path, name):
    write_events(candidates.decided(), tmp_path / "out", format=name)
    events = read_events(tmp_path / "out")
    assert rows(events) == rows(candidates.decided())
    assert sorted(map(recording_id, events.recordings)) == list(map(recording_id, RECORDINGS))


@pytest.mark.parametrize("name", [*TABLES, "raven"])
def test_candidates_round_trip_exactly(candidates, tmp_path, name):
    path = tmp_path / f"boxes{FORMATS[name].suffix}"
    write_events(candidates, path)
    events = read_events(path)
    assert list(events) == list(candidates)
    for column in ("detected", "low_hz", "high_hz"):
        np.testing.assert_equal(getattr(events, column), getattr(candidates, column))


def test_formats_without_candidates_get_the_detected_ones(candidates, tmp_path):
    write_events(candidates, tmp_path / "a.rttm")
    assert rows(read_events(tmp_path / "a.rttm"), 5) == rows(candidates.decided(), 5)


@pytest.mark.parametrize("name", FORMATS)
def test_tags_and_spans_are_kept_or_refused(tmp_path, name):
    events = replace(
        Events.from_rows([("a", 1, 2, "dog")], recordings=["a", "unheard", "weak", "quiet"]),
        reviewed={"a": [Span(0, 5), Span(7, 8, "=cat")], "unheard": []},
        tags={"weak": frozenset({"Male speech, man speaking", "dog"})},
    )
    path = tmp_path / f"labels{FORMATS[name].suffix}"
    if name in TABLES:
        write_events(events, path)
        again = read_events(path)
        assert (list(again), again.recordings) == (list(events), events.recordings)
        assert (again.reviewed, again.tags) == (events.reviewed, events.tags)
    else:
        with pytest.raises(EarmarkError, match="cannot hold tags or reviewed spans"):
            write_events(events, path)
        assert not list(tmp_path.iterdir())


def test_csv_has_no_formulas(candidates, tmp_path):
    write_events(candidates, tmp_path / "a.csv")
    cells = [cell for row in csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines()) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_pieces_make_one_table(capsys):
    def piece(name, *times):
        return Events.from_rows([(name, time, time + 1, "dog", 0.5) for time in times], recordings=[name])

    pieces = [piece("a"), piece("a"), piece("b"), piece("b", 1), piece("b"), piece("b", 3), piece("c")]
    write_events(iter(pieces), format="csv", extra=lambda part: {"clock": [f"at {time:g}" for time in part.onsets]})
    assert capsys.readouterr().out.splitlines() == [
        "filename,onset,offset,event_label,confidence,clock",
        "a,,,,,",
        "b,1.0,2.0,dog,0.5,at 1",
        "b,3.0,4.0,dog,0.5,at 3",
        "c,,,,,",
    ]


def test_pieces_are_not_kept(candidates, tmp_path):
    def peak(count):
        tracemalloc.start()
        write_events((candidates for _ in range(count)), tmp_path / "a.tsv")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200) < 2 * peak(10) + 200_000


@pytest.mark.parametrize("name", ["a.tsv", "a.parquet", "folder"])
def test_a_failure_leaves_no_file(candidates, tmp_path, name):
    def pieces():
        yield candidates
        raise EarmarkError("stopped")

    with pytest.raises(EarmarkError, match="stopped"):
        write_events(pieces(), tmp_path / name)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_folders_keep_labels_that_are_there(tmp_path):
    events = Events.from_rows([("../x.wav", 1, 2, "dog")])
    for _ in range(2):
        write_events(events, tmp_path, format="audacity")
    (tmp_path / "x.txt").write_text("5\t6\tcat\n")
    with pytest.raises(EarmarkError, match="may hold somebody's work"):
        write_events(events, tmp_path, format="audacity")
    assert (tmp_path / "x.txt").read_text() == "5\t6\tcat\n"
    with pytest.raises(EarmarkError, match="would both be written"):
        write_events(Events.from_rows([], recordings=["y.wav", "y.flac"]), tmp_path)
    with pytest.raises(EarmarkError, match="holds one recording"):
        write_events(Events.from_rows([], recordings=["y.wav", "z.wav"]), tmp_path / "a.txt")


def test_other_tools_read_ours(tmp_path):
    crowsetta = pytest.importorskip("crowsetta")
    wanted = [(0.00001, 2.5, "great tit"), (1.0, 3.0, "great tit"), (4.0, 5.0, "Grünfink")]
    events = Events.from_rows([("x.wav", *row, 0.5) for row in wanted])
    banded = replace(events, low_hz=np.full(3, 100.0), high_hz=np.full(3, 900.0))
    for name in ("x.selections.txt", "x.txt", "x.TextGrid"):
        write_events(events, tmp_path / name)
    write_events(banded, tmp_path / "banded.txt")

    for boxes in (
        crowsetta.formats.bbox.Raven.from_file(tmp_path / "x.selections.txt").to_bbox(),
        crowsetta.formats.bbox.AudBBox.from_file(tmp_path / "banded.txt").to_bbox(),
    ):
        assert [(box.onset, box.offset, box.label) for box in boxes] == wanted
    labels = crowsetta.formats.seq.AudSeq.from_file(tmp_path / "x.txt")
    assert list(zip(labels.start_times, labels.end_times, labels.labels, strict=True)) == wanted
    grid = textgrid.openTextgrid(str(tmp_path / "x.TextGrid"), includeEmptyIntervals=False)
    assert sorted(tuple(entry) for tier in grid.tiers for entry in tier.entries) == wanted
    assert len(crowsetta.formats.seq.TextGrid.from_file(tmp_path / "x.TextGrid").tiers) == 3


@pytest.mark.parametrize("name", ["x.flac", "x.mp3"])
def test_stretches_cut_from_one_open_file(tmp_path, name):
    times = np.arange(40 * 8000) / 8000
    soundfile.write(tmp_path / name, 0.5 * np.sin(2 * np.pi * (200 + 10 * times) * times), 8000)
    whole = soundfile.read(tmp_path / name)[0]
    stretches = [(0, 2), (0, 1), (31, 36), (32, 33), (39, 45), (50, 51)]
    for (start, stop), samples in zip(stretches, cut(tmp_path / name, stretches), strict=True):
        np.testing.assert_allclose(samples, whole[start * 8000 : stop * 8000], atol=0.02)


def test_convert_command(cli, tmp_path):
    table = tmp_path / "a.csv"
    table.write_text("file,start,end,label,event_labels\nx,0.5,0.75,../dog,\nweak,,,,rain\n")
    assert "--events-only" in cli("convert", table, "--format", "rttm").err
    assert cli("convert", table, "--events-only").out == "filename\tonset\toffset\tevent_label\nx\t0.5\t0.75\t../dog\n"
    assert "also an input" in cli("convert", table, "-o", table).err
    assert "give --format" in cli("convert", table, "-o", tmp_path / "a.doc").err

    samples = np.random.default_rng(0).integers(-9000, 9000, 8000, dtype=np.int16)
    soundfile.write(tmp_path / "x.flac", samples, 8000)
    outcome = cli("convert", table, "--events-only", "--audio", tmp_path, "--clips", tmp_path / "clips", "--pad", 0.25)
    assert (outcome.status, outcome.out) == (0, "")
    clip, rate = soundfile.read(tmp_path / "clips/_._dog/x_0.500-0.750.wav", dtype="int16")
    assert (rate, clip.tolist()) == (8000, samples[2000:].tolist())


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.parquet"])
def test_a_large_table_is_written_as_a_small_one_is(candidates, name, tmp_path, monkeypatch):
    events = candidates.take([-1, 0, 1, -1, 2], names=["-quiet", 'a "b".wav', "c,d\te.wav", "é", "=f"])
    events = replace(events, low_hz=np.where(events.detected, np.nan, 100.0), high_hz=None)
    write_events(events, tmp_path / f"small-{name}")
    monkeypatch.setattr(writing, "LARGE", 0)
    write_events(events, tmp_path / f"large-{name}")

    def read(path):
        if path.suffix == ".parquet":
            return pl.read_parquet(path).to_dicts()
        return re.sub(r"\d[\d.]*e-\d+|0\.0000\d+", lambda tiny: repr(float(tiny[0])), path.read_text("utf-8"))

    assert read(tmp_path / f"large-{name}") == read(tmp_path / f"small-{name}")
